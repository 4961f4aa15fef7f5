"""What waits for the owner, and their decisions."""
