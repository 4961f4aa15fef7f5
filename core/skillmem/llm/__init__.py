"""Calls to a model that has no tools: an agent's own program in a cage, or an OpenAI-compatible server."""
