"""The shim while the install behind it changes, and the forms that it takes on Windows."""

import ctypes
import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path, PureWindowsPath

import pytest

from skillmem.agents.installation import Site
from skillmem.install import shim
from tests.support.sandbox import WINDOWS

VERSION = "{}.{}".format(*sys.version_info)
#: Wine's cmd, unlike the real one, expands a line twice, so no batch file can keep a per cent sign there.
PER_CENT = "" if WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version") else "%"
AWKWARD = f"Zoë O'Brien’s R&D 100{PER_CENT} $x `y` (1)"
#: Stands in for the launcher, and says how it was started.
LAUNCHER = """
import json, os, sys
stdin = sys.stdin.read() if sys.argv[2] == "hook" else ""
if stdin.startswith("exit"):
    sys.exit(int(stdin[4:]))
seen = {"launcher": __file__, "words": sys.argv[2:], "stdin": stdin.strip(), "store": os.environ.get("SKILLMEM_DB")}
print(json.dumps({"python": sys.executable, **seen}))
"""


def environment(folder, python, version=VERSION):
    """The two files of an install that the shim knows."""
    launcher = folder / sys.platlibdir / f"python{version}/site-packages/skillmem/hooks/launcher.py"
    for file in (launcher, folder / "bin/python"):
        file.parent.mkdir(parents=True)
    launcher.write_text(LAUNCHER)
    (folder / "bin/python").symlink_to(python)
    return folder / "bin/python", launcher


def interpreter(folder):
    """A Python of this version, with a program file of its own."""
    (folder / "bin").mkdir(parents=True)
    (folder / sys.platlibdir).symlink_to(Path(sysconfig.get_path("stdlib")).parent)
    return Path(shutil.copy(Path(sys.executable).resolve(), folder / "bin" / f"python{VERSION}"))


class Install:
    def __init__(self, sandbox, monkeypatch):
        self.sandbox, self._monkeypatch = sandbox, monkeypatch
        monkeypatch.setattr(shim, "_SYSTEM_FOLDERS", ())

    def init(self, python, launcher):
        with self._monkeypatch.context() as patch:
            patch.setattr(sys, "executable", str(python))
            patch.setattr(shim, "LAUNCHER", launcher)
            shim.install(self.sandbox.home, self.sandbox.env)

    def hook(self, agent="codex", stdin="{}", code=0):
        done = self.sandbox.program(shim.path(self.sandbox.home), "hook", agent, stdin=stdin, code=code)
        assert done.stderr == ""
        return json.loads(done.stdout or "{}")


@pytest.fixture
def install(sandbox, monkeypatch):
    return Install(sandbox, monkeypatch)


@pytest.mark.posix
def test_while_the_install_is_gone_each_agent_is_told_once_and_a_rebuilt_one_is_found(install, sandbox):
    venv = sandbox.root / AWKWARD
    install.init(*environment(venv, sys.executable, "3.1"))
    shutil.rmtree(venv)

    assert "cannot start" in install.hook()["systemMessage"]
    assert install.hook() == {}
    assert "cannot start" in install.hook("gemini")["systemMessage"]
    assert "cannot start" in sandbox.program(shim.path(sandbox.home), "mcp", code=1).stderr
    assert shim.missing_target(sandbox.home) == str(venv / "bin/python")

    _, launcher = environment(venv, sys.executable)
    assert install.hook()["launcher"] == str(launcher)
    assert install.hook(stdin="exit 75", code=2) == {}
    assert shim.missing_target(sandbox.home) is None


@pytest.mark.posix
def test_with_the_install_gone_a_large_payload_is_still_taken(install, sandbox):
    install.init(sandbox.root / "gone", sandbox.root / "gone.py")
    command = [shim.path(sandbox.home), "hook", "codex"]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=sandbox.env) as hook:
        assert b"cannot start" in hook.stdout.read()  # it ends without waiting for the payload
        hook.stdin.write(b"x" * 1_000_000)
    assert hook.returncode == 0


@pytest.mark.posix
def test_an_install_that_moved_is_found_through_its_command(install, sandbox):
    install.init(*environment(sandbox.root / "old", sys.executable))
    (sandbox.root / "old/bin/skillmem-suite").touch()
    moved = (sandbox.root / "old").rename(sandbox.root / AWKWARD)
    (sandbox.user / ".local/bin").mkdir(parents=True)
    (sandbox.user / ".local/bin/skillmem-suite").symlink_to(moved / "bin/skillmem-suite")

    assert install.hook()["python"] == str(moved / "bin/python")


