from skillmem import diagnostics
from skillmem.cli.demo import DemoSandbox


def test_the_demo_can_tell_what_its_hooks_recorded(sandbox, tmp_path):
    stage = DemoSandbox(tmp_path / "stage", sandbox.home, sandbox.env)
    assert stage.faults() == []
    diagnostics.failed(stage.home, "hook", "A hook ran out of time.")
    assert stage.faults() == ["A hook ran out of time."]
