"""The distribution, built and installed outside the checkout as a user would."""

import os
import re
import sys
import tarfile
import tomllib
import zipfile

import pytest

from tests.generated import ROOT
from tests.support.sandbox import BIN, DOWNLOAD_VARIABLES, SYSTEM_PATH, Sandbox

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

#: Read now, before the fixtures clear the environment. They go to the installers, and never to skillmem.
INSTALLER = {
    name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_")) or name in DOWNLOAD_VARIABLES
}
PYTHON = sys._base_executable


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository with the files of this checkout, and nothing that git ignores."""
    sandbox = Sandbox(tmp_path_factory.mktemp("source"))
    listed = sandbox.git(
        "-c", "safe.directory=*", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (sandbox.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.folder / name).write_bytes((ROOT / name).read_bytes())
    sandbox.git("add", "-A")
    sandbox.git("commit", "-q", "-m", "release")
    return sandbox.folder


@pytest.fixture
def user(sandbox, tmp_path_factory):
    """Somebody with Python and git, and no skillmem."""
    tools = sandbox.root / "tools"
    tools.mkdir()
    (tools / "python3").symlink_to(PYTHON)
    sandbox.env["PATH"] = f"{sandbox.user}/.local/bin:{tools}:{SYSTEM_PATH}"
    cache = tmp_path_factory.getbasetemp() / "downloads"
    sandbox.installer = {**INSTALLER, "UV_CACHE_DIR": str(cache / "uv"), "PIP_CACHE_DIR": str(cache / "pip")}
    return sandbox


def install(user, *command, cwd=None):
    return user.program(*command, env=user.installer, cwd=cwd, code=0, timeout=800)


def works(user):
    assert "That was a scratch store" in user.program("skillmem", "demo", code=0).stdout
    user.program("skillmem", "init", "--claude-code", "--opencode", "--no-recap", code=0)
    assert "Nothing is broken" in user.program("skillmem", "doctor", code=0).stdout
    assert "MW000" in user.program("memwall", "rules", code=0).stdout
    completing = {"_SKILLMEM_COMPLETE": "bash_complete", "COMP_WORDS": "skillmem reme", "COMP_CWORD": "1"}
    return "remember" in user.program("skillmem", env=completing, code=0).stdout


def test_the_wheel_is_built_from_the_sdist_has_every_asset_and_works(user, source):
    install(user, BIN / "uv", "build", "--python", PYTHON, "-o", user.root / "dist", source)
    [wheel], [sdist] = ((user.root / "dist").glob(pattern) for pattern in ("*.whl", "*.tar.gz"))
    packages = [source / "core/skillmem", *source.glob("integrations/*/skillmem_*")]
    files = {str(file.relative_to(each.parent)) for each in packages for file in each.rglob("*") if file.is_file()}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == files
    with tarfile.open(sdist) as archive:
        assert any(name.endswith("/tests/released/format-1/backup.zip") for name in archive.getnames())

    install(user, BIN / "uv", "tool", "install", "--python", PYTHON, wheel)
    assert works(user)


def test_uv_and_pipx_install_it_from_a_git_url(user, source):
    install(user, BIN / "uv", "tool", "install", "--python", PYTHON, f"git+file://{source}")
    assert works(user)
    install(user, BIN / "uv", "tool", "uninstall", "skillmem-suite")

    install(user, BIN / "pipx", "install", "--python", PYTHON, f"git+file://{source}")
    assert works(user)


def test_init_warns_when_it_runs_from_uvx(user, source):
    done = install(user, BIN / "uvx", "--python", PYTHON, "--from", source, "skillmem", "init", "--no-agents")
    assert "throwaway environment" in done.stderr


@pytest.mark.parametrize(
    ("target", "wheels", "python", "vectors"),
    [
        ("x86_64-manylinux_2_28", "manylinux_2_28_x86_64", "3.14", True),
        ("x86_64-manylinux_2_28", "manylinux_2_28_x86_64", "3.15", False),
        ("aarch64-manylinux_2_28", "manylinux_2_28_aarch64", "3.11", True),
        ("x86_64-unknown-linux-musl", "musllinux_1_2_x86_64", "3.13", False),
        ("x86_64-pc-windows-msvc", "win_amd64", "3.14", True),
        ("aarch64-pc-windows-msvc", "win_arm64", "3.13", True),
        ("aarch64-apple-darwin", "macosx_14_0_arm64", "3.14", True),
        ("aarch64-apple-darwin", "macosx_13_0_arm64", "3.13", True),
        ("aarch64-apple-darwin", "macosx_13_0_arm64", "3.14", False),
        ("x86_64-apple-darwin", "macosx_13_0_x86_64", "3.13", True),
        ("x86_64-apple-darwin", "macosx_13_0_x86_64", "3.14", False),
    ],
)
def test_what_an_installer_picks_on_each_platform_has_wheels(user, target, wheels, python, vectors):
    from hatch_build import semantic_extra

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    extra = semantic_extra(project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["semantic"], {wheels})
    user.installer["MACOSX_DEPLOYMENT_TARGET"] = "14.0" if "macosx_14" in wheels else "13.0"

    def resolve(requirements, *options):
        (user.root / "requirements.in").write_text(requirements)
        command = ("pip", "compile", "--python", PYTHON, "--python-platform", target, "--python-version", python)
        return install(user, BIN / "uv", *command, *options, user.root / "requirements.in").stdout

    picked = resolve("\n".join(project["project"]["dependencies"] + extra))
    assert ("onnxruntime==" in resolve(picked, "--only-binary", ":all:")) == vectors


@pytest.mark.parametrize("block", [0, 1], ids=["uv", "venv"])
def test_the_readmes_lines_install_it_and_show_it_working(user, source, block):
    line = re.findall(r"```sh\n(.*)\n", (ROOT / "README.md").read_text("utf-8"))[block]
    (user.root / "tools/uv").symlink_to(BIN / "uv")
    user.git("clone", "-q", source, user.root / "clone")
    assert "That was a scratch store" in install(user, "sh", "-c", line, cwd=user.root / "clone").stdout
