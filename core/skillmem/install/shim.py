"""The shim: a small script that every installed command runs. Its path stays the same when the install moves."""

import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from skillmem.files import private_folder, replace_file
from skillmem.home import DEFAULTS_VARIABLE, Home, default_folders

_GONE = (
    "skillmem cannot start, so nothing is being recalled. Unless it is being upgraded just now, its install was moved, "
    "removed or broken: install it again and run `skillmem init`. Your memories are untouched."
)
_OTHER_PYTHON = (
    "The Python that skillmem was installed with is gone. Memory goes on with another, but the `skillmem` command "
    "does not: install it again and run `skillmem init`."
)
_SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin")

# The launcher exits 75 for a deliberate deny, because Python itself exits 2 when a script is missing.
_SHELL = """#!/bin/sh
# Written by `skillmem init`.
python={python}
launcher={launcher}
{defaults}
usable() {{ [ -x "$python" ] && [ -f "$launcher" ]; }}
look_in() {{
    [ -x "$1/bin/python" ] || return
    for found in "$1"/{lib}/python3*/site-packages/skillmem/hooks/launcher.py; do :; done
    [ -f "$found" ] && python=$1/bin/python && launcher=$found
}}
follow() {{ [ -L "$1" ] && found=$(command -p readlink -f "$1" 2>/dev/null) && look_in "${{found%/bin/*}}"; }}
tell_once_a_day() {{
    stamp={shim}.warned-$1 today=$(command -p date +%Y-%m-%d) warned=
    {{ read -r warned <"$stamp"; }} 2>/dev/null
    [ "$warned" = "$today" ] || {{ echo "$today" >"$stamp"; printf '%s\\n' "$2"; }} 2>/dev/null
}}

# After an upgrade: the same environment under another Python, the one that the command now leads to,
# or another Python of the same version.
stand_in=
usable || look_in "${{python%/bin/*}}" || follow {command} ||
    for python in {stand_ins}; do usable && stand_in=yes && break; done

if [ "$1" != hook ]; then
    usable && exec "$python" -I -S "$launcher" {socket} "$@"
    echo {gone} >&2
    exit 1
fi
if ! usable; then
    {{ command -p cat <&3 >/dev/null 2>&1 & }} 3<&0 # a client whose payload is not read reports a failed hook
elif [ -z "$stand_in" ]; then
    "$python" -I -S "$launcher" {socket} "$@"
    case $? in 0) exit 0 ;; 75) exit 2 ;; esac
else
    reply=$("$python" -I -S "$launcher" {socket} "$@")
    case $? in
    0) if [ -n "$reply" ]; then printf '%s\\n' "$reply"; else tell_once_a_day "$2" {stand_in_notice}; fi; exit 0 ;;
    75) exit 2 ;;
    esac
fi
tell_once_a_day "$2" {gone_notice}
exit 0
"""
# The first line is a comment to cmd. Git Bash, which cannot start a batch file from every path, reads only that line.
# The server's line exits at once, because cmd would go on at the same offset in a file that `init` may have replaced.
_BATCH = """@rem for bash 2>&-; (. "${{BASH_SOURCE%.cmd}}" "$@"); return #
@echo off
rem Written by skillmem init.
setlocal DisableDelayedExpansion
for %%F in ("%~dp0..") do set "skillmem_user=%%~fF"
{code_page}
{defaults}
if not exist "{python}" goto gone
if not exist "{launcher}" goto gone
if "%~1"=="hook" goto hook
"{python}" -I -S "{launcher}" "{socket}" %* && exit /b 0 || exit /b 1
:hook
"{python}" -I -S "{launcher}" "{socket}" %*
if %errorlevel%==0 exit /b 0
if %errorlevel%==75 exit /b 2
:gone
if "%~1"=="hook" goto tell
>&2 echo {gone}
exit /b 1
:tell
set "stamp=%~dpn0.warned-%~2"
set warned=
if exist "%stamp%" set /p warned=<"%stamp%"
if "%warned%"=="%date%" exit /b 0
>"%stamp%" echo %date%
echo {gone_notice}
exit /b 0
"""
# By its full path, since cmd looks in the repository first; and without our stdin, which holds the payload.
_UTF_8 = r'"%SystemRoot%\System32\chcp.com" 65001 <nul >nul 2>&1'


