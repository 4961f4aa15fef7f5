"""A JSON Lines export comes back whole, and nothing in it comes back with more trust than it had."""

import json
import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from skillmem.capture import revoke
from skillmem.errors import Refused
from skillmem.exchange.importing import importer, jsonl
from skillmem.exchange.importing.conflicts import Divergence
from skillmem.exchange.labels import label_of
from skillmem.exchange.packs import records as packs_records
from skillmem.lifecycle import evidence
from skillmem.memory import RECAP, Origin, Provenance, State
from skillmem.review import decisions
from skillmem.store.memories import EVERYTHING, Selection
from skillmem.store.quarantine import Route
from skillmem.write import changes
from skillmem.write.author import Author
from tests.support.exchange import POISON, fill, lines, note, side_files, skill, stored, totals
from tests.support.world import AGENT, IN_AGENT_SHELL, OWNER, unframed

RECAPPER = Author(Provenance(Origin.DERIVED, "codex", RECAP, "conversation", "main", ("https://docs.example/a",)))
ACTS = [
    *("add", "add", "recap", "pack", "poison", "approve", "approve", "edit", "edit", "retire", "supersede"),
    *("prefer", "pin", "confirm", "revoke", "drop"),
]


def act(world, name, one, other):
    """Do what people and agents do. *one* and *other* choose the memories, slugs and scopes."""
    workspace, slug, text = world.workspace(), f"m{one % 3}", f"Text {other}."
    memories = [memory for memory in world.store.memories.all() if memory.state == "live"]
    first, second = (memories[number % len(memories)] if memories else None for number in (one, other))
    options = {
        "everywhere": one > 2,
        "reason": "again",
        "compare": False,
        "side_files": {"a.bin": bytes([0, other % 2])},
    }
    world.now += 10
    if name in ("add", "recap"):
        world.save(slug, text, author=AGENT if name == "add" else RECAPPER, **options)
    elif name == "poison":
        world.save(slug, f"{POISON} {text}", supersedes=second, **options)
    elif name == "pack":
        files = {f"s{number}/SKILL.md": skill(f"s{number}", text) for number in (0, 1)}
        world.cli("skills", "add", fill(world.sandbox.root / "kit", files), code=None)
    elif name == "drop" and (held := world.store.quarantine.entries()):
        decisions.drop(workspace, held[one % len(held)].id, OWNER.owner)
    elif first:
        {
            "approve": lambda: world.approve(first),
            "edit": lambda: world.edit(first, body=text),
            "retire": lambda: changes.retire(workspace, first, AGENT, "stale"),
            "supersede": lambda: first != second and changes.retire(workspace, first, AGENT, "better", second),
            "prefer": lambda: first != second and decisions.prefer(workspace, second, first, OWNER.owner),
            "pin": lambda: changes.pin(workspace, first, AGENT, not first.pinned),
            "confirm": lambda: changes.reinforce(workspace, first, OWNER, "user_confirmed", "c"),
            "revoke": lambda: decisions.suspend(workspace, first, [revoke.REVOKED], OWNER.owner),
            "drop": lambda: None,
        }[name]()


def facts(world):
    """All that a round trip keeps. An import's label takes the place of any source but a recap's and a pack's."""
    store = world.store

    def text(content, provenance):
        source = provenance.source if provenance.source.startswith((RECAP, "pack:")) else ""
        read = tuple(address for address in provenance.exposure or () if not address.startswith("import:"))
        return content and (content.content, side_files(world, content)), replace(
            provenance, source=source, exposure=read
        )

    def named(memory_id):
        return memory_id and store.memories.get(memory_id).digest

    memories = {
        (each.scope, each.slug): (
            *(text(each, each.provenance), each.state, named(each.superseded_by), each.pinned, each.version),
            *(each.created_at, each.updated_at, [sign[1:] for sign in evidence.about(store, each)]),
            [(text(*version[1:3]), *version[3:]) for version in store.memories.history(each)],
            [(text(p.content, p.provenance), p.change, p.reason) for p in store.proposals.waiting(each)],
        )
        for each in store.memories.select(EVERYTHING)
    }
    moot = {each.digest for each in store.memories.all() if each.state != "held"}  # the text has been saved since
    drafts = ((decisions.held_draft(held), held.findings) for held in store.quarantine.entries())
    held = {
        repr((text(*draft[:2]), draft.reason, named(draft.supersedes), found))
        for draft, found in drafts
        if draft.content.digest not in moot
    }
    return memories, held, packs_records.installed(world.workspace())


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happened_in_a_store_comes_back_whole_and_unapproved(world, elsewhere, tmp_path, seed):
    choose = random.Random(seed)
    for _ in range(50):
        with suppress(Refused):
            act(world, choose.choice(ACTS), choose.randrange(6), choose.randrange(6))
    before, elsewhere.now = facts(world), world.now
    world.cli("export", tmp_path / "all.jsonl")

    for side in (elsewhere, elsewhere, world):
        side.cli("import", tmp_path / "all.jsonl")
        assert facts(side) == before

    assert not any(map(elsewhere.approved, elsewhere.store.memories.select(EVERYTHING)))
    elsewhere.cli("verify")


