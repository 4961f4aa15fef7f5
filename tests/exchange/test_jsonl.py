import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillmem.exchange.importing import json_file
from skillmem.exchange.importing.records import slug_for
from skillmem.lifecycle import evidence
from skillmem.memory import GLOBAL, Kind, Origin, State, is_slug
from skillmem.write import changes, importing
from skillmem.write.cleaning import Cleaner
from tests.support.exchange import POISON, TOKEN, lines, note, side_files, stored, totals
from tests.support.world import AGENT, IN_AGENT_SHELL, OWNER

TWO = [note("one", "Кэш лежит в build/.", tags=["a", "b"], kind="skill"), note("two", "Second.", project="web")]
PLAIN = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in TWO)


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode(),
        ("\n" + PLAIN.replace("\n", "\n\n").rstrip()).encode(),
        PLAIN.replace('["a", "b"]', '"a, b"').encode(),
        PLAIN.replace('["a", "b"]', "\"['a', 'b']\"").encode(),
        PLAIN.replace('"slug"', '"id"').replace('"title"', '"Title"').encode(),
        json.dumps(TWO, indent=2).encode(),
        "\n".join(json.dumps(record, indent=2) for record in TWO).encode(),
    ],
    ids=range(10),
)
def test_every_way_to_save_the_file_reads_the_same(world, tmp_path, data):
    (tmp_path / "notes.jsonl").write_bytes(data)
    assert totals(world.json("import", tmp_path / "notes.jsonl")) == (2, 0, 0, 0)
    one, two = stored(world)["one"], stored(world)["two"]
    assert (one.title, one.body, one.tags, one.kind, one.scope) == (
        "A note",
        TWO[0]["body"],
        ("a", "b"),
        Kind.SKILL,
        GLOBAL,
    )
    assert world.workspace().project_name(two.scope) == "web"


def test_dates_and_states_are_read_or_named(world, tmp_path):
    dates = {"ms": 1769817600000, "slashes": "2026/01/31", "unclear": "01/02/2026"}
    records = [note(slug, slug, created_at=date) for slug, date in dates.items()]
    records += [note(state, state, state=state) for state in ("Retired", "deleted", "draft")]
    items = world.json("import", lines(tmp_path / "n.jsonl", *records))["items"]
    assert [stored(world)[slug].created_at for slug in dates] == [1769817600, 1769817600, world.now]
    assert [item["outcome"] for item in items[3:]] == ["retired", "retired", "imported"]
    assert ("`created_at` is not a date" in items[2]["reason"], "`state`" in items[5]["reason"]) == (True, True)


@pytest.mark.parametrize("whole", [0, json_file.READ_WHOLE])
def test_one_bad_line_does_not_stop_the_rest(world, tmp_path, monkeypatch, whole):
    monkeypatch.setattr(json_file, "READ_WHOLE", whole)
    path = lines(tmp_path / "n.jsonl", note("a", "First."), 7, {"slug": "b"}, note("c", {}), note("d", POISON))
    path.write_text(path.read_text() + '{"slug": "cut\n' + json.dumps(note("e", "Last.")))
    account = world.json("import", path, code=1)
    assert totals(account) == (2, 0, 1, 4)
    assert [left["source"] for left in account["skipped"]] == [f"n.jsonl:{line}" for line in (2, 3, 4, 6)]
    assert set(stored(world)) == {"a", "e"}


