import re
import sys
from pathlib import Path

import pytest

from skillmem import testing
from tests.support import agent_samples


class TestEveryIntegration(testing.TestContract):
    @pytest.fixture
    def payloads(self, agent):
        return list(agent_samples.payloads(agent.NAME).values())


def guide_files():
    page = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text("utf-8")
    return dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.S))


@pytest.mark.slow
def test_the_agent_in_the_guide_is_found_wired_and_passes_the_contract(sandbox):
    site = sandbox.root / "site"
    files = {
        **guide_files(),
        "skillmem_acme-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: skillmem-acme\nVersion: 1\n",
        "skillmem_acme-1.dist-info/entry_points.txt": "[skillmem.agents]\nacme = skillmem_acme\n",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text, "utf-8")
    env, suite = (
        {"PYTHONPATH": str(site)},
        [sys.executable, "-m", "pytest", "--pyargs", "skillmem.testing", "-k", "acme"],
    )

    assert "15 passed" in sandbox.program(*suite, "-p", "no:cacheprovider", env=env, code=0).stdout
    sandbox.run("init", "--acme", env=env)
    assert "hook acme" in (sandbox.user / ".acme/settings.json").read_text()

    with (site / "skillmem_acme/__init__.py").open("a") as package:
        package.write(
            "\ndef parse(payload, env):\n    return dialect.parse(payload, ACTIONS) if payload['cwd'] else None\n"
        )
    assert "KeyError" in sandbox.program(*suite, "-p", "no:cacheprovider", env=env, code=1).stdout
