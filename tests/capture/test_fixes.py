import pytest

from skillmem.agents.events import Action, Tool
from skillmem.capture.fixes import MOST_STEPS, Fixes

MISSING = "Traceback (most recent call last):\n  File \"error.py\", line 1\nModuleNotFoundError: No module named 'yaml'"


def fixes(*steps):
    """`!command` fails, `=file` is edited, and any other command works. A pair gives the output too."""
    found = Fixes()
    for step, output in (step if isinstance(step, tuple) else (step, MISSING * step.startswith("!")) for step in steps):
        if step.startswith("="):
            found.add(Tool(Action.EDIT, files=(step[1:],)))
        else:
            found.add(Tool(Action.COMMAND, command=step.lstrip("!"), output=output, failed=step.startswith("!")))
    return list(found.found)


@pytest.mark.parametrize(
    ("steps", "remedy"),
    [
        (["!pytest", "ls", "cat a | head", "pip install pyyaml", "pytest 2>&1 | tail -5"], "run `pip install pyyaml`"),
        (["!make", "=Makefile", "!make", "=Makefile", "=a.c", "make"], "edit Makefile, then edit a.c"),
        (["!npm install", "npm install --legacy-peer-deps"], "run `npm install --legacy-peer-deps` instead"),
        (["!pytest -q", "uv run pytest"], "run `uv run pytest` instead"),
        (["!pytest", "PYTHONPATH=src pytest"], "run `PYTHONPATH=src pytest` instead"),
        (["!python app.py", "python3 app.py"], "run `python3 app.py` instead"),
        (["!pytest", ".venv/bin/pytest"], "run `.venv/bin/pytest` instead"),
        (["!npm test", "cd web && npm test"], "run `cd web && npm test` instead"),
        (["!pytest", "pip install pytest", "pytest"], "run `pip install pytest`"),
        (["!pytest", "=a.py", ("pytest | tail", "1 failed, 3 passed")], None),
        (["!pytest", "pytest"], None),
        (["!pytest", "pytest tests/test_one.py"], None),
        (["!pytest", "pytest --version"], None),
        (["!npm test", "npm test || true"], None),
        (["!npm test", "npm test 2>&1 | tail"], None),
        (["!npm test", "npm run lint"], None),
        (["!grep -r x .", "=a.py", "grep -r x ."], None),
        (["!make", *(f"=file{n}.c" for n in range(MOST_STEPS + 1)), "make"], None),
    ],
)
def test_what_fixed_a_command(steps, remedy):
    assert [fix.remedy for fix in fixes(*steps)] == ([remedy] if remedy else [])


def test_the_telling_line_of_an_error_is_kept():
    assert fixes("!app", "=a", "app")[0].error == "ModuleNotFoundError: No module named 'yaml'"
    assert (
        fixes(("!app", "Exit code 127\n\x1b[31msh: app: not found\x1b[0m"), "=a", "app")[0].error
        == "sh: app: not found"
    )


def test_a_test_that_failed_until_its_code_was_written_is_no_skill():
    failure = ("!pytest", "E  AssertionError: 1 != 2")

    assert not fixes(failure, "=cart.py", "pytest")[0].reusable
    assert fixes(failure, "make fixtures", "pytest")[0].reusable
    assert fixes("!pytest", "=pyproject.toml", "pytest")[0].reusable
