"""Words, vectors, ranking and the relevance gate."""
