"""Import memories from files and from other tools."""
