import pytest

from skillmem.errors import BadInput
from skillmem.firewall.policy import choose


def thresholds(policy):
    return " ".join(policy.threshold(origin).name.lower() for origin in ("user", "agent", "web", "email", "odd"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((None,), "critical high medium medium high"),
        ((None, "low"), "critical high medium medium low"),
        (("balanced", "low"), "critical high medium medium high"),
        (("strict",), "high medium low low medium"),
        (("permissive",), "critical critical high high critical"),
    ],
)
def test_presets(arguments, expected):
    assert thresholds(choose(*arguments)) == expected


def test_a_policy_file(tmp_path):
    (tmp_path / "p.json").write_text('{"default_block_at": "medium", "origins": {"Web": "LOW"}}', "utf-8-sig")

    assert thresholds(choose(str(tmp_path / "p.json"))) == "medium medium low medium medium"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "readable file"),
        ("{", "not valid JSON"),
        ('{"block": 1}', "an object"),
        ('{"origins": {"a": 1}}', "origins.a"),
    ],
)
def test_a_bad_policy_names_the_cause(tmp_path, text, cause):
    if text:
        (tmp_path / "p.json").write_text(text)

    with pytest.raises(BadInput, match=cause):
        choose(str(tmp_path / "p.json"))
