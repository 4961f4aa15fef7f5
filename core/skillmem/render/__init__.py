"""The one way out: what is found, what is injected, and how it is shown."""
