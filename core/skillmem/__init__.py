"""One local memory for seven coding agents. For your own agent, start with `skillmem.Client`."""

__version__ = "2.0.0"
__all__ = ["BadInput", "Broken", "Client", "NotFound", "Refused", "Result", "Saved", "UserError"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from skillmem.api import Client, Result, Saved
    from skillmem.errors import BadInput, Broken, NotFound, Refused, UserError
else:

    def __getattr__(name):
        """Hooks import this package on every prompt, so what it exports is loaded when it is asked for."""
        if name not in __all__:
            raise AttributeError(f"module 'skillmem' has no attribute {name!r}")
        from skillmem import api, errors

        return getattr(errors if hasattr(errors, name) else api, name)
