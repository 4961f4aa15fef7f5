"""Format memories for models and people: JSON views, briefings, diffs and statistics."""
