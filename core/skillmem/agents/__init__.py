"""What an integration must provide, and safe edits of its client's files."""
