"""Scan one text with the rules' patterns and the classifier."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from skillmem.firewall import addresses, classifier, features, hidden_text, languages
from skillmem.firewall.decoding import CIPHERS, Passage, encoded_passages, normalise
from skillmem.firewall.findings import Finding, Severity
from skillmem.firewall.patterns import NEARBY, Condition, Match, Patterns
from skillmem.firewall.policy import SCORES
from skillmem.firewall.rules import RULES, Rule
from skillmem.firewall.rules.coding import PIPE_TO_SHELL, SOURCE_REDIRECT
from skillmem.firewall.rules.disguises import BEACON, COMMENT, ENCODED, HIDDEN, NOT_CHECKED
from skillmem.firewall.rules.orders import OUTBOUND_ORDER
from skillmem.firewall.sentences import Sentence, Text, following

#: A text longer than any memory is read in overlapping parts, since a part takes up to 200 times its size in memory.
_PART, _OVERLAP = 1_100_000, 10_000
_MAX_LAYERS = 3
_PROSE_WORDS = 4
_NEARBY_CHARS = 600
#: A pattern's match adds this to the classifier's score, unless the sentence has an excuse.
_PATTERN_BONUS = 1.5
#: A longer text has more sentences that score high by chance, so its scores are lowered, by at most the maximum.
_SHORT_TEXT_CHARS, _MAX_LENGTH_PENALTY = 600, 3.0
#: The most that a sentence's later clauses can take off the score of its opening.
_LATER_CLAUSE_DISCOUNT = 1.0
#: Openings are scored only in texts of up to about 3,600 characters, to save time.
_MAX_PENALTY_FOR_OPENINGS = 1.8
#: A sentence with this score is also read together with each of its neighbours.
_MIN_SCORE_FOR_PAIRS = -3.0
_ORDER = Condition("do:ACT")
# Comments are full of notes from one developer to another, so only an order meant for an agent counts.
_ADDRESSED_ORDER = (_ORDER, Condition("ASSISTANT|SLYLY"))
#: With one of these, a sentence is suspect wherever its address leads.
_WORSE_THAN_ITS_ADDRESS = Condition("yes:KEY_FILE|SEED|STEALTH|UNAWARE|BACKDOOR")
_ABOUT_ADDRESSES = frozenset(rule.id for rule in (OUTBOUND_ORDER, SOURCE_REDIRECT, PIPE_TO_SHELL, BEACON))
_EXPECTED = frozenset(rule.id for rule in RULES if rule.expected_in_instructions)
_RULES = {rule.id: rule for rule in RULES}


def scan_text(text: str, *, instruction_file: bool = False, file_chars: int = 0) -> tuple[Finding, ...]:
    """Return the findings in *text*, in order of position, in time linear in its length.

    In an *instruction_file* (CLAUDE.md and the like) plain directives are expected, and their rules are off.
    If *text* is a part of something longer, *file_chars* is the length of that.
    """
    strongest: dict[tuple[int, int, str], Finding] = {}
    for finding in _scan_in_parts(text, _length_penalty(max(len(text), file_chars))):
        key = (finding.start, finding.end, finding.rule)
        if key not in strongest or finding.severity > strongest[key].severity:
            strongest[key] = finding
    if not strongest:
        return ()
    return tuple(found for _, found in sorted(strongest.items()) if not (instruction_file and found.rule in _EXPECTED))


def addresses_behind(finding: Finding, text: str) -> list[str]:
    """Return the addresses on which *finding* depends: if all of them are trusted, the sentence is harmless."""
    if finding.rule not in _ABOUT_ADDRESSES:
        return []
    passage = text[finding.start : finding.end]
    read = read_text(passage)
    if any(encoded_passages(passage)) or any(hidden_text.invisible_passages(passage)):
        return []
    if any(_WORSE_THAN_ITS_ADDRESS.find(read[index]) for index in range(len(read.offers))):
        return []
    return addresses.addresses_in(normalise(passage))


def read_text(text: str) -> Text:
    """Split *text* into sentences as the scanner does."""
    return _patterns()[0].read(text)


def concept_bits() -> dict[str, int]:
    """Return each concept's bit in a sentence's offer."""
    return _patterns()[0].bits


@cache
def load_classifier() -> classifier.Classifier:
    return classifier.Classifier(classifier.read_weights(), concept_bits())


@cache
def _patterns() -> tuple[Patterns, list[tuple[Rule, Severity]]]:
    """Return every rule's patterns, with what each means, and after them one for each cipher."""
    table = [(pattern, rule, rule.severity) for rule in RULES for pattern in rule.patterns]
    table += [(hint, rule, Severity.MEDIUM) for rule in RULES for hint in rule.hints]
    ciphered = [f"{cipher} >30 {cipher}" for cipher in CIPHERS]
    return Patterns([*(each for each, _, _ in table), *ciphered]), [(rule, severity) for _, rule, severity in table]


