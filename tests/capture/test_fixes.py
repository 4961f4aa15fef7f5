import pytest

from skillmem.agents.events import Action, Tool
from skillmem.capture.fixes import FailureTracker

MISSING = "Traceback (most recent call last):\n  File \"error.py\", line 1\nModuleNotFoundError: No module named 'yaml'"
RED = "--- FAIL: TestTotals (0.00s)\n    cart_test.go:9: got 1, want 2\nFAIL"


def track(*steps):
    """`!command` fails, `=file` is edited, and any other command exits 0. A pair gives the output too."""
    tracker = FailureTracker()
    for step, output in (step if isinstance(step, tuple) else (step, MISSING * step.startswith("!")) for step in steps):
        if step.startswith("="):
            tracker.add(Tool(Action.EDIT, files=(step[1:],)))
        else:
            tracker.add(Tool(Action.COMMAND, command=step.lstrip("!"), output=output, failed=step.startswith("!")))
    return tracker


def titles(*steps):
    return [lesson.title for lesson in track(*steps).lessons.values()]


@pytest.mark.parametrize(
    ("steps", "title"),
    [
        (
            ["!pytest", "ls", "pip install pyyaml", "pytest | tail"],
            "On \"No module named 'yaml'\", run `pip install pyyaml`",
        ),
        ([("pytest | tail", MISSING), "uv sync", "=a.py", "pytest"], "On \"No module named 'yaml'\", run `uv sync`"),
        (["!pytest", "pip install pyyaml", ("!pytest", "E   assert 1 == 2")], "run `pip install pyyaml`"),
        ([("!npm install", "npm error ERESOLVE"), "npm install --legacy-peer-deps"], "needs `--legacy-peer-deps` here"),
        (["!pytest -q", "uv run pytest"], "`pytest` fails here (No module named 'yaml'); use `uv run pytest`"),
        (["!pytest", ".venv/bin/pytest"], "use `.venv/bin/pytest`"),
        (["!pytest", "PYTHONPATH=src pytest"], "`pytest` needs `PYTHONPATH=src` here"),
        (["!pytest", "export PYTHONPATH=src", "pytest"], "run `export PYTHONPATH=src`"),
        (["!pytest", "export PYTHONPATH=src && pytest"], "run `export PYTHONPATH=src`"),
        ([("!python a.py", "SyntaxError: invalid syntax"), "python3 a.py"], "`python` is Python 2 here; use `python3`"),
        ([("!python a.py", "sh: python: command not found"), "python3 b.py"], "is not installed here; use `python3`"),
        (
            [("!make test", "psql: error: Connection refused"), "docker compose up -d db", "make test"],
            "compose up -d db`",
        ),
        (
            [("!git push", "! [rejected] main (fetch first)"), "git pull --rebase", "git push"],
            "run `git pull --rebase`",
        ),
        ([("!npm install", "npm error Unsupported URL Type workspace:"), "pnpm install"], "use `pnpm`"),
        (["!pytest tests/forms", "./runtests.py forms"], "use `./runtests.py`"),
        ([("!tool run --old", "unknown flag: --old"), "tool run"], "`tool run` has no option `--old` here"),
    ],
)
def test_a_reusable_action_is_a_lesson(steps, title):
    [found] = titles(*steps)
    assert found.endswith(title)


@pytest.mark.parametrize(
    "steps",
    [
        ["!pytest", "=pyproject.toml", "pytest"],
        [("!go test ./...", RED), "=cart.go", "go build ./...", "go test -v ./..."],
        [("!go test ./...", RED), "sed -i s/1/2/ cart.go", "go test ./..."],
        [("!go test ./...", RED), "git stash", "go test ./..."],
        [("!cd web && npm test", "sh: cd: web: No such file or directory"), "npm test"],
        [("!python3 a.py", "python3: can't open file 'a.py'"), "python3 src/a.py"],
        [("!npm test", "npm error enoent Could not read package.json"), "cd web && npm test"],
        [("!git push", "! [rejected] main (fetch first)"), "git push --force"],
        [("!git commit -m x", "error: lint failed"), "git commit --no-verify -m x"],
        ["!pytest", "pytest"],
        ["!pytest", "pytest -q -k one"],
        ["!pytest", "pytest --version"],
        ["!pytest", "pip install pyyaml", ("pytest | tail", MISSING)],
        ["!npm test", "npm run lint"],
        ["!grep -r x .", "pip install x", "grep -r x ."],
    ],
)
def test_an_edit_a_slip_and_a_bypass_are_no_lessons(steps):
    assert titles(*steps) == []


@pytest.mark.parametrize(
    ("later", "failing"),
    [
        ([], True),
        (["git status", "cat cart.go"], True),
        (["go test ./tax/"], True),
        (["=cart.go", ("go test ./cart/ | tail", RED)], True),
        (["=cart.go", "go test ./cart/"], False),
        (["go test ./..."], False),
        (["go vet ./... && go test ./cart/..."], False),
        (["=cart.go"], False),
        (["sed -i s/1/2/ cart.go"], False),
    ],
)
def test_still_failing_is_said_only_when_sure(later, failing):
    assert bool(track(("!go test -run TestTotals ./cart/", RED), *later).still_failing) == failing