@dataclass(frozen=True)
class Target:
    """What the shim starts, and with which files."""

    user: PurePath
    python: PurePath
    base_python: PurePath  #: the real file behind *python*
    launcher: PurePath
    socket: PurePath
    variables: Mapping[str, str]  #: for a client that strips them


def shell(target: Target) -> str:
    """Return the shim as a script for `sh` and Git Bash."""
    words = {
        "python": target.python.as_posix(),
        "launcher": target.launcher.as_posix(),
        "socket": target.socket.as_posix(),
        "shim": (target.user / ".skillmem/shim").as_posix(),
        "command": (target.user / ".local/bin/skillmem-suite").as_posix(),  # where uv and pipx link it
        "lib": sys.platlibdir,
        "gone": _GONE,
        "gone_notice": _notice(_GONE),
        "stand_in_notice": _notice(_OTHER_PYTHON),
    }
    defaults = (f'[ -n "${name}" ] || export {name}={shlex.quote(value)}' for name, value in target.variables.items())
    return _SHELL.format(
        **{name: shlex.quote(word) for name, word in words.items()},
        defaults="\n".join(defaults),
        stand_ins=" ".join(_other_pythons(target.base_python)),
    )


def batch(target: Target) -> str:
    """Return the shim as a batch file. cmd reads it in the console's code page, so it is ASCII where possible."""

    def literal(path: PurePath) -> str:
        inside = path.is_relative_to(target.user)
        text = str(path.relative_to(target.user) if inside else path).replace("%", "%%")
        return f"%skillmem_user%\\{text}" if inside else text

    words = {"python": literal(target.python), "launcher": literal(target.launcher), "socket": literal(target.socket)}
    words["defaults"] = "\n".join(
        f'if not defined {name} set "{name}={literal(target.user / value)}"' for name, value in target.variables.items()
    )
    code_page = "" if "".join(words.values()).isascii() else _UTF_8
    return _BATCH.format(**words, code_page=code_page, gone=_GONE, gone_notice=_notice(_GONE)).replace("\n", "\r\n")


def targets(script: str) -> list[str]:
    """The interpreter and the launcher that a shell script of ours names."""
    try:
        return [word for line in re.findall(r"(?m)^(?:python|launcher)=(.+)$", script) for word in shlex.split(line)]
    except ValueError:
        return []


def _other_pythons(base: PurePath) -> list[str]:
    """Shell patterns for Pythons that can load our compiled packages. Never the PATH, which a repository may set."""
    version = "{}.{}".format(*sys.version_info)
    # pyenv, uv and Homebrew put the full version in a folder's name.
    pieces = re.split(rf"(?<={re.escape(version)}\.)\d+(?:_\d+)?", base.as_posix())
    name = f"python{version}{getattr(sys, 'abiflags', '')}"
    return ["*".join(map(shlex.quote, pieces)), *(f"{folder}/{name}" for folder in _SYSTEM_FOLDERS)]


def _notice(words: str) -> str:
    return json.dumps({"systemMessage": words})


