"""A scratch user: a home folder, a cleared environment, and ways to run skillmem as that user."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pexpect

from skillmem.home import Home

BIN = Path(sys.executable).parent
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
DOWNLOAD_VARIABLES = (
    *("HF_ENDPOINT", "HF_HUB_DISABLE_XET", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
#: Models are fetched once for all tests, into the checkout.
MODEL_CACHE = Path(__file__).parents[2] / "build" / "models"


class Sandbox:
    def __init__(self, root):
        self.root = Path(root)
        self.user = self.root / "home"
        (self.root / "tmp").mkdir(parents=True)
        self.user.mkdir()
        self.env = {
            "HOME": str(self.user),
            "TMPDIR": str(self.root / "tmp"),
            "PATH": f"{BIN}:{SYSTEM_PATH}",
            "LANG": "C.UTF-8",
            "MEM_SEMANTIC": "0",
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
        }
        self.folder = self.repository("shop")

    @property
    def home(self):
        return Home.locate(self.env)

    def with_vectors(self):
        """Turn vectors on, for a test marked `semantic`."""
        del self.env["MEM_SEMANTIC"]
        self.env.update({name: os.environ[name] for name in DOWNLOAD_VARIABLES if name in os.environ})
        self.env["HF_HUB_CACHE"] = str(MODEL_CACHE)
        return self

    def repository(self, name, remote=None):
        folder = self.root / "work" / name
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", "--template=", cwd=folder)
        if remote:
            self.git("remote", "add", "origin", remote, cwd=folder)
        return folder

    def git(self, *args, cwd=None):
        return self.program("git", *args, cwd=cwd, code=0).stdout

    def program(self, *argv, stdin="", cwd=None, env=None, code=None, timeout=120):
        """Run a program with no terminal. With *code*, insist on that exit status."""
        done = subprocess.run(
            [str(arg) for arg in argv],
            input=stdin,
            cwd=cwd or self.folder,
            env={**self.env, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
            start_new_session=True,
        )
        assert code in (None, done.returncode), f"{argv} exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return done

    def run(self, *args, code=0, **options):
        """Run skillmem as a script would."""
        return self.program(BIN / "skillmem", *args, code=code, **options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def terminal(self, *args, cwd=None, env=None):
        """Start skillmem on a terminal, as a person would."""
        return pexpect.spawn(
            str(BIN / "skillmem"),
            [str(arg) for arg in args],
            cwd=cwd or self.folder,
            env={**self.env, "NO_COLOR": "1", "TERM": "dumb", **(env or {})},
            encoding="utf-8",
            dimensions=(50, 200),
            timeout=60,
        )

    def owner(self, *args, answers=("y",), code=0, **options):
        """Run skillmem on a terminal, give *answers* to its questions, and return what it showed."""
        child = self.terminal(*args, **options)
        child.delaybeforesend = None
        shown, waiting = "", list(answers)
        while child.expect([pexpect.EOF, r"(?:\]|[Pp]assphrase|again): \Z"]):
            shown += child.before + child.after
            assert waiting, f"an unexpected question:\n{shown}"
            child.sendline(waiting.pop(0))
        shown += child.before
        child.wait()
        assert code in (None, child.exitstatus), f"{args} exited {child.exitstatus}:\n{shown}"
        return shown.replace("\r\n", "\n")
