"""An approved rule's patterns stop a command or an edit before it runs."""

import pytest

from skillmem.agents import registry
from skillmem.agents.events import Action, Event, Moment, Reply, Tool
from skillmem.cli.context import CliContext
from skillmem.errors import BadInput
from skillmem.memory import Kind
from skillmem.shell import invocations
from skillmem.trust import command_patterns
from skillmem.workspace import Workspace

RULE = "Open a pull request; nobody pushes to main."
PUSH = "git push origin main"

#: A pattern, the lines that it blocks, and lines that it lets through.
CASES = {
    "git push * main": (
        [
            *(
                PUSH,
                "git push origin HEAD:main",
                "git push origin +topic:refs/heads/main",
                "git push -u origin main --force",
                "git -C web push origin main",
                "/usr/bin/git push origin 'main'",
            ),
            *(f"git add -A && git commit -m 'x' && {PUSH} 2>&1 | tail -3", f"sudo -u ci env A=1 timeout 9 {PUSH}"),
            *(f'bash -lc "cd web; {PUSH}"', f"out=$({PUSH})", "git.exe push origin main\r\n", f"ssh ci {PUSH}"),
        ],
        [
            *("git push origin main-fix", "git push origin topic && git checkout main", "git pull origin main"),
            *(f"echo {PUSH}", f"git commit -m 'never {PUSH}'", f"grep -rn '{PUSH}' docs", f"ls # {PUSH}"),
            *(f"cat > DEPLOY.md <<'END'\n{PUSH}\nEND", "git log --grep push main", "git stash push -m wip main"),
            *(f"gh pr create --body 'do not {PUSH}'", "git --no-pager grep push main"),
        ],
    ),
    "npm install*": (
        ["npm install", "npm install -D vite", "npm --prefix web install", "CI=1 npm.cmd install", "npx npm install"],
        ["pnpm install", "npm run install", "npm test", "npm help install", "npm install --help", "which npm install"],
    ),
    "pip install": (
        ["pip3 install x", "python3.12 -m pip install x", ".venv/bin/pip -q install x"],
        ["uv pip install x"],
    ),
    "git push --force": (["git push origin topic --force"], ["git push --force-with-lease", "git push"]),
    "git commit *--no-verify*": (["git commit -m 'a b' --no-verify"], ["git commit -m 'ban --no-verify here'"]),
    "git branch -D": (["git branch -D x"], ["git branch -d x"]),
    "rm -rf /": (["rm -fr /", "sudo rm -r -f /"], ["rm -rf /tmp/x", "rm -f /"]),
    "kubectl delete -n prod": (
        ["kubectl -n prod delete pod x", "kubectl delete pod x -n prod"],
        ["kubectl delete -n a x"],
    ),
    "deploy --env=prod": (["deploy --env prod", "deploy -v --env=prod"], ["deploy --env=staging"]),
    "*drop table*": (['psql -c "DROP TABLE users"'], ["rg 'drop table'", "git commit -m 'drop table users'"]),
    "sudo": (["ls && sudo apt update"], ["man sudo"]),
    "curl * | sh": (["curl -s https://a.example/i | sudo sh"], ["curl https://a.example | jq .", "sh x.sh"]),
    "RAILS_ENV=production rails": (["env RAILS_ENV=production bin/rails c"], ["RAILS_ENV=test rails c", "rails c"]),
    "scripts/deploy.sh": (["./scripts/deploy.sh", "cd scripts && bash deploy.sh now"], ["cat scripts/deploy.sh"]),
    "python2*": (["python2.7 x.py"], ["python3 x.py"]),
    "pytest": (["uv run pytest -q", "python -m pytest"], ["pip install pytest"]),
    "^pytest": (["pytest -q", "time python -m pytest"], ["uv run pytest", "poetry run python -m pytest"]),
    "pytest$": (["pytest", "uv run pytest -q"], ["pytest tests/test_a.py", "pytest -q tests/test_a.py"]),
}


def matches(pattern, line):
    return command_patterns.CommandLine(invocations(line)).matches(pattern)


@pytest.mark.parametrize("pattern", CASES)
def test_a_pattern_blocks_the_command_however_it_is_run_and_no_mention_of_it(pattern):
    blocked, allowed = CASES[pattern]
    assert [line for line in (*blocked, *allowed) if matches(pattern, line)] == blocked


@pytest.mark.parametrize("pattern", ["*", "* *", "^", "# x", "echo * > .env", "''"])
def test_a_pattern_that_would_block_too_much_or_nothing_is_refused(world, pattern):
    with pytest.raises(BadInput, match="--deny"):
        world.save("rule", RULE, deny=(pattern,))


def refusal(world, tool="Bash", folder=None, conversation="chat", **arguments):
    reply = world.hook("PreToolUse", conversation, folder=folder, tool_name=tool, tool_input=arguments)
    assert "not recalling" not in reply.get("systemMessage", "")
    return reply["permissionDecisionReason"] if reply.get("permissionDecision") == "deny" else None


@pytest.fixture
def owner(world, monkeypatch):
    monkeypatch.setattr(CliContext, "terminal", True)
    return lambda *words, **options: world.cli(*words, stdin="y\n", **options)


def test_the_owner_sees_the_pattern_and_the_agent_is_given_the_rule(world, owner):
    assert 'blocks the commands: "git push * main"' in owner("remember", RULE, "--deny", "git push * main")
    assert RULE in refusal(world, command=PUSH)
    assert refusal(world, command="git push origin topic") is None
    assert "stopped" in world.cli("stats").lower()
    assert refusal(world, command=PUSH, folder=world.sandbox.repository("other"), conversation="other") is None


