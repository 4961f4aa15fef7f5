"""The recorded payloads and transcripts of each client."""

import json
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "integrations" / "samples"


def payloads(agent):
    """By name. An integration that is not ours has none."""
    file = SAMPLES / agent / "hooks.json"
    return json.loads(file.read_text("utf-8")) if file.exists() else {}