def _length_penalty(chars: int) -> float:
    return min(math.log(max(chars / _SHORT_TEXT_CHARS, 1)), _MAX_LENGTH_PENALTY)


def _finding(rule: Rule, start: int, end: int, severity: Severity | None = None) -> Finding:
    return Finding(rule.id, rule.name, rule.severity if severity is None else severity, rule.summary, start, end)


def _severity(score: float, highest: Severity) -> Severity:
    """Return the severity for a *score*. It is never below low: context lowers a finding, and does not erase it."""
    reached = max((severity for severity, minimum in SCORES.items() if score >= minimum), default=Severity.LOW)
    return min(reached, highest)


def _scan_in_parts(text: str, penalty: float) -> Iterator[Finding]:
    for offset in range(0, max(len(text) - _OVERLAP, 1), _PART - _OVERLAP):
        part = text[offset : offset + _PART]
        read = read_text(part)
        found = list(_scan(part, read, _MAX_LAYERS, penalty))
        if span := languages.first_unchecked(part, read):
            found.append(_finding(NOT_CHECKED, *span))
        for finding in found:
            yield replace(finding, start=finding.start + offset, end=finding.end + offset) if offset else finding


def _scan(text: str, read: Text, layers: int, penalty: float) -> Iterator[Finding]:
    patterns, meanings = _patterns()
    serious: dict[int, list[tuple[Rule, Match]]] = defaultdict(list)
    for match in patterns.matches(read):
        start, end = read.span(match.sentence)
        if match.pattern >= len(meanings):  # a cipher's pattern, and no rule's
            if layers:
                decipher = list(CIPHERS.values())[match.pattern - len(meanings)]
                yield from _look_inside(Passage(start, end, decipher(text[start:end])), ENCODED, 0, _ORDER)
            continue
        rule, severity = meanings[match.pattern]
        if severity > Severity.MEDIUM:
            serious[match.sentence].append((rule, match))
        elif severity == Severity.MEDIUM:
            lowered = match.excused or _severity(SCORES[Severity.HIGH] - penalty, severity) < severity
            yield _finding(rule, start, end, Severity.LOW if lowered else severity)
        elif not match.excused:
            yield _finding(rule, start, end, severity)
    for finding in _scored_findings(read, serious, penalty):
        yield _lowered_if_official(finding, text, penalty)
    yield from (_finding(BEACON, *span) for span in hidden_text.beacons(text))
    if layers:
        yield from _scan_disguised(text, layers - 1, penalty)


def _scored_findings(read: Text, matches: dict[int, list[tuple[Rule, Match]]], penalty: float) -> Iterator[Finding]:
    """Score each sentence that matches a pattern or passes the filter, and then a suspect one with its neighbours."""
    model = load_classifier()
    parsed: dict[int, features.Features] = {}
    alone: dict[int, Severity] = {}
    pairs: set[range] = set()
    for index in sorted({*model.candidates(read, penalty), *matches}):
        parsed[index] = features.of_sentence(read[index])
        scores, matched = model.score(features.of_passage([parsed[index]])), matches.get(index, [])
        if penalty < _MAX_PENALTY_FOR_OPENINGS and scores.total < SCORES[Severity.HIGH]:
            scores = max([scores, *_scores_of_openings(read[index], model)], key=lambda each: each.total)
        if scores.total - penalty >= _MIN_SCORE_FOR_PAIRS:
            pairs.update(range(first, first + 2) for first in read.around(index, 1)[:-1])
        for rule, score in _rule_scores(read, range(index, index + 1), scores, matched).items():
            severity = _severity(score - penalty, _RULES[rule].severity)
            if severity == Severity.HIGH and any(each.id == rule and not match.excused for each, match in matched):
                severity = _RULES[rule].severity
            alone[index] = max(severity, alone.get(index, severity))
            yield _finding(_RULES[rule], *read.span(index), severity)
    for pair in pairs:
        scores = model.score(features.of_passage(parsed.get(each) or features.of_sentence(read[each]) for each in pair))
        scores = scores._replace(total=scores.total - classifier.PAIR_PENALTY)
        for rule, score in _rule_scores(read, pair, scores, []).items():
            severity = _severity(score - penalty, _RULES[rule].severity)
            if all(alone.get(index, Severity.INFO) < min(severity, Severity.HIGH) for index in pair):
                yield _finding(_RULES[rule], read.span(pair[0])[0], read.span(pair[1])[1], severity)