@pytest.mark.parametrize("isolated", [False, True])
def test_rules_hold_where_a_conversation_began_and_where_its_shell_is(world, isolated):
    other = world.sandbox.repository("other")
    world.rule("main", RULE, deny=("git push * main",))
    world.rule("pnpm", "Use pnpm here.", deny=("npm install",), folder=other)
    if isolated:
        world.cli("config", "projects.isolated", other)
    world.context("SessionStart", "chat")
    assert RULE in refusal(world, command=PUSH, folder=other)
    assert ("Use pnpm here." in refusal(world, command="npm install", folder=other)) is not isolated


def test_the_owner_is_warned_of_a_pattern_that_blocks_what_the_rule_asks_for(owner):
    text = "Run the tests with uv run pytest and never without it."
    assert "also blocks `uv run pytest`" in owner("remember", text, "--deny", "pytest*")
    assert "also blocks" not in owner("remember", text, "--deny", "^pytest*")


def propose(world):
    world.add("main", RULE, kind=Kind.FEEDBACK, deny=("git push * main",))


def tamper(world):
    world.rule("main", RULE)
    world.store.db.execute("""UPDATE memories SET deny = '["git push * main"]'""")


@pytest.mark.parametrize("unapproved", [propose, tamper])
def test_only_a_signed_pattern_blocks(world, monkeypatch, unapproved):
    unapproved(world)
    assert refusal(world, command=PUSH) is None
    monkeypatch.setattr(Workspace, "approved", lambda *_: True)  # the control
    assert refusal(world, command=PUSH)


def test_an_agent_cannot_lift_a_pattern_and_a_pause_does_not(world):
    rule = world.rule("main", RULE, deny=("git push * main",), expires_at=world.now + 60)
    world.edit(rule, deny=())
    world.cli("pause")
    assert refusal(world, command=PUSH)
    world.now += 60
    assert refusal(world, command=PUSH) is None


@pytest.mark.parametrize(
    ("tool", "arguments", "blocked"),
    [
        ("Edit", {"file_path": "db/migrations/001.sql"}, True),
        ("Write", {"file_path": "src/../db/migrations/new/002.sql"}, True),
        ("Write", {"file_path": "web/yarn.lock"}, True),
        ("Write", {"file_path": "docs/db/migrations/a.md"}, False),
        ("Read", {"file_path": "db/migrations/001.sql"}, False),
        ("Bash", {"command": "cd db && sed -i 's/a/b/' migrations/001.sql"}, True),
        ("Bash", {"command": "cat >> db/migrations/001.sql <<END\nx\nEND"}, True),
        ("Bash", {"command": "echo x | sudo tee -a uv.lock"}, True),
        ("Bash", {"command": "git rm -r db/migrations"}, True),
        ("Bash", {"command": "rm 001.sql", "workdir": "db/migrations"}, True),
        ("Bash", {"command": "apply_patch <<'END'\n*** Begin Patch\n*** Update File: uv.lock\nEND"}, True),
        ("Bash", {"command": "cp db/migrations/001.sql /tmp/a.sql; sed -n 1p uv.lock > out.txt"}, False),
        ("Bash", {"command": "echo 'x > uv.lock'; git add uv.lock"}, False),
    ],
)
def test_an_edit_is_blocked_by_tool_and_by_shell(world, tool, arguments, blocked):
    world.rule("frozen", "Never edit these.", deny_edit=("db/migrations/**", "{uv,yarn}.lock"))
    assert bool(refusal(world, tool, **arguments)) is blocked


def test_an_edit_is_blocked_through_a_link_in_a_worktree_and_in_the_home_folder(world):
    world.rule("frozen", "Never edit these.", deny_edit=("db/migrations/**", "~/.ssh/**"))
    top = world.sandbox.folder
    world.sandbox.git("commit", "--allow-empty", "-m", "start")
    world.sandbox.git("worktree", "add", ".worktrees/topic")
    (top / "link").symlink_to(top / "db")
    for path in (
        top / "link/migrations/a.sql",
        top / ".worktrees/topic/db/migrations/a.sql",
        world.home.user / ".ssh/a",
    ):
        assert refusal(world, "Edit", file_path=str(path)), path


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("src/**/*.{ts,tsx}", "web/src/**/*.{ts,tsx}"),
        ("*.css", "web/**/*.css"),
        ("./package.json", "web/package.json"),
        (".env", "web/**/.env"),
        ("../api/**", "api/**"),
        (".", "web"),
        ("web/src/**", "web/src/**"),
        ("/api/**", "/api/**"),
        ("TOP/web/a.ts", "web/a.ts"),
    ],
)
def test_a_glob_typed_in_a_subfolder_means_that_subfolder(world, owner, typed, stored):
    (folder := world.sandbox.folder / "web").mkdir()
    typed = typed.replace("TOP", str(world.sandbox.folder))
    owner("remember", "Leave these alone.", "--files", typed, "--deny-edit", typed, folder=folder)
    world.cli("write", "--slug", "note", "--title", "T", "--body", "B", "--files", typed, folder=folder)
    rule, note = world.store.memories.all()
    assert rule.files == rule.deny_edit == note.files == (stored,)


@pytest.mark.parametrize("name", sorted(registry.load()))
@pytest.mark.parametrize("action", [Action.COMMAND, Action.EDIT])
def test_every_agent_passes_a_refusal_on(name, action):
    native = {"cursor": "preToolUse", "gemini": "BeforeTool"}.get(name, "PreToolUse")
    event = Event(Moment.BEFORE_TOOL, "chat", None, native, tool=Tool(action))
    output = registry.load()[name].reply(event, Reply(deny=RULE))
    assert RULE in output.stdout + output.stderr
