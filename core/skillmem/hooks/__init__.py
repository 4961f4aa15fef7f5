"""The door for agents' hooks: launcher, resident and replies."""