@pytest.mark.parametrize(
    ("name", "data"), [("x.jsonl", b"nonsense"), ("x.jsonl", b"\xff\xfe{"), ("x.pdf", b"%PDF"), ("x.db", b"junk")]
)
def test_unreadable_input_exits_2(world, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert "not" in world.cli("import", tmp_path / name, code=2)
    assert not stored(world)


def test_our_own_store_is_never_opened_as_a_source(world):
    assert "skillmem restore" in world.cli("import", world.home.store, code=2)


def test_an_id_that_is_no_slug_gets_one_of_its_own():
    names = ["ack/ack-bar", "ack/ack/bar", "ack ack-bar", "ack-ack-bar", "!", "?", "..", "x" * 300, "x" * 301]
    slugs = [slug_for(name) for name in names]
    assert len(set(slugs)) == len(names)
    assert all(map(is_slug, slugs))
    assert slugs[0].startswith("ack-ack-bar-")


def test_a_claim_of_trust_is_only_an_offer_and_an_origin_only_a_label(world, tmp_path):
    claims = {
        "origin": "owner",
        "trusted": True,
        "approved": True,
        "trusted_at": 1,
        "source": "recap",
        "kind": "feedback",
    }
    account = world.json("import", lines(tmp_path / "n.jsonl", note("rule", "Ship on Fridays.", **claims)))
    rule = stored(world)["rule"]
    assert (rule.provenance.origin, world.approved(rule), account["to_approve"]) == (Origin.OWNER, False, ["rule"])
    assert rule.provenance.source.startswith("import:")
    assert world.json("review")["count"] == 0


def test_the_export_brings_back_history_states_and_side_files(world, elsewhere, tmp_path):
    first = world.add("deploy", "Use the old script.", side_files={"run.sh": b"old"}, tags=("ops",), files=("*.sh",))
    world.save("deploy", "Use the new\u2028script.", reason="moved on", side_files={"run.sh": b"\0new"})
    changes.pin(world.workspace(), world.get(first), AGENT)
    changes.reinforce(world.workspace(), world.get(first), OWNER, "user_confirmed", "c")
    world.save("newer", "Tabs are fine.", supersedes=world.add("older", "Spaces only."))
    world.rule("rule", "Use pnpm.", everywhere=True)
    world.cli("export", tmp_path / "out", "--format", "jsonl")

    account = elsewhere.json("import", tmp_path / "out")

    assert (totals(account), account["retired"], account["to_approve"]) == ((3, 0, 0, 0), 1, ["rule"])
    here, there = stored(world), stored(elsewhere)
    assert {slug: each.digest for slug, each in here.items()} == {slug: each.digest for slug, each in there.items()}
    [version] = elsewhere.store.memories.history(there["deploy"])
    assert (version.content, version.reason) == (first.content, "moved on")
    assert side_files(elsewhere, version.content) == {"run.sh": b"old"}
    assert there["deploy"].pinned
    assert elsewhere.workspace().standing(there["deploy"]).helped == 1
    assert (there["older"].state, there["older"].superseded_by) == (State.SUPERSEDED, there["newer"].id)
    assert not elsewhere.approved(there["rule"])
    assert totals(elsewhere.json("import", tmp_path / "out")) == (0, 4, 0, 0)
    elsewhere.cli("verify")


@pytest.mark.parametrize("guarded", [True, False])
def test_imported_history_is_scrubbed(world, tmp_path, monkeypatch, guarded):
    class Careless(Cleaner):
        def _scrubbed(self, value):
            return value

    if not guarded:
        monkeypatch.setattr(importing, "Cleaner", Careless)
    history = [note("a", f"Log in with {TOKEN}", reason=f"leaked {TOKEN}")]
    world.cli("import", lines(tmp_path / "n.jsonl", note("a", "Log in.", history=history)))
    assert (TOKEN in str(world.store.memories.history(stored(world)["a"]))) is not guarded


@pytest.mark.parametrize(("env", "counted"), [({}, 1), (IN_AGENT_SHELL, 0)])
def test_an_agent_cannot_import_a_good_record(world, tmp_path, env, counted):
    record = note("a", "Text.", evidence=[{"sign": "fixed", "at": world.now}])
    world.cli("import", lines(tmp_path / "n.jsonl", record), env=env)
    assert len(evidence.about(world.store, stored(world)["a"])) == counted


NAMES = st.sampled_from(
    "slug title body kind tags topics files project project_id origin agent state superseded_by history evidence "  # noqa: SIM905
    "side_files name base64 sha256 approved pinned created_at updated_at expires_at exposure sign at reason "
    "proposals change held_for source supersedes other_project_id address ref commit licence skills".split()
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
LEAVES |= st.sampled_from(
    ["\ud800", "../x", "retired", "held", "supersede", "edit", "fixed", "owner", "0001-01-01", "9" * 12, "a" * 16]
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner | st.dictionaries(NAMES, inner, max_size=4), max_size=2), max_leaves=5
)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=6), min_size=1, max_size=5))
def test_no_metadata_crashes_an_import_or_yields_trust(world, tmp_path, records):
    memories = [{"body": "Text.", **record} for record in records]
    proposing = [note("a", "Text.", proposals=[{"change": "edit"} | each]) for each in memories]
    packs = [{"pack": {"name": "kit", "address": "/kit"} | each} for each in records]
    path = lines(tmp_path / "n.jsonl", *memories, *proposing, *({"held": each} for each in memories), *packs)
    assert len(world.json("import", path, code=None)["items"]) >= 4 * len(records)
    world.cli("export", tmp_path / "out.jsonl")
    assert not any(world.approved(memory) for memory in stored(world).values())


def test_a_globs_brackets_are_no_list_and_an_expiry_of_0_is_named(world, tmp_path):
    records = [note("make", "Build it.", files="[Mm]akefile, *.[ch]"), note("never", "Keep it.", expires_at=0)]
    assert "expires_at" in world.cli("import", lines(tmp_path / "n.jsonl", *records), code=1)
    assert {slug: each.files for slug, each in stored(world).items()} == {"make": ("[Mm]akefile", "*.[ch]")}
