"""One local memory for six coding agents. Hooks import this on every prompt, so it loads nothing."""

__version__ = "1.0.0"
