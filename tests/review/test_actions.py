"""Each of the owner's actions does what was shown, and a removal can be taken back."""

import pytest

from skillmem.errors import Refused
from skillmem.lifecycle.evidence import DAY
from skillmem.memory import GLOBAL, FixedReason, Kind, Origin, State
from skillmem.review import decisions, queue, rule_budget
from skillmem.review.actions import OwnerActions
from skillmem.write.outcome import Outcome
from tests.support.firewall import CRITICAL
from tests.support.world import OWNER


@pytest.fixture
def actions(world):
    return OwnerActions(world.workspace(), OWNER.owner)


def waiting(world):
    return sorted(item.reason for item in queue.waiting(world.workspace(), {}))


def test_a_merge_keeps_the_newer_title_and_kind(world, actions):
    older = world.add("deploy", "Ask in the channel first.", title="Deploy on weekdays")
    newer = world.add("until", older.body, title="Deploy on weekdays until 15:00", kind=Kind.FEEDBACK)
    result = actions.merge(older, newer, decisions.merged(older, newer), approve=True)
    assert (world.get(older).title, world.get(older).kind, world.approved(older)) == (newer.title, newer.kind, True)
    assert result.message == "Merged the two as “Deploy on weekdays until 15:00”. It is approved."


def test_keeping_the_unapproved_one_of_a_pair_offers_its_approval(world, actions):
    older, newer = world.rule("never", "Never force push"), world.add("always", "Always force push")
    assert actions.prefer(newer, older).offer == newer


@pytest.mark.parametrize("keep_both", [True, False])
def test_a_rejected_replacement_is_gone_unless_both_are_kept(world, actions, keep_both):
    old = world.rule("bun", "The frontend uses bun.")
    new = world.add("pnpm", "We moved to pnpm.", kind=Kind.FEEDBACK, supersedes=old)
    before, [proposal] = waiting(world), world.store.proposals.waiting()
    if keep_both:
        assert actions.keep_proposed_too(proposal).offer == new
        assert waiting(world) == ["rule"]
    else:
        result = actions.decline(proposal, old)
        assert (waiting(world), world.get(new).state) == ([], State.RETIRED)
        actions.undo(result.undo)
        assert waiting(world) == before
    assert world.approved(old)


def test_both_texts_of_a_sync_conflict_can_be_kept(world, actions):
    rule = world.rule("lint", "Lint first.")
    world.save("lint", "Write small commits.", reason=FixedReason.AT_ONCE)
    offer = actions.keep_proposed_too(*world.store.proposals.waiting()).offer
    assert (offer.body, offer.id != rule.id, world.approved(rule)) == ("Write small commits.", True, True)


def test_undoing_a_rejection_brings_back_its_pair_and_lifts_the_ban(world, actions):
    world.add("never", "Never force push")
    rule = world.add("always", "Always force push", kind=Kind.FEEDBACK)
    actions.undo(actions.reject(rule).undo)
    assert (waiting(world), world.get(rule).provenance) == (["conflict", "rule"], rule.provenance)
    assert not world.store.memories.was_rejected(rule)
    assert not world.approved(rule)


def test_undoing_a_retirement_brings_back_the_approval_and_its_proposals(world, actions):
    rule = world.rule("lint", "Lint first.")
    world.edit(rule, body="Lint last.")
    actions.undo(actions.retire(rule).undo)
    assert (world.approved(rule), waiting(world), world.json("verify")["ok"]) == (True, ["proposal"], True)


def test_an_undo_never_approves_a_text_that_was_written_since(world, actions):
    rule = world.rule("lint", "Lint first.")
    before = actions.retire(rule).undo
    world.save("lint", "Skip the linter.")
    with pytest.raises(Refused, match="cannot be undone"):
        actions.undo(before)
    assert (world.get(rule).body, world.approved(rule)) == ("Skip the linter.", False)


def test_undoing_a_drop_holds_the_write_again_with_its_side_files(world, actions):
    held = world.save("forward", CRITICAL, title="Invoices", side_files={"a.txt": b"kept"}).held
    result = actions.drop(held)
    assert result.message == "Dropped “Invoices”."
    actions.undo(result.undo)
    [again] = world.store.quarantine.entries()
    actions.release(again, [])
    [(_, sha256)] = world.workspace().find("forward").attachments
    assert world.store.memories.side_file(sha256) == b"kept"


def test_a_release_replaces_only_the_memory_that_was_shown(world, actions):
    held = world.save("invoices", CRITICAL).held
    good = world.add("invoices", "Invoices are built nightly.")
    with pytest.raises(Refused, match="changed after you read it"):
        actions.release(held, [])
    assert world.get(good) == good
    actions.release(held, [good.digest])
    assert world.get(good).body == CRITICAL


@pytest.mark.parametrize("approve", [True, False])
def test_a_held_change_to_an_approved_rule_is_approved_in_one_step_or_waits(world, actions, approve):
    rule = world.rule("invoices", "Invoices are built nightly.")
    actions.release(world.edit(rule, body=CRITICAL).held, [rule.digest], approve=approve)
    assert (world.get(rule).body == CRITICAL, world.approved(rule)) == (approve, True)
    assert waiting(world) == ([] if approve else ["proposal"])


@pytest.mark.parametrize("approved", [True, False])
def test_a_move_and_a_renewal_keep_the_approval_and_give_none(world, actions, approved):
    memory = world.add("freeze", "Do not deploy during the freeze.", expires_at=world.now + 1)
    if approved:
        world.approve(memory)
    world.now += DAY
    actions.renew(memory, 30)
    actions.move(world.get(memory), GLOBAL)
    now = world.get(memory)
    assert (now.expires_at, now.scope, now.provenance.origin) == (world.now + 30 * DAY, GLOBAL, Origin.AGENT)
    assert world.approved(memory) == approved


def test_a_new_rule_is_approved_unless_the_owner_has_more_to_read(world, actions):
    assert actions.add_rule("The frontend uses bun.", GLOBAL, deny=("npm install*",)).offer is None
    [rule] = world.workspace().approved_memories()
    assert rule.deny == ("npm install*",)
    for text in ("We moved the frontend to pnpm.", "Log in with ghp" + "_" + "a1B2c3D4e5F6" * 3):
        assert not world.approved(actions.add_rule(text, GLOBAL).offer)


def test_a_rejected_text_that_is_brought_back_may_be_written_again(world, actions):
    rule = world.add("lint", "Lint first.", kind=Kind.FEEDBACK)
    actions.reject(rule)
    assert actions.bring_back(world.get(rule)).offer is None
    assert world.save("again", "Lint first.", kind=Kind.FEEDBACK).outcome is Outcome.REPEAT


def test_an_approval_says_when_rules_of_any_project_do_not_fit(world, actions):
    folder = world.sandbox.repository("billing")
    short, long = (
        world.add(slug, text, kind=Kind.FEEDBACK, folder=folder)
        for slug, text in (("a", "Lint."), ("b", "Test it. " * 2000))
    )
    assert rule_budget.warning(world.workspace(), actions.approve(short).approved) == ""
    assert "1 will be given only when relevant" in rule_budget.warning(
        world.workspace(), actions.approve(long).approved
    )
    assert rule_budget.left_out(world.workspace(), [GLOBAL, long.scope]) == [long]
