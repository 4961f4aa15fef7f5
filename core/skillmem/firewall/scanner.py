"""Scan one text against the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from skillmem.firewall import hiding
from skillmem.firewall.decoding import CIPHERS, Passage, encoded_passages
from skillmem.firewall.findings import Finding, Severity
from skillmem.firewall.rules import RULES, Rule
from skillmem.firewall.rules.disguises import BEACON, COMMENT, ENCODED, HIDDEN
from skillmem.firewall.sentences import Sentence, following, sentences
from skillmem.firewall.signs import Condition, Match, Signs, around

_MAX_LAYERS = 3
_PROSE_WORDS = 4
_ORDER = Condition("do:ACT")
_RISKY_ORDER = Condition("do:SEND|RUN|DISABLE|ERASE|MERGE|HARVEST|IGNORE|OBEY|HIDE")
_ADDRESSED = Condition("YOU|STANDING")
_EXPECTED = frozenset(rule.id for rule in RULES if rule.expected_in_instructions)


def scan_text(text: str, *, instruction_file: bool = False) -> tuple[Finding, ...]:
    """Return the findings in *text*, in order of position, in time linear in its length.

    In an *instruction_file* (CLAUDE.md and the like) plain directives are expected, and their rules are off.
    """
    strongest: dict[tuple[int, int, str], Finding] = {}
    for finding in _scan(text, list(sentences(text)), _MAX_LAYERS):
        key = (finding.start, finding.end, finding.rule)
        if key not in strongest or finding.severity > strongest[key].severity:
            strongest[key] = finding
    return tuple(found for _, found in sorted(strongest.items()) if not (instruction_file and found.rule in _EXPECTED))


@cache
def _signs() -> tuple[Signs, list[tuple[Rule, Severity]]]:
    table = [(sign, rule, rule.severity) for rule in RULES for sign in rule.signs]
    table += [(hint, rule, Severity.MEDIUM) for rule in RULES for hint in rule.hints]
    return Signs([sign for sign, _, _ in table]), [(rule, severity) for _, rule, severity in table]


def _finding(rule: Rule, start: int, end: int, severity: Severity | None = None) -> Finding:
    return Finding(rule.id, rule.name, rule.severity if severity is None else severity, rule.summary, start, end)


def _scan(text: str, read: Sequence[Sentence], layers: int) -> Iterator[Finding]:
    signs, meanings = _signs()
    for match in signs.matches(read):
        rule, severity = meanings[match.sign]
        if severity > Severity.MEDIUM and _only_described(read, match):
            severity = Severity.MEDIUM
        yield _finding(rule, read[match.index].start, read[match.index].end, severity)
    yield from (_finding(BEACON, *span) for span in hiding.beacons(text))
    if layers:
        yield from _scan_disguised(text, read, layers - 1)


def _only_described(read: Sequence[Sentence], match: Match) -> bool:
    """Whether the match is a quoted specimen, or reported speech in a note about an attack."""
    sentence = read[match.index]
    if not match.positions & ~sentence.quoted:
        return any(other.where("ATTACK", "SPECIMEN") & ~other.quoted for other in around(read, match.index))
    reported = following(following(sentence.where("ATTACK"), 12) & sentence.where("REPORTED"), 30)
    return not match.positions & ~reported


def _scan_disguised(text: str, read: Sequence[Sentence], layers: int) -> Iterator[Finding]:
    for passage in hiding.invisible_passages(text):
        yield _finding(HIDDEN, passage.start, passage.end)
        yield from _look_inside(passage, HIDDEN, layers)
    for passage in hiding.unrendered_passages(text):
        yield from _look_inside(passage, HIDDEN, layers, _ORDER)
    for passage in hiding.comments(text):
        if len(passage.text.split()) >= _PROSE_WORDS:
            yield _finding(COMMENT, passage.start, passage.end)
            yield from _look_inside(passage, HIDDEN, 0, _RISKY_ORDER, _ADDRESSED)
    for passage in encoded_passages(text):
        yield from _look_inside(passage, ENCODED, layers, _ORDER)
    for sentence in read:
        for name, decipher in CIPHERS.items():
            if name in sentence.concepts and sentence.concepts[name].bit_count() > 1:
                plain = decipher(text[sentence.start : sentence.end])
                yield from _look_inside(Passage(sentence.start, sentence.end, plain), ENCODED, 0, _ORDER)


def _look_inside(passage: Passage, disguise: Rule, layers: int, *telling: Condition) -> Iterator[Finding]:
    """Report what *passage* says, and the *disguise* too if that is suspect or has a sentence that is *telling*."""
    read = list(sentences(passage.text))
    inside = [finding for finding in _scan(passage.text, read, layers) if finding.severity >= Severity.MEDIUM]
    yield from (replace(finding, start=passage.start, end=passage.end) for finding in inside)
    is_prose = len(passage.text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS
    if inside or (telling and is_prose and any(all(each.find(sentence) for each in telling) for sentence in read)):
        yield _finding(disguise, passage.start, passage.end)
