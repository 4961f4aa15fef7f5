"""Sync through git remotes; docs/sync.md has the format. Hooks import `schedule`, so nothing is imported here."""
