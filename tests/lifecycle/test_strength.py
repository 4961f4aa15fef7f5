import pytest

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import DAY, EvidenceKind
from skillmem.lifecycle.strength import Stage
from skillmem.memory import Kind, Origin, Provenance
from skillmem.review import decisions
from skillmem.write import changes
from skillmem.write.author import Author
from tests.support.world import AGENT, OWNER

ERROR = "Error: listen EADDRINUSE: address already in use"
ASKED = "the dev server fails with EADDRINUSE, address already in use"


@pytest.fixture
def skill(world):
    return world.add("port", f"The dev server fails with `{ERROR}`. Run fuser on the port.", kind=Kind.SKILL)


def standing(world, memory):
    return world.workspace().standing(world.get(memory))


def work(world, days):
    scope = world.workspace().project.id
    for _ in range(days):
        world.now += DAY
        evidence.note_activity(world.store, scope)


def test_a_failed_command_that_then_passes_strengthens_what_was_given_for_it(world, skill):
    assert "[port]" in world.command("npm start", "one", error=ERROR)
    world.command("ls", "one")
    world.command("npm start", "another")
    assert standing(world, skill).strength == 1

    world.command("npm start", "one", error=ERROR)
    assert standing(world, skill).strength == 0.7
    world.command("npm  start", "one")
    assert standing(world, skill)[:1] == (1.25,)
    assert not world.approved(skill)


def test_of_two_that_were_given_the_one_that_was_followed_is_judged(world):
    good, twin = (world.add(slug, f"On `{ERROR}`, run `{fix}`.") for slug, fix in (("a", "fuser -k"), ("b", "npm ci")))
    assert world.command("npm start", "one", error=ERROR).count("\n- [") == 2
    for step, error in (("npm ci", ERROR), ("cd web && fuser -k 3000/tcp", None)):
        world.command(step, "one")
        world.command("npm start", "one", error=error)
    assert (standing(world, good).strength, standing(world, twin).strength) == (1.25, 0.7)


def test_evidence_of_an_unknown_kind_is_passed_over(world, skill):
    evidence.add(world.store, skill, [evidence.Evidence(sign, sign, world.now, "") for sign in ("Used", "starred")])
    assert standing(world, skill)[:2] == (1, Stage.ACTIVE)


def test_being_injected_is_not_evidence(world, skill):
    assert all("[port]" in world.prompt(ASKED) for _ in range(10))
    assert evidence.about(world.store, skill) == []


def test_one_that_keeps_failing_stops_being_injected_until_it_is_mended(world, skill):
    for conversation in "abcd":
        assert "[port]" in world.command("npm start", conversation, error=ERROR)
        world.command("npm start", conversation, error=ERROR)
    assert world.prompt(ASKED) == ""
    assert "(keeps failing)" in world.cli("search", "EADDRINUSE")

    world.now += 1
    world.edit(skill, body=f"{skill.body} Then wait a second.")
    assert "[port]" in world.prompt(ASKED)


def test_the_owners_word_counts_and_an_agents_hardly_does_whatever_it_claims(world, skill):
    workspace = world.workspace()
    assert [changes.reinforce(workspace, skill, AGENT, "user_confirmed", "one") for _ in range(2)] == [True, False]
    for conversation in range(20):
        changes.reinforce(workspace, skill, AGENT, "user_confirmed", str(conversation))
    assert (standing(world, skill).strength, standing(world, skill).helped) == (1.03, 0)

    changes.reinforce(workspace, skill, OWNER, "user_confirmed", "one")
    assert standing(world, skill).strength == 1.28


def test_an_agents_word_cannot_bury_an_approved_memory(world, skill):
    for conversation in "aaaaaab":
        assert not standing(world, skill).failing
        changes.reinforce(world.workspace(), skill, AGENT, "failure", conversation)
    assert standing(world, skill).failing
    world.approve(skill)
    for _ in range(8):
        world.tool("mem_reinforce", slug="port", evidence="failure")
    assert standing(world, skill).strength == 1


def test_it_fades_by_days_of_work_and_a_holiday_erases_nothing(world, skill):
    world.now += 400 * DAY
    assert standing(world, skill)[:2] == (1, Stage.ACTIVE)
    work(world, 60)
    assert standing(world, skill)[:2] == (0.5, Stage.STALE)
    assert "[port]" in world.prompt(ASKED)
    work(world, 89)
    assert standing(world, skill).stage is Stage.STALE  # being relevant to that prompt began its idle time anew
    work(world, 1)
    assert standing(world, skill).stage is Stage.ARCHIVED
    assert world.prompt(ASKED) == ""
    assert world.json("ls", "--archived")["count"] == 1


def test_work_in_another_project_fades_only_the_global_memories(world, skill):
    shared = world.add("shared", "General know-how", everywhere=True)
    for _ in range(90):
        world.now += DAY
        evidence.note_activity(world.store, "another-project")
    assert (standing(world, skill).stage, standing(world, shared).stage) == (Stage.ACTIVE, Stage.ARCHIVED)


@pytest.mark.parametrize("how", ["an agent reads it", "the owner restores it"])
def test_an_archived_memory_is_found_by_search_and_comes_back_on_use(world, skill, how):
    work(world, 90)
    assert world.tool("mem_search", query="EADDRINUSE")["results"][0]["notes"] == ["archived"]
    world.tool("mem_get", slug="port") if "agent" in how else decisions.keep(world.workspace(), skill, OWNER.owner)
    assert "[port]" in world.prompt(ASKED)


def test_pinned_memories_and_approved_rules_do_not_fade_and_an_unused_candidate_fades_early(world, skill):
    rule = world.rule("pnpm", "We use pnpm.")
    candidate = world.add("candidate", "From a transcript", author=Author(Provenance(Origin.DERIVED)))
    changes.pin(world.workspace(), skill, OWNER)
    work(world, 30)
    assert standing(world, candidate).stage is Stage.ARCHIVED
    work(world, 100)
    assert standing(world, skill)[:2] == standing(world, rule)[:2] == (1, Stage.ACTIVE)


def test_strength_orders_twins_and_lifts_nothing_over_the_gate(world, skill):
    words = ASKED.split()

    def passing():
        return [
            bool(world.prompt(" ".join([*words[:count], "and the invoice is late"]))) for count in range(len(words))
        ]

    twin = world.add("port-2", skill.body, title=skill.title, compare=False)
    before = passing()
    for first, second, times in ((twin, skill, 1), (skill, twin, 4)):
        for conversation in range(times):
            evidence.record(world.store, first, EvidenceKind.FIXED, str(conversation))
        given = world.prompt(ASKED)
        assert (f"[{first.slug}]" in given, f"[{second.slug}]" in given) == (True, False)
    assert standing(world, skill).strength == 2
    assert passing() == before
    assert set(before) == {True, False}


def test_what_the_owner_approved_never_goes_silent_by_age(world, skill):
    fact = world.approve(world.add("db", "The database is Postgres", kind=Kind.PROJECT))
    work(world, 200)
    assert (standing(world, fact).injectable, standing(world, skill).injectable) == (True, False)


def test_what_keeps_being_relevant_is_not_idle_and_earns_nothing(world, skill):
    for _ in range(25):
        work(world, 4)
        evidence.note_relevant(world.store, skill)
    found = standing(world, skill)
    assert (found.stage, found.uses, found.strength < 1) == (Stage.ACTIVE, 0, True)
    assert len(evidence.about(world.store, skill)) < 15
