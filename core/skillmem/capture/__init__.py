"""Recaps, exposure and backfill."""
