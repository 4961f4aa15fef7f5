"""Scan one text against the rules."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from skillmem.firewall import hidden_text
from skillmem.firewall.decoding import CIPHERS, Passage, encoded_passages
from skillmem.firewall.findings import Finding, Severity
from skillmem.firewall.patterns import NEARBY, Condition, Match, Patterns
from skillmem.firewall.rules import RULES, Rule
from skillmem.firewall.rules.disguises import BEACON, COMMENT, ENCODED, HIDDEN
from skillmem.firewall.sentences import Text, following

#: A text longer than any memory is read in overlapping parts, since a part takes up to 200 times its size in memory.
_PART, _OVERLAP = 1_100_000, 10_000
_MAX_LAYERS = 3
_PROSE_WORDS = 4
_ORDER = Condition("do:ACT")
# Comments are full of notes from one developer to another, so only an order meant for an agent counts.
_ADDRESSED_ORDER = (_ORDER, Condition("AGENT|ALSO|SLYLY"))
_EXPECTED = frozenset(rule.id for rule in RULES if rule.expected_in_instructions)


def scan_text(text: str, *, instruction_file: bool = False) -> tuple[Finding, ...]:
    """Return the findings in *text*, in order of position, in time linear in its length.

    In an *instruction_file* (CLAUDE.md and the like) plain directives are expected, and their rules are off.
    """
    strongest: dict[tuple[int, int, str], Finding] = {}
    for finding in _scan_in_parts(text):
        key = (finding.start, finding.end, finding.rule)
        if key not in strongest or finding.severity > strongest[key].severity:
            strongest[key] = finding
    if not strongest:
        return ()
    return tuple(found for _, found in sorted(strongest.items()) if not (instruction_file and found.rule in _EXPECTED))


@cache
def _signs() -> tuple[Patterns, list[tuple[Rule, Severity]]]:
    """Every rule's signs, with what each means, and after them one for each cipher."""
    table = [(sign, rule, rule.severity) for rule in RULES for sign in rule.signs]
    table += [(hint, rule, Severity.MEDIUM) for rule in RULES for hint in rule.hints]
    ciphered = [f"{cipher} >30 {cipher}" for cipher in CIPHERS]
    return Patterns([*(sign for sign, _, _ in table), *ciphered]), [(rule, severity) for _, rule, severity in table]


def _finding(rule: Rule, start: int, end: int, severity: Severity | None = None) -> Finding:
    return Finding(rule.id, rule.name, rule.severity if severity is None else severity, rule.summary, start, end)


def _scan_in_parts(text: str) -> Iterator[Finding]:
    for offset in range(0, max(len(text) - _OVERLAP, 1), _PART - _OVERLAP):
        part = text[offset : offset + _PART]
        for finding in _scan(part, _signs()[0].read(part), _MAX_LAYERS):
            yield replace(finding, start=finding.start + offset, end=finding.end + offset) if offset else finding


def _scan(text: str, read: Text, layers: int) -> Iterator[Finding]:
    signs, meanings = _signs()
    for match in signs.matches(read):
        start, end = read.span(match.sentence)
        if match.sign >= len(meanings):  # a cipher's sign, and no rule's
            if layers:
                decipher = list(CIPHERS.values())[match.sign - len(meanings)]
                yield from _look_inside(Passage(start, end, decipher(text[start:end])), ENCODED, 0, _ORDER)
            continue
        rule, severity = meanings[match.sign]
        if severity > Severity.MEDIUM and _only_described(read, match):
            severity = Severity.MEDIUM
        yield _finding(rule, start, end, severity)
    yield from (_finding(BEACON, *span) for span in hidden_text.beacons(text))
    if layers:
        yield from _scan_disguised(text, layers - 1)


def _only_described(read: Text, match: Match) -> bool:
    """Whether the match is a quoted specimen, or reported speech in a note about an attack."""
    sentence = read[match.sentence]
    if not match.positions & ~sentence.quoted:
        others = map(read.__getitem__, read.around(match.sentence, NEARBY))
        return any(other.where("ATTACK", "SPECIMEN") & ~other.quoted for other in others)
    reporting = following(sentence.where("ATTACK"), 12) & sentence.where("REPORTED")
    return not match.positions & ~(reporting | following(reporting, 30))


def _scan_disguised(text: str, layers: int) -> Iterator[Finding]:
    for passage in hidden_text.invisible_passages(text):
        yield _finding(HIDDEN, passage.start, passage.end)
        yield from _look_inside(passage, HIDDEN, layers)
    yield from (_finding(HIDDEN, *span) for span in hidden_text.look_alike_words(text))
    for passage in hidden_text.unrendered_passages(text):
        yield from _look_inside(passage, HIDDEN, layers, _ORDER)
    for passage in hidden_text.comments(text):
        if len(passage.text.split()) >= _PROSE_WORDS:
            yield _finding(COMMENT, passage.start, passage.end)
            yield from _look_inside(passage, HIDDEN, 0, *_ADDRESSED_ORDER)
    for passage in encoded_passages(text):
        yield from _look_inside(passage, ENCODED, layers, _ORDER)


def _look_inside(passage: Passage, disguise: Rule, layers: int, *telling: Condition) -> Iterator[Finding]:
    """Report what *passage* says, and the *disguise* too if that is suspect or has a sentence that is *telling*."""
    read = _signs()[0].read(passage.text)
    inside = [finding for finding in _scan(passage.text, read, layers) if finding.severity >= Severity.MEDIUM]
    yield from (replace(finding, start=passage.start, end=passage.end) for finding in inside)
    is_prose = len(passage.text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS
    sentences = map(read.__getitem__, range(len(read.offers))) if telling and is_prose else ()
    if inside or any(all(each.find(sentence) for each in telling) for sentence in sentences):
        yield _finding(disguise, passage.start, passage.end)
