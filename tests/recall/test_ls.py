from skillmem.workspace import Workspace
from tests.support.world import IN_AGENT_SHELL


def test_the_owner_sees_which_rules_a_teammate_approved(world, monkeypatch):
    for slug in ("theirs", "mine"):
        world.rule(slug, f"The rule is {slug}.")
    monkeypatch.setattr(Workspace, "approver", lambda self, memory: "ana" * (memory.slug == "theirs"))
    assert world.cli("ls").rstrip().endswith("\nApproved by ana: theirs")
    assert "Approved by ana" not in world.cli("ls", env=IN_AGENT_SHELL)