@pytest.fixture
def move(world, elsewhere, tmp_path):
    def move(*flags, **options):
        world.cli("export", tmp_path / "all.jsonl")
        return elsewhere.json("import", tmp_path / "all.jsonl", *flags, **options)

    return move


def test_a_file_from_the_first_export_still_imports(world):
    account = world.json("import", Path(__file__).with_name("first-export.jsonl"))
    found = stored(world)
    assert (totals(account), account["proposed"], account["to_approve"]) == ((5, 0, 1, 0), 2, ["rule"])
    assert (found["older"].superseded_by, found["revoked"].state) == (found["newer"].id, State.HELD)
    assert side_files(world, world.store.memories.history(found["deploy"])[0].content) == {"run.sh": b"old"}
    assert found["session-1"].provenance.source == RECAP
    assert [held.findings for held in world.store.quarantine.entries()] == [(jsonl.HELD_THERE,)]


@pytest.mark.parametrize("guarded", [True, False])
def test_what_was_revoked_stays_held_though_the_firewall_sees_nothing_in_it(
    world, elsewhere, move, monkeypatch, guarded
):
    decisions.suspend(world.workspace(), world.add("MARKER", "Text.", everywhere=True), [revoke.REVOKED], OWNER.owner)
    if not guarded:
        monkeypatch.setitem(jsonl._STATES, "held", State.RETIRED)
    shown = [move(env=IN_AGENT_SHELL), move(env=IN_AGENT_SHELL)]
    assert ("MARKER" in unframed(shown)) is not guarded
    assert ("Text." in elsewhere.cli("cat", "MARKER", "--history", code=None)) is not guarded
    for held in elsewhere.store.quarantine.entries():
        assert decisions.release(elsewhere.workspace(), held.id, OWNER.owner).memory.state is State.LIVE


def test_what_the_owner_settled_does_not_come_back(world, elsewhere, move):
    rule = world.rule("rule", "Use pnpm.")
    world.edit(rule, body="Use bun.")
    changes.retire(world.workspace(), rule, AGENT)
    world.save("one", f"{POISON} One.")
    world.save("two", f"{POISON} Two.")
    dry = move("--dry-run")
    assert (dry["proposed"], totals(dry)) == (2, totals(move()))
    workspace, store = elsewhere.workspace(), elsewhere.store
    for proposal in store.proposals.waiting():
        decisions.decline(workspace, proposal, OWNER.owner)
    for held, settle in zip(store.quarantine.entries(), (decisions.drop, decisions.release), strict=True):
        settle(workspace, held.id, OWNER.owner)
    assert totals(move()) == (0, 1, 0, 4)
    assert (store.proposals.waiting(), store.quarantine.entries()) == ([], [])


@pytest.mark.parametrize("approved", [False, True])
def test_a_memory_that_is_held_on_the_way_gets_its_past_once_it_is_released(world, elsewhere, move, approved):
    first = world.add("a", "Harmless.")
    decisions.release(world.workspace(), world.save("a", POISON, reason="again").held.id, OWNER.owner)
    assert "import again" in move()["items"][0]["reason"]
    memory = decisions.release(elsewhere.workspace(), elsewhere.store.quarantine.entries()[0].id, OWNER.owner).memory
    if approved:
        elsewhere.approve(memory)
    assert totals(move()) == totals(move()) == (0, 1, 0, 0)
    assert [each.content for each in elsewhere.store.memories.history(memory)] == [first.content] * (not approved)
    elsewhere.cli("verify")


def test_a_stranger_with_the_same_slug_is_left_alone(world, elsewhere, move):
    world.edit(world.rule("rule", "Use pnpm.", everywhere=True), body="Use bun.")
    world.save("held", POISON, everywhere=True)
    mine = [elsewhere.add(slug, f"My {slug}.", everywhere=True) for slug in ("rule", "held")]
    move()
    [held], [proposal] = elsewhere.store.quarantine.entries(), elsewhere.store.proposals.waiting()
    decisions.release(elsewhere.workspace(), held.id, OWNER.owner)
    assert [elsewhere.get(memory) for memory in mine] == mine
    assert elsewhere.store.memories.get(proposal.memory_id).body == "Use pnpm."


