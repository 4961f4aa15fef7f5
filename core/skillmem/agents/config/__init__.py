"""Edits of a client's configuration that leave every other byte as the user wrote it."""
