"""The `scan` command's core: read files and stores, scan their texts and report."""
