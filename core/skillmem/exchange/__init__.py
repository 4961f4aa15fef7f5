"""Imports, exports, packs and git sync."""
