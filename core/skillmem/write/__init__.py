"""The only package that changes memories and proposals."""
