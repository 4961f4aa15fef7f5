"""The agents' hooks: the launcher, and the replies to each event."""
