"""Bad input and a broken store get an answer that names the cause."""

from skillmem import diagnostics
from skillmem.memory import Kind
from skillmem.ui import app, listing, size_limits


def test_bad_input_is_named(owner):
    assert "kind must be one of" in owner.get("library", 400, kind="poem")["error"]
    assert "offset must be a whole number" in owner.get("inbox", 400, offset=-1)["error"]
    assert "id must be a whole number" in owner.get("memory", 400, id=10**30)["error"]
    assert "no such memory" in owner.get("memory", 404, id=7)["error"]
    assert "decisions must be a list" in owner.post("decisions", 400, decisions="all")["error"]
    assert "prompt must be a string" in owner.post("try", 400, prompt=[])["error"]
    assert "agent must be one of" in owner.post("try", 400, prompt="x", agent="nobody")["error"]
    for body in (b"", b"\xff", b"[]", b"[" * 100_000):
        assert "JSON" in owner.request("POST", "/api/decisions", body).json["error"]
    results = owner.post("decisions", decisions=[{}, {"action": "approve"}, {"action": "drop", "held": {}}])["results"]
    assert [result["ok"] for result in results] == [False] * 3


def test_a_huge_request_is_refused(owner, monkeypatch):
    monkeypatch.setattr(app, "MAX_REQUEST_BYTES", 100)
    assert "larger than 100 bytes" in owner.post("try", 400, prompt="x" * 100)["error"]
    assert owner.post("decisions", padding="x" * 100) == {"results": [], "warning": ""}
    assert "larger than 1,000 bytes" in owner.post("session", 400, key="x" * 1000)["error"]


def test_long_lists_are_cut_and_long_texts_come_a_few_at_a_time(world, owner, monkeypatch):
    for tool in ("ruff", "pnpm"):
        rule = world.add(tool, f"Use {tool}.", kind=Kind.FEEDBACK)
    for number in range(2):
        world.edit(rule, body=f"Use pnpm {number}.")
    monkeypatch.setattr(size_limits, "MAX_BYTES", 1)

    inbox = owner.get("inbox")

    assert (len(inbox["items"]), inbox["counts"]["waiting"]) == (1, 2)
    assert [each["version"] for each in owner.get("memory", id=rule.id)["history"]] == [3]
    assert [owner.get(route, limit=10**6)["limit"] for route in ("log", "activity")] == [5000, 10_000]
    assert "more than 1,000 items" in owner.post("decisions", 400, decisions=[{}] * 1001)["error"]


def test_a_fault_is_logged_without_its_text(world, owner, monkeypatch):
    def fail(*arguments):
        raise KeyError("a stored " + "text")

    monkeypatch.setattr(listing, "newest", fail)
    error = owner.get("library", 500)["error"]
    log = diagnostics.log_path(world.home).read_text()
    assert "KeyError" in error
    assert "library.py" in log
    assert "a stored text" not in error + log


def test_doctor_answers_when_the_store_does_not_open(world, owner):
    world.add("note", "The orders service runs on Postgres 16.")
    world.close()
    world.home.store.write_bytes(b"not a database" * 100)
    assert "skillmem repair" in owner.get("library", 503)["error"]
    assert ("store", "broken") in [(check["name"], check["level"]) for check in owner.get("doctor")["checks"]]
