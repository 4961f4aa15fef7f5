"""Export memories to files."""