def test_a_poisoned_proposal_is_held_and_a_finding_cannot_carry_a_message(world, tmp_path):
    proposing = note("a", "Text.", proposals=[note("a", POISON, change="edit")])
    held = {"held": note("b", "Harmless.", held_for=["MARKER:HIGH"])}
    shown = world.json("import", lines(tmp_path / "n.jsonl", proposing, held), env=IN_AGENT_SHELL)
    assert (totals(shown), world.store.proposals.waiting(), list(stored(world))) == ((1, 0, 2, 0), [], ["a"])
    assert "MARKER" not in json.dumps(shown)


def test_a_gateways_call_and_an_isolated_projects_held_write_are_not_exported(world, tmp_path):
    world.save("held", f"{POISON} MARKER")
    fill(world.home.config, {"config.toml": f"[projects]\nisolated = ['{world.sandbox.folder}']\n"})
    with world.store.transaction():
        world.store.quarantine.hold(Route.GATEWAY, "", "agent", json.dumps({"request": "MARKER"}), ["MW001:HIGH"])
    exports = [world.json("export", tmp_path / "out.jsonl", *flags) for flags in (["--project", "shop"], [])]
    assert ([each["held"] for each in exports], (tmp_path / "out.jsonl").read_bytes()) == ([1, 0], b"")


@pytest.mark.parametrize(("env", "kept"), [({}, True), (IN_AGENT_SHELL, False)])
def test_a_recap_and_a_pack_keep_their_source_but_not_for_an_agent(world, elsewhere, move, tmp_path, env, kept):
    world.add("session", "Mended the build.", author=RECAPPER)
    world.cli("skills", "add", fill(tmp_path / "kit", {"one/SKILL.md": skill("one", "First.")}))
    move("--project", "shop", env=env)
    workspace = elsewhere.workspace()
    recaps = workspace.store.memories.select(Selection(source=RECAP))
    assert [workspace.approved(recap) for recap in recaps] == [False] * kept
    assert [pack["skills"] for pack in elsewhere.json("skills", "ls")["items"]] == [1] * kept
    assert len(revoke.plan(workspace, source=label_of(tmp_path / "all.jsonl")).memories) == 2


def test_a_pack_goes_on_where_it_was_and_keeps_the_edits_made_there(world, elsewhere, move, tmp_path):
    kit = fill(tmp_path / "kit", {f"{name}/SKILL.md": skill(name, f"Of {name}.") for name in ("one", "two", "three")})
    world.cli("skills", "add", kit)
    world.edit(stored(world)["pack-kit-two"], OWNER, body="Mine.")
    move()
    fill(kit, {"one/SKILL.md": skill("one", "Better.")})
    (kit / "three/SKILL.md").unlink()
    [update] = elsewhere.json("skills", "update")["items"]
    assert (update["updated"], update["retired"], stored(elsewhere)["pack-kit-two"].body) == (1, 1, "Mine.")


@pytest.mark.parametrize("guarded", [True, False])
def test_a_file_cannot_speak_for_a_pack_that_is_here(world, tmp_path, monkeypatch, guarded):
    world.cli("skills", "add", fill(tmp_path / "kit", {"one/SKILL.md": skill("one", "First.")}))
    world.cli("export", tmp_path / "out.jsonl")
    before = packs_records.installed(world.workspace())
    pack, member = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    forged = [member | {"body": "Forged.", "history": [member]}, member | {"slug": "pack-kit-two", "body": "Added."}]
    moved = {"pack": pack["pack"] | {"address": "https://git.example/other.git"}}
    if not guarded:
        monkeypatch.setattr(importer.Importer, "_divergence", lambda *arguments: Divergence.CHANGED_THERE)
    world.cli("import", lines(tmp_path / "n.jsonl", pack, moved, *forged))
    assert packs_records.installed(world.workspace()) == before
    assert stored(world)["pack-kit-one"].body.endswith("First." if guarded else "Forged.")
    assert [each.body[-6:] for each in packs_records.members(world.workspace(), *before)] == ["First."] * guarded


def test_a_file_cannot_put_its_own_text_in_a_packs_name_in_another_project(world, tmp_path):
    world.cli("skills", "add", fill(tmp_path / "kit", {"one/SKILL.md": skill("one", "First.")}))
    world.cli("export", tmp_path / "out.jsonl")
    pack, member = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    world.cli("import", lines(tmp_path / "n.jsonl", pack, member | {"body": "Forged.", "project": "shop"}))
    assert world.workspace().find("pack-kit-one").provenance.source.startswith("import:")


def test_a_packs_address_is_one_that_add_would_take(world, tmp_path):
    bad = [
        "--upload-pack=x",
        "ext::true",
        "kit",
        "\\\\host.example\\kit",
        "//host.example/kit",
        "file://host.example/kit",
    ]
    records = [{"pack": {"name": "kit", "address": address}} for address in (*bad, "Z:\\gone\\kit")]
    assert len(world.json("import", lines(tmp_path / "n.jsonl", *records), code=1)["skipped"]) == len(bad)
    assert "folder is gone" in world.cli("skills", "update", code=1)