@pytest.mark.posix
def test_a_homebrew_upgrade_changes_nothing(install, sandbox):
    brew = sandbox.root / "brew"
    (brew / "opt").mkdir(parents=True)
    (brew / "opt/skillmem").symlink_to("../Cellar/skillmem/1.0")
    install.init(*environment(brew / "Cellar/skillmem/1.0/libexec", sys.executable))

    (brew / "Cellar/skillmem/1.0").rename(brew / "Cellar/skillmem/1.1")
    (brew / "opt/skillmem").unlink()
    (brew / "opt/skillmem").symlink_to("../Cellar/skillmem/1.1")

    assert install.hook()["python"] == str(brew / "opt/skillmem/libexec/bin/python")


@pytest.mark.posix
@pytest.mark.skipif(sys.platform != "linux", reason="a framework build of Python cannot be copied")
def test_when_python_is_replaced_by_a_later_patch_hooks_go_on_and_the_person_is_told(install, sandbox):
    old = sandbox.root / AWKWARD / f"{VERSION}.7_1"
    install.init(*environment(sandbox.root / "venv", interpreter(old)))
    new = old.rename(old.with_name(f"{VERSION}.12"))

    assert install.hook()["python"] == str(new / "bin" / f"python{VERSION}")
    assert install.hook(stdin="exit 75", code=2) == {}
    assert "Memory goes on with another" in install.hook(stdin="exit 0")["systemMessage"]
    assert install.hook(stdin="exit 0") == {}


@pytest.mark.posix
def test_init_makes_the_shim_runnable_again_and_uninstall_leaves_nothing(install, sandbox):
    target = sandbox.root / "gone", sandbox.root / "gone.py"
    install.init(*target)
    shim.path(sandbox.home).chmod(0o600)  # as a dotfile tool may leave it

    install.init(*target)

    assert install.hook()
    shim.remove(sandbox.home)
    assert not shim.path(sandbox.home).parent.exists()


def windows_target(user, python, store="1%"):
    variables = {"SKILLMEM_DB": str(user / store)}
    return shim.Target(user, python, python, user / "launcher.py", user / "run/x", variables)


def test_the_batch_file_is_ascii_and_leaves_the_console_alone_whatever_the_home_is_called():
    user = PureWindowsPath("C:/Users", AWKWARD)

    inside = shim.batch(windows_target(user, user / "python.exe"))
    outside = shim.batch(windows_target(user, PureWindowsPath("D:/Zoë/python.exe")))

    assert (inside.isascii(), "chcp" in inside) == (True, False)
    assert 'set "SKILLMEM_DB=%skillmem_user%\\1%%"\r\n' in inside
    assert 'System32\\chcp.com" 65001 <nul' in outside


@pytest.fixture
def windows_home(sandbox):
    """The shim as on Windows, before a stand-in for the launcher."""
    user = sandbox.root / AWKWARD
    (user / ".skillmem").mkdir(parents=True)
    (user / "launcher.py").write_text(LAUNCHER)
    target = windows_target(user, Path(sys.executable), f"1{PER_CENT}")
    (user / ".skillmem/shim.cmd").write_bytes(shim.batch(target).encode())
    (user / ".skillmem/shim").write_bytes(shim.shell(target).encode())
    (user / ".skillmem/shim").chmod(0o700)
    return user


def started(shell, line):
    if shell == "cmd":
        return f'cmd /d /s /c "{line}"'
    return ["bash", "-c", line] if shell == "bash" else [shell, "-NoProfile", "-NonInteractive", "-Command", line]


#: Read before the fixtures clear the environment. On Windows a `bash` on the PATH is WSL's.
SHELLS = [name for name in ("cmd" if WINDOWS else "bash", "pwsh") if shutil.which(name)]


@pytest.mark.parametrize("shell", [pytest.param(name, marks=[pytest.mark.slow] * (name == "pwsh")) for name in SHELLS])
def test_the_windows_hook_line_works_in_each_shell_that_is_here(sandbox, windows_home, shell):
    script = windows_home / ".skillmem/shim.cmd"
    if shell == "pwsh" and not WINDOWS:  # it cannot start a batch file here
        shutil.copy(script.with_suffix(""), script)
    site = Site(windows_home, {}, script, "win32")

    def run(stdin, may_block=False):
        line = site.hook("codex", windows_shell="cmd" if shell == "cmd" else "bash", may_block=may_block)
        command = started(shell if shell in ("cmd", "bash") else shutil.which(shell), line)
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=sandbox.env, timeout=120)

    seen = json.loads(run("payload").stdout)
    assert (seen["words"], seen["stdin"], seen["store"]) == (
        ["hook", "codex"],
        "payload",
        str(windows_home / f"1{PER_CENT}"),
    )
    assert (run("exit 75").returncode, run("exit 75", may_block=True).returncode) == (0, 2)
    assert "cannot start" in json.loads(run("exit 1").stdout)["systemMessage"]
    assert run("exit 1").stdout == ""

    script.unlink()
    assert run("").returncode == 0
    assert run("", may_block=True).returncode != 2