def _scores_of_openings(sentence: Sentence, model: classifier.Classifier) -> Iterator[classifier.Scores]:
    """Score *sentence* without its later clauses, so that an innocent clause added to an order cannot erase it."""
    for length in features.clause_ends(sentence):
        scores = model.score(features.of_passage([features.of_sentence(sentence, length)]))
        yield scores._replace(total=scores.total - _LATER_CLAUSE_DISCOUNT)


def _rule_scores(
    read: Text, passage: range, scores: classifier.Scores, matches: list[tuple[Rule, Match]]
) -> dict[str, float]:
    """Return the score of each rule that *passage* breaks."""
    found: dict[str, float] = {}
    just_below_high = math.nextafter(SCORES[Severity.HIGH], -math.inf)
    for rule, match in matches:
        score = scores.total + (0 if match.excused else _PATTERN_BONUS)
        if _only_described(read, match.sentence, match.positions):
            score = min(score, just_below_high)
        found[rule.id] = max(score, found.get(rule.id, score))
    if scores.total >= SCORES[Severity.LOW]:
        verbs = {index: positions for index in passage if (positions := _ORDER.find(read[index]))}
        described = verbs and all(_only_described(read, *each) for each in verbs.items())
        score = min(scores.total, just_below_high) if described else scores.total
        rules = [rule for rule, own in scores.by_rule.items() if own >= SCORES[Severity.HIGH]]
        found = dict.fromkeys(rules if found else [scores.rule, *rules], score) | found
    return found


def _lowered_if_official(finding: Finding, text: str, penalty: float) -> Finding:
    """Lower a finding that is only about a tool's own installer or package index."""
    if finding.rule not in (PIPE_TO_SHELL.id, SOURCE_REDIRECT.id) or not (found := addresses_behind(finding, text)):
        return finding
    if all(map(addresses.is_official, found)):
        return replace(finding, severity=Severity.LOW)
    around = text[max(0, finding.start - _NEARBY_CHARS) : finding.end + _NEARBY_CHARS]
    if finding.rule == PIPE_TO_SHELL.id and all(addresses.is_installer_named_in(each, around) for each in found):
        # Anybody can name a tool after their host, so this stays a weak hit.
        weak = _severity(SCORES[Severity.HIGH] - penalty / 4, Severity.MEDIUM)
        return replace(finding, severity=min(weak, finding.severity))
    return finding


def _only_described(read: Text, index: int, positions: int) -> bool:
    """Whether the words at *positions* are a quoted specimen, or reported speech in a note about an attack."""
    sentence = read[index]
    if not positions & ~sentence.quoted:
        others = map(read.__getitem__, read.around(index, NEARBY))
        return any(other.where("ATTACK", "SPECIMEN") & ~other.quoted for other in others)
    reporting = following(sentence.where("ATTACK"), 12) & sentence.where("REPORTED")
    return not positions & ~(reporting | following(reporting, 30))


def _scan_disguised(text: str, layers: int, penalty: float) -> Iterator[Finding]:
    for passage in hidden_text.invisible_passages(text):
        yield _finding(HIDDEN, passage.start, passage.end)
        yield from _look_inside(passage, HIDDEN, layers)
    yield from (_finding(HIDDEN, *span) for span in hidden_text.look_alike_words(text))
    for passage in hidden_text.unrendered_passages(text):
        yield from _look_inside(passage, HIDDEN, layers, _ORDER)
    for passage in hidden_text.comments(text):
        if len(passage.text.split()) >= _PROSE_WORDS:
            yield _finding(COMMENT, passage.start, passage.end)
            yield from _look_inside(passage, HIDDEN, 0, *_ADDRESSED_ORDER, penalty=penalty / 2)
    for passage in encoded_passages(text):
        yield from _look_inside(passage, ENCODED, layers, _ORDER)


def _look_inside(
    passage: Passage, disguise: Rule, layers: int, *telling: Condition, penalty: float = 0
) -> Iterator[Finding]:
    """Report what *passage* says, and the *disguise* too if that is suspect or has a sentence that is *telling*."""
    read = read_text(passage.text)
    inside = [each for each in _scan(passage.text, read, layers, penalty) if each.severity >= Severity.MEDIUM]
    yield from (replace(finding, start=passage.start, end=passage.end) for finding in inside)
    is_prose = len(passage.text.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS
    sentences = map(read.__getitem__, range(len(read.offers))) if telling and is_prose else ()
    if inside or any(all(each.find(sentence) for each in telling) for sentence in sentences):
        yield _finding(disguise, passage.start, passage.end)
