"""Check that the owner is acting. This stops accidents and direct orders; only a passphrase stops a disguised shell."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import IO

from skillmem.agents.contract import Agent
from skillmem.errors import Refused
from skillmem.trust.keys import Keyring, Signer


def is_terminal(stream: IO[str] | None) -> bool:
    """Return whether *stream* is a terminal. On Windows `isatty` is also true of NUL, so a console is required."""
    if stream is None or stream.closed or not stream.isatty():
        return False
    return sys.platform != "win32" or _is_console(stream.fileno())


if sys.platform == "win32":

    def _is_console(descriptor: int) -> bool:
        import ctypes
        import msvcrt
        from ctypes import wintypes

        handle, mode = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor)), wintypes.DWORD()
        return bool(ctypes.WinDLL("kernel32").GetConsoleMode(handle, ctypes.byref(mode)))


#: Set by several agents, also by some that have no integration.
COMMON_MARKERS = ("AI_AGENT",)


class Owner:
    """Proof that the owner is acting. Functions that only the owner may call take one."""

    def __init__(self, route: str, passphrase: Callable[[], str | None] = lambda: None) -> None:
        self.route = route
        self._passphrase = passphrase
        self._signer: Signer | None = None

    def signer(self, keys: Keyring) -> Signer:
        """The signing key. Its passphrase, if it has one, is asked for once. Call this before a transaction."""
        if self._signer is None or self._signer.public != keys.public:
            self._signer = keys.unlock(self._passphrase() if keys.locked else None)
        return self._signer


def agent_shell(env: Mapping[str, str], agents: Iterable[Agent]) -> str | None:
    """Return the name of the agent whose shell this is: empty for an unknown agent, None if it is no agent's."""
    marked = [agent for agent in agents if any(env.get(marker) for marker in agent.SHELL_MARKERS)]
    if marked:
        return max(marked, key=lambda agent: sum(bool(env.get(marker)) for marker in agent.SHELL_MARKERS)).NAME
    return "" if any(env.get(marker) for marker in COMMON_MARKERS) else None


def check(
    env: Mapping[str, str], agents: Iterable[Agent], *, terminal: bool, passphrase: Callable[[], str | None]
) -> Owner:
    """Return an `Owner` if this is a terminal and not an agent's shell. Otherwise raise Refused."""
    if agent_shell(env, agents) is not None:
        raise Refused("Only the owner can do this, and this is an agent's shell. Run it in a terminal of your own.")
    if not terminal:
        raise Refused("Only the owner can do this, and there is no terminal here. Run it in a terminal of your own.")
    return Owner("terminal", passphrase)
