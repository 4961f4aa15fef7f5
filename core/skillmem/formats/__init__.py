"""Parsers for other programs' file formats. Nothing here knows the store."""