#: The variables that say where our files are. The shim supplies those that a client strips.
LOCATION = (
    *("SKILLMEM_HOME", "SKILLMEM_DB", "SKILLMEM_STATE_DIR", "HF_HOME", "HF_HUB_CACHE"),
    *("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
)
LAUNCHER = Path(__file__).parents[1] / "hooks" / "launcher.py"

LASTING_INSTALL = "Install it for good, with `uv tool install` or `pipx install`, and run `skillmem init` from there."


def path(home: Home) -> Path:
    """The file that installed commands name."""
    return home.shims / ("shim.cmd" if sys.platform == "win32" else "shim")


def socket_path(home: Home) -> Path:
    """Where the resident of this store listens."""
    return home.state / "run" / f"{hashlib.sha256(os.fsencode(home.store)).hexdigest()[:8]}.sock"


def integrations_path(home: Home) -> Path:
    """The integrations' module names, recorded because finding them takes longer than a whole hook."""
    return home.data / "integrations"


def scripts(home: Home, env: Mapping[str, str]) -> dict[Path, str]:
    """The shim for this install and this store: a shell script, and on Windows a batch file too."""
    variables = {name: str(Path(env[name]).expanduser().absolute()) for name in LOCATION if env.get(name)}
    if home.store_is_moved:
        variables["SKILLMEM_DB"] = str(home.store)
    if sys.platform != "win32":
        variables[DEFAULTS_VARIABLE] = ":".join(default_folders())
    python, launcher = _stable_path(Path(sys.executable)), _stable_path(LAUNCHER)
    target = Target(home.user, python, python.resolve(), launcher, socket_path(home), variables)
    texts = {path(home).with_suffix(""): shell(target)}
    if sys.platform == "win32":
        texts[path(home)] = batch(target)
    return texts


def install(home: Home, env: Mapping[str, str]) -> bool:
    """Point the shim at this install and this store. False if it already did."""
    from skillmem.agents import registry

    wanted = {file: (text, 0o700) for file, text in scripts(home, env).items()}
    wanted[integrations_path(home)] = ("\n".join(registry.modules()) + "\n", 0o600)
    wanted[home.store_pointer] = (str(home.store), 0o600)
    stale = {file: (text, mode) for file, (text, mode) in wanted.items() if not _has_content(file, text, mode)}
    for file, (text, mode) in stale.items():
        private_folder(file.parent)
        replace_file(file, os.fsencode(text), mode=mode)
    _forget_warnings(home)
    return bool(stale)


def current(home: Home, env: Mapping[str, str]) -> bool:
    """Whether the shim was written for this install, and for this store."""
    return all(_has_content(file, text, 0o700) for file, text in scripts(home, env).items())


def missing_target(home: Home) -> str | None:
    """The interpreter or launcher that the installed shim names, if it is gone and the shim finds no other."""
    import subprocess

    script = path(home).with_suffix("")
    named = targets(os.fsdecode(script.read_bytes())) if script.is_file() else []
    gone = next((target for target in named if not os.path.exists(target)), None)
    if gone and sys.platform != "win32":
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run([script, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
            return None
    return gone


def remove(home: Home) -> None:
    shim = path(home)
    for file in (shim, shim.with_suffix(""), integrations_path(home), home.store_pointer):
        file.unlink(missing_ok=True)
    _forget_warnings(home)
    with suppress(OSError):  # it holds someone else's files, or is a link
        shim.parent.rmdir()


def throwaway(prefix: Path) -> bool:
    """Whether the environment at *prefix* is one that `uvx` or `pipx run` made, and will delete."""
    parts = prefix.parts
    in_cache = any(part.lower() in (".cache", "cache", "caches") for part in parts)
    return any(part.startswith(("archive-v", "environments-v")) for part in parts) or ("pipx" in parts and in_cache)


def _stable_path(file: Path) -> Path:
    """Return a path that survives upgrades. Homebrew deletes `Cellar/NAME/VERSION`, but keeps `opt/NAME` current."""
    linked = Path(re.sub(r"/Cellar/([^/]+)/[^/]+/", r"/opt/\1/", str(file), count=1))
    return linked if linked != file and linked.parent.resolve() == file.parent.resolve() else file


def _forget_warnings(home: Home) -> None:
    for stamp in path(home).parent.glob("shim*.warned*"):
        stamp.unlink(missing_ok=True)


def _has_content(file: Path, text: str, mode: int) -> bool:
    content = os.fsencode(text)
    if not file.is_file() or file.stat().st_size != len(content):
        return False
    return file.read_bytes() == content and (not mode & 0o100 or os.access(file, os.X_OK))
