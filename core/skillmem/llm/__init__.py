"""A model with no tools: the cage, its proof, the judge."""
