"""The manual is true of the code: generated pages are current, links lead somewhere, and examples run."""

import re
import shlex
import sys

import click
import pytest

from skillmem.cli.context import CliContext
from skillmem.cli.group import skillmem
from tests import generated
from tests.generated import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", generated.PAGES)
def test_a_generated_page_is_current(page):
    assert (ROOT / page).read_text("utf-8") == generated.PAGES[page](), "run `nox -s docs`"


def test_every_command_has_help():
    assert [path for path, command in generated.walk() if not command.help] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE) if heading else []
        assert not heading or heading in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@each_page
def test_each_test_that_is_cited_exists(page):
    for file, name in re.findall(r"`(tests/[\w/]+\.py)(?:::(\w+))?`", page.read_text("utf-8")):
        assert f"def {name}" in (ROOT / file).read_text("utf-8"), (file, name)


@each_page
def test_each_command_shown_exists_with_its_flags(page):
    shown = [line for block in blocks(page, "sh|console|bash") for line in block.replace("\\\n", " ").splitlines()]
    for line in filter(None, (re.match(r"(?:\$ )?skillmem (.*)", line) for line in shown)):
        words, command = shlex.split(re.split(r" [|&>;]| -- ", line[1])[0], comments=True), skillmem
        while words and isinstance(command, click.Group) and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line[0]
        known = {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known, line[0]


@pytest.mark.posix
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_the_worked_examples_run_and_print_what_they_show(world, monkeypatch, page):
    """A page's `console` blocks run in order, from an empty home, and the person answers yes.

    Each line below a command is part of what it prints. It must exit 0, unless its comment says `exits N`.
    """
    monkeypatch.setattr(CliContext, "terminal", True)
    monkeypatch.chdir(world.sandbox.folder)
    if page.name == "capture.md":  # its examples start no hook and call no model
        del world.sandbox.env["SKILLMEM_NO_RECAP"]
    for name, value in world.sandbox.env.items():
        monkeypatch.setenv(name, value)
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")).replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        line, *expected = step.splitlines()
        code = int(stated[1]) if (stated := re.search(r"#.*\bexits (\d)", line)) else 0
        words = shlex.split(line, comments=True)
        if words[0] == "skillmem" and not any(re.match(r"[|<>~&]|\$\(", word) for word in words):
            printed = world.cli(*words[1:], stdin="y\n" * 9, code=code)
        else:  # a line for the shell, which has no terminal
            done = world.sandbox.program("sh", "-c", line, code=code)
            printed = done.stdout + done.stderr
        assert [part for part in expected if part.strip() not in printed] == [], printed


def test_the_python_example_runs(sandbox):
    [example] = blocks(ROOT / "docs/api.md", "python")
    assert "UNTRUSTED MEMORY" in sandbox.program(sys.executable, "-c", example, code=0).stdout
