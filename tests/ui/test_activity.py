"""The page tells what hooks did, and what they would do."""

from skillmem.lifecycle.evidence import DAY
from skillmem.store.activity import Activity
from tests.support.ui import furnish

PROMPT = "the migration waits for a lock on the orders table"
TABLES = ("injections", "delivered", "topics", "ignored", "starts", "briefed")


def records(world):
    with Activity(world.store) as activity:
        tables = [list(activity.db.execute(f"SELECT * FROM {name}")) for name in TABLES]
    return tables, world.store.journal.head(), list(world.store.db.execute("SELECT * FROM active_days"))


def test_a_tried_prompt_gets_what_the_hook_gives_and_leaves_no_record(world, owner):
    world.rule("locks", "No migration waits for a lock on the orders table during the day.")
    world.add("stuck-migration", "If a migration waits for a lock on the orders table, set lock_timeout.")
    before = records(world)
    owner.post("try", prompt=PROMPT)
    tried = owner.post("try", prompt=PROMPT, agent="claude-code")
    assert records(world) == before

    assert tried["briefing"] == world.context("SessionStart", "talk", source="startup") != ""
    assert tried["context"] == world.prompt(PROMPT, "talk")
    assert [each["memory"]["slug"] for each in tried["verdicts"] if each["injected"]] == ["stuck-migration"]
    assert "stuck-migration" in tried["context"]
    assert [each["memory"]["slug"] for each in tried["verdicts"] if each["briefed"]] == ["locks"]
    assert records(world) != before


def test_a_prompt_is_tried_in_the_chosen_project(world, owner):
    body = "If a migration waits for a lock on the orders table, set lock_timeout."
    other = world.add("stuck-migration", body, folder=world.sandbox.repository("billing"))
    assert owner.post("try", prompt=PROMPT)["context"] == ""
    assert body in owner.post("try", prompt=PROMPT, project=other.scope)["context"]
    assert "no folder" in owner.post("try", 404, prompt=PROMPT, project="nowhere")["error"]


def test_what_a_hook_gave_is_listed_and_counted(world, owner):
    memory = world.add("stuck-migration", "If a migration waits for a lock on the orders table, set lock_timeout.")
    world.prompt(PROMPT)
    [[given]] = owner.get("activity")["calls"]
    assert (given["agent"], given["moment"], given["memory"]["id"]) == ("claude-code", "prompt", memory.id)
    assert given["why"]
    assert owner.get("activity", agent="codex")["calls"] == []
    figures = owner.get("stats", days=7)
    assert [day["recalls"] for day in figures["days"]] == [0] * 7 + [1]
    assert figures["total"]["tokens"] == figures["agents"][0]["tokens"] > 0
    world.now += 8 * DAY
    assert [len(owner.get("activity", days=days)["calls"]) for days in (7, 30)] == [0, 1]


def test_a_memory_that_an_agent_fetched_counts_as_given(world, owner):
    memory = world.add("stuck-migration", "Set lock_timeout.")
    world.tool("mem_get", slug=memory.slug)
    assert [each["moment"] for each in owner.get("memory", id=memory.id)["trail"]["injections"]] == ["tool"]


def test_a_memory_has_its_history_strength_and_trail(world, owner):
    page = owner.get("memory", id=furnish(world).id)
    assert [line["sign"] for line in page["history"][0]["difference"] if line["sign"] != " "] == ["-", "+"]
    strengths = [strength for _, strength in page["strength"]["points"]]
    assert (strengths[0], strengths[-1]) == (1, page["memory"]["strength"])
    assert min(strengths) < 1 < max(strengths)
    steps = page["trail"]["steps"]
    assert [step["event"] for step in steps] == ["written", "approved", "withdrawn", "written", "approved"]
    assert steps[0]["provenance"]["exposure"] == ["https://forum.example/t/frozen-clocks"]
    assert page["trail"]["injected"] == len(page["trail"]["injections"]) > 0
