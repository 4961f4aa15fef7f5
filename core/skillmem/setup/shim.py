"""The small script that every installed command names. It stays put while the install behind it moves or goes."""

import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from skillmem.files import private_folder, replace_file
from skillmem.home import Home

#: The variables that say where our files are. The shim supplies those that a client strips.
LOCATION = (
    *("SKILLMEM_HOME", "SKILLMEM_DB", "SKILLMEM_STATE_DIR", "HF_HOME", "HF_HUB_CACHE"),
    *("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
)
LAUNCHER = Path(__file__).parents[1] / "hooks" / "launcher.py"

LASTING_INSTALL = "Install it for good, with `uv tool install` or `pipx install`, and run `skillmem init` from there."
_GONE = (
    "skillmem cannot start: its install was moved, removed or broken, so nothing is being recalled. "
    "Install it again and run `skillmem init`. Your memories are untouched."
)
# The launcher exits 75 for a deliberate deny, because Python itself exits 2 when a script is missing.
_POSIX = """#!/bin/sh
# Written by `skillmem init`.
python={python}
launcher={launcher}
{defaults}
if [ "$1" != hook ]; then
    [ -x "$python" ] && [ -f "$launcher" ] && exec "$python" -I -S "$launcher" {socket} "$@"
    echo {plain} >&2
    exit 1
fi
if [ -x "$python" ] && [ -f "$launcher" ]; then
    "$python" -I -S "$launcher" {socket} "$@"
    case $? in 0) exit 0 ;; 75) exit 2 ;; esac
fi
today=$(command -p date +%Y-%m-%d)
{{ read -r warned <"$0.warned"; }} 2>/dev/null
if [ "$warned" != "$today" ]; then
    {{ echo "$today" >"$0.warned"; }} 2>/dev/null
    echo {warning}
fi
exit 0
"""
_WINDOWS = """@echo off
rem Written by skillmem init.
setlocal
chcp 65001 >nul
{defaults}
if not exist "{python}" goto gone
if not exist "{launcher}" goto gone
"{python}" -I -S "{launcher}" "{socket}" %*
if not "%~1"=="hook" exit /b %errorlevel%
if %errorlevel%==0 exit /b 0
if %errorlevel%==75 exit /b 2
:gone
if not "%~1"=="hook" exit /b 1
set warned=
if exist "%~f0.warned" set /p warned=<"%~f0.warned"
if "%warned%"=="%date%" exit /b 0
>"%~f0.warned" echo %date%
echo {warning}
exit /b 0
"""


def path(home: Home) -> Path:
    return home.user / ".skillmem" / ("shim.cmd" if sys.platform == "win32" else "shim")


def socket_path(home: Home) -> Path:
    """Where the resident of this store listens."""
    return home.state / "run" / f"{hashlib.sha256(os.fsencode(home.store)).hexdigest()[:8]}.sock"


def integrations_path(home: Home) -> Path:
    """The integrations' module names, recorded because finding them takes longer than a whole hook."""
    return home.data / "integrations"


def script(home: Home, env: Mapping[str, str], platform: str = sys.platform) -> str:
    located = {name: str(Path(env[name]).expanduser().absolute()) for name in LOCATION if env.get(name)}
    if home.store != home.data / "store.db":
        located["SKILLMEM_DB"] = str(home.store)
    paths = {"python": sys.executable, "launcher": str(LAUNCHER), "socket": str(socket_path(home))}
    warning = json.dumps({"systemMessage": _GONE})
    if platform == "win32":
        lines = (f'if not defined {name} set "{name}={value.replace("%", "%%")}"' for name, value in located.items())
        escaped = {name: value.replace("%", "%%") for name, value in paths.items()}
        return _WINDOWS.format(**escaped, defaults="\n".join(lines), warning=warning).replace("\n", "\r\n")
    lines = (f'[ -n "${name}" ] || export {name}={shlex.quote(value)}' for name, value in located.items())
    quoted = {name: shlex.quote(value) for name, value in {**paths, "warning": warning, "plain": _GONE}.items()}
    return _POSIX.format(**quoted, defaults="\n".join(lines))


def install(home: Home, env: Mapping[str, str]) -> bool:
    """Point the shim at this install and this store. False if it already did."""
    from skillmem.agents import registry

    wanted = {path(home): script(home, env), integrations_path(home): "\n".join(registry.modules()) + "\n"}
    stale = {file: text for file, text in wanted.items() if not _holds(file, text)}
    for file, text in stale.items():
        private_folder(file.parent)
        replace_file(file, os.fsencode(text), mode=0o700 if file == path(home) else 0o600)
    return bool(stale)


def current(home: Home, env: Mapping[str, str]) -> bool:
    """Whether the shim starts this install, on this store."""
    return _holds(path(home), script(home, env)) and os.access(path(home), os.X_OK)


def missing_target(home: Home) -> str | None:
    """The interpreter or launcher that the installed shim names, if it is no longer there."""
    text = os.fsdecode(path(home).read_bytes())
    named = re.findall(r'^(?:python|launcher)=(.+)$|^if not exist ("[^"]+") goto', text, re.MULTILINE)
    targets = (shlex.split(posix)[0] if posix else windows.strip('"') for posix, windows in named)
    return next((target for target in targets if not os.path.exists(target)), None)


def remove(home: Home) -> None:
    shim = path(home)
    for file in (shim, shim.with_name(f"{shim.name}.warned"), integrations_path(home)):
        file.unlink(missing_ok=True)
    if shim.parent.is_dir() and not any(shim.parent.iterdir()):
        shim.parent.rmdir()


def throwaway(prefix: Path) -> bool:
    """Whether the environment at *prefix* is one that `uvx` or `pipx run` made, and will delete."""
    parts = prefix.parts
    in_cache = any(part.lower() in (".cache", "cache", "caches") for part in parts)
    return any(part.startswith(("archive-v", "environments-v")) for part in parts) or ("pipx" in parts and in_cache)


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and file.read_bytes() == os.fsencode(text)
