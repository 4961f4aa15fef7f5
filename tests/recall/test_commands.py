import pytest

from skillmem.memory import Kind
from skillmem.recall.commands import named_commands
from skillmem.recall.queries import Command


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("cd api && FOO=1 sudo -E /usr/bin/make deploy 2>&1 | tail", "make deploy"),
        ("uv run alembic upgrade head", "alembic upgrade"),
        ("kubectl -n prod describe pod x", "kubectl describe"),
        ("timeout 60 python3 -m pytest tests/a.py", "pytest"),
        ("bash -lc 'docker compose up -d'", "docker compose up"),
        ("npm run build", "npm run build"),
        ("python scripts/seed.py --all", "seed.py"),
        ("python -E manage.py migrate", "manage.py"),
        ("sudo -u postgres psql shop", "psql"),
        ("uv run --with rich pytest", "pytest"),
        ("bash -x -c 'make deploy'", "make deploy"),
        ("cat <<< yes\nmake deploy", "make deploy"),
        ("make \\\r\n  deploy", "make deploy"),
        (r".\gradlew.bat assemble", "gradlew assemble"),
        (r'& "C:\Program Files\nodejs\npm.cmd" ci', "npm ci"),
        ("cmd /d /c npm ci", "npm ci"),
        ("powershell.exe -NoProfile -ExecutionPolicy Bypass -Command 'dotnet build'", "dotnet build"),
        ("py -3.12 -m pytest", "pytest"),
    ],
)
def test_the_program_and_subcommand_are_found_behind_wrappers(line, name):
    assert name in named_commands(line)[0].names


@pytest.mark.parametrize(
    "line", ["echo 'a; make deploy'", "cat > notes <<EOF\nmake deploy\nEOF", "python -c 'make deploy'"]
)
def test_text_is_not_a_command(line):
    assert "make deploy" not in [name for each in named_commands(line) for name in each.names]


def test_shells_within_shells_end():
    assert named_commands("sh -c " * 1300 + "make deploy") == []


def test_a_command_needs_its_subcommand_too(shelf):
    shelf.add("rebase", "Keep merges", "Use git rebase --rebase-merges, and look at git status.", kind=Kind.SKILL)
    assert shelf.given(Command("git rebase main")) == ["rebase"]
    assert shelf.given(Command("git push")) == shelf.given(Command("git status")) == []


def test_a_rule_about_a_program_holds_for_all_it_does(shelf):
    shelf.add("pnpm", "We use pnpm, never npm", kind=Kind.FEEDBACK)
    shelf.add("push", "Never git push to main. Make sure of it.", kind=Kind.FEEDBACK)
    assert shelf.given(Command("npm ci")) == ["pnpm"]
    assert shelf.given(Command("git push origin")) == ["push"]
    assert shelf.given(Command("git commit -m x && make lint")) == []


def test_a_command_that_many_notes_show_in_passing_recalls_the_one_that_is_about_it(shelf):
    for number in range(5):
        shelf.add(f"n{number}", f"Library {number}", "First `npm install` it.")
    shelf.add("about", "npm install hangs behind a proxy")
    assert shelf.given(Command("npm install")) == ["about"]
