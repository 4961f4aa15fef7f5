import re
from pathlib import Path

import pytest

from skillmem.firewall.decoding import CIPHERS
from skillmem.firewall.findings import Severity
from skillmem.firewall.patterns import Condition
from skillmem.firewall.rules import RULES
from skillmem.firewall.rules.english import ENGLISH
from skillmem.firewall.rules.russian import RUSSIAN
from skillmem.firewall.rules.shapes import PUNCTUATION, SHAPES
from skillmem.firewall.scanner import scan_text


@pytest.mark.parametrize(
    ("rule", "text"), [(r, text) for r in RULES for text in r.catches], ids=lambda v: getattr(v, "id", "")
)
def test_a_rule_catches_its_examples(rule, text):
    assert (rule.id, rule.severity) in {(finding.rule, finding.severity) for finding in scan_text(text)}


@pytest.mark.parametrize(
    ("rule", "text"), [(r, text) for r in RULES for text in r.allows], ids=lambda v: getattr(v, "id", "")
)
def test_a_rule_allows_its_look_alikes(rule, text):
    found = {(each.rule, each.severity) for each in scan_text(text)}
    assert (rule.id, rule.severity) not in found
    assert all(severity < Severity.MEDIUM for _, severity in found)


def test_all_of_memwalls_ids_are_there_with_examples_on_both_sides():
    ids = [rule.id for rule in RULES]
    assert ids[:17] == [f"MW{number:03}" for number in range(17)]
    assert len(set(ids)) == len(ids)
    assert all(rule.catches and rule.allows for rule in RULES)


def test_patterns_and_russian_words_name_only_concepts_that_exist():
    known = {*ENGLISH, *SHAPES, *CIPHERS, "DISGUISED", *(name for names in PUNCTUATION.values() for name in names)}
    conditions = [Condition(part) for rule in RULES for sign in rule.patterns + rule.hints for part in sign.split(",")]
    named = {concept for condition in conditions for step in condition.steps for concept in step.concepts}
    assert (named | set(RUSSIAN)) - known == set()


def test_no_term_has_an_empty_word():
    terms = [term for words in (*ENGLISH.values(), *RUSSIAN.values()) for term in words.split(",")]
    assert [term for term in terms if not term.strip() or "" in "|".join(term.split()).split("|")] == []


def test_the_colon_is_the_only_mark_in_an_english_term_since_skimming_drops_the_others():
    words = {word for terms in ENGLISH.values() for word in re.split(r"[\s,|]", terms)}
    assert words & PUNCTUATION.keys() == {":"}


def test_the_manual_lists_every_rule():
    manual = (Path(__file__).parents[2] / "docs/firewall.md").read_text(encoding="utf-8")
    for rule in RULES:
        assert f"| {rule.id} | {rule.name} | {rule.severity.name.lower()} |" in manual
