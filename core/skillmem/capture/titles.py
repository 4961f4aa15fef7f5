"""Give a recap a title that says what was done, with no model."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from skillmem.capture.prose import MAX_TITLE_CHARS, find_outcome, sentences, specific_words
from skillmem.capture.recap_text import HELD, Label, is_filler, one_line, parse

_MAX_TWO_PART_CHARS = 125
_MIN_TITLE_WORDS = 2
#: A title comes from this many sentences at the start of a text.
_EARLY_SENTENCES = 12
_EARLY_TURNS, _MAX_TURNS = 3, 40

_DEED = re.compile(
    r"(?i)(?:I(?:'ve| have)? )?(?:(?:now|also|successfully|just|completely) )*"
    r"((?:fixed|added|implemented|created|updated|removed|renamed|replaced|refactored|moved|changed"
    r"|resolved|switched|migrated|upgraded|deleted|extracted|rewrote|wrote|converted|merged|reverted"
    r"|made|set up|configured|corrected|improved|simplified|enabled|disabled|bumped"
    r"|increased|reduced|raised|lowered|dropped|split|restored|optimi[sz]ed|documented|installed|introduced|built"
    r"|consolidated|cleaned up|reordered|sorted|extended|exposed|inverted|unified) .+)"
)
_CLAIMS_A_FIX = re.compile(r"(?i)\b(?:I(?:'ve| have)? (?:successfully )?(?:fixed|resolved)|has been (?:\w+ )?fixed)\b")
_ORDER = re.compile(r"(?i)(?:add|allow|fix|improve|make|refactor|remove|support|update|use|expose|implement) ")
_CHORE = re.compile(r"(?i)\b(?:comments?|imports?|lint\w*|gofmt|formatting|typos?)\b")
_DEED_LABEL = re.compile(r"(?i)^(?:done|summary|fix|bug fix)\s*[:—-]\s*|^`?[\w./:-]+\.\w[\w:-]*`? ?[-—:] ")
_PROBLEM_LABEL = re.compile(r"(?i)(?:the )?(?:problem|issue|bug)(?: description| summary| fixed)?(?::\s*|$)")
_EMPTY_OBJECT = re.compile(
    r"(?i)^(Fixed|Resolved):? (?:the|an?|this) (?:bug|issue|problem) (?:in \S+ )?(?:where|in which|was that) "
)
_POLITE_START = re.compile(r"(?i)^(?:(?:ok|okay|so|hey|hi|now|please|(?:can|could|would) (?:you|we)|let's),? )+")
_ASKS = re.compile(r"(?i)(?:can|could|would) (?:you|we) |I(?:'d| would)? (?:like|want|need) |let's |please ")
#: A template or a plan names its subject in a field.
_SUBJECT_FIELD = re.compile(
    r"(?:\w+_\w+|(?i:title|task|plan|issue|subject|goal|summary)): +(?:\[\w+\]:? )?(?=\S+ \S+ \S)"
)
_CLAUSE_START = re.compile(r"[,;:] | [-—] | \(| (?:which|because|so|but|instead|since|by|due to|even) ")
#: What lengthens a title and tells little: line numbers, folders, and the start of a link.
_SHORTENINGS = (
    (re.compile(r" \([^()]*(?:\blines? |:)\d+[^()]*\)"), ""),
    (re.compile(r"(\.[a-z]+):\d+(?:[-:]\d+)*"), r"\1"),
    (re.compile(r"https?://\S+/(?:pull|issues|merge_requests)/(\d+)\S*"), r"#\1"),
    (re.compile(r"(?<![\w:/.~-])[~/]?(?:[\w.-]+/){3,}(?=[\w.-])"), ""),
)


class _Turn(NamedTuple):
    request: str  #: empty if it names no work
    answer: str
    files: list[str]
    commits: list[str]


def title_of(body: str) -> str:
    """Return the title for the recap *body*: a change that answers its first request, or else that request."""
    turns = list(islice(_turns(body), _MAX_TURNS))
    first = next((turn.request for turn in turns if turn.request), "")
    changed = [turn for turn in turns if turn.files]

    words_of = cache(specific_words)

    def shared(deed: str, request: str) -> int:
        return len(words_of(deed) & words_of(request))

    if len(changed) == 1 and _CLAIMS_A_FIX.search(changed[0].answer) and (subject := _subject(changed[0].request)):
        return _fitted(f"{'Done' if _ORDER.match(subject) else 'Fixed'}: {subject}")  # a ticket names its fault best
    deeds = [(number, turn, deed) for number, turn in enumerate(turns) for deed in _deeds(turn)]
    needed = min(_MIN_TITLE_WORDS, len(specific_words(first)))
    if own := next((deed for number, _, deed in deeds if not number and shared(deed, first) >= needed), ""):
        return _fitted(own)
    topic = next(filter(None, (_topic(turn.request, turn.answer) for turn in turns[:_EARLY_TURNS])), "")
    if not topic and first.startswith("/"):  # a slash command's name says little
        topic = f"{first}: {find_outcome(turns[0].answer)}".rstrip(": ")
    topic = topic or _plainly(first)
    # No change answered the first request at once, so the title has that request and the change that matters most.
    later = [
        (min(shared(deed, topic), _MIN_TITLE_WORDS) + min(len(turn.files), 4), -number, deed)
        for number, turn, deed in deeds
        if shared(deed, f"{first} {turn.request}") and not _CHORE.search(deed)
    ]
    names = list(dict.fromkeys(name.rpartition("/")[2] for turn in changed for name in turn.files))
    more = f" and {len(names) - 2} more" if len(names) > 2 else ""
    done = max(later, key=lambda each: each[:2])[2] if later else names and f"Changed {', '.join(names[:2])}{more}"
    if not (topic and done):
        return _fitted(topic or done or "")
    start = _fitted(topic, max(MAX_TITLE_CHARS * 3 // 5, MAX_TITLE_CHARS - len(done)))
    return f"{start} → {_fitted(done, _MAX_TWO_PART_CHARS - len(start))}"


def without_preamble(request: str, answer: str) -> str:
    """Return *request* from the sentence where its subject starts, if a template's words come first."""
    if subject := _subject(request):
        return subject
    early = list(islice(sentences(request), _EARLY_SENTENCES))
    answered = specific_words(answer)
    for number, sentence in enumerate(early):
        if _ASKS.match(sentence) or specific_words(sentence) & answered:
            return " ".join(early[number:]) if number else request
    return request


def _turns(body: str) -> Iterator[_Turn]:
    for paragraph in body.split("\n\n"):
        texts = {label: text.replace(HELD, "") for label, text in parse(paragraph)}
        request, files = texts.get(Label.ASKED, ""), re.sub(r" and \d+ more$", "", texts.get(Label.FILES, ""))
        commits = re.findall(r"`git commit` \([0-9a-f]+ (.+?)\)(?:, `|$)", texts.get(Label.RAN, ""))
        turn = _Turn(
            "" if is_filler(request) else request, texts.get(Label.ANSWER, ""), files.split(", ") * bool(files), commits
        )
        if turn.request or turn.files or turn.commits:
            yield turn


def _deeds(turn: _Turn) -> Iterator[str]:
    """Yield the turn's own statements of what it did: its commits, and early sentences of its answer."""
    yield from turn.commits
    after_label = False
    for sentence in islice(sentences(turn.answer if turn.files else ""), _EARLY_SENTENCES):
        label = _PROBLEM_LABEL.match(sentence)
        sentence = _DEED_LABEL.sub("", sentence[label.end() if label else 0 :])
        if deed := _DEED.match(sentence):
            found = deed[1][0].upper() + deed[1][1:]
        else:
            found = f"Fixed: {sentence}" if label or after_label else ""
        found = _EMPTY_OBJECT.sub(r"\1: ", found)
        is_whole = not re.search(r" (?:from|to|with|by|as|though|because|setting|using|adding):$", found)
        if found and is_whole and len(specific_words(_fitted(found).partition(" ")[2])) > _MIN_TITLE_WORDS:
            yield found
        after_label = bool(label and not sentence)


def _subject(request: str) -> str:
    early = islice(sentences(request), _EARLY_SENTENCES // 2)
    return next((each[field.end() :] for each in early if (field := _SUBJECT_FIELD.match(each))), "")


def _topic(request: str, answer: str) -> str:
    """Return the early sentence of the request that the answer is most about. Boilerplate gets no echo there."""
    if subject := _subject(request):
        return subject
    answered = specific_words(answer)

    def score(numbered: tuple[int, str]) -> float:
        position, sentence = numbered
        words = specific_words(sentence[:MAX_TITLE_CHARS])
        is_prose = " " in sentence and not sentence.endswith(":") and re.match(r"[\w`/\"']", sentence)
        is_aside = re.match(r"(?i)(?:also|btw|remember|I also)\b", sentence)
        content = min(len(words & answered), 3) + min(len(words), 2) / 2 + bool(_ASKS.match(sentence))
        return content * (1 if is_prose and not is_aside else 0.4) * 0.85**position

    best = max(enumerate(islice(sentences(request), _EARLY_SENTENCES)), key=score, default=(0, ""))[1]
    topic = _plainly(best)
    return topic if len(specific_words(topic)) >= _MIN_TITLE_WORDS and not topic.startswith("/") else ""


def _plainly(request: str) -> str:
    """Turn "can you fix it?" into "fix it"."""
    return _POLITE_START.sub("", request.rstrip("? ") if _ASKS.match(request) else request)


def _fitted(sentence: str, length: int = MAX_TITLE_CHARS) -> str:
    """Return *sentence* as a title. One that is too long ends before a clause, if that leaves enough."""
    title = " ".join(sentence[: 4 * length].split())
    for pattern, shorter in _SHORTENINGS:
        title = pattern.sub(shorter, title)
    title = title.rstrip(".:! ")
    if title.partition(" ")[0].isalpha():
        title = title[0].upper() + title[1:]
    if len(title) <= length:
        return title
    starts = (title[: clause.start()] for clause in _CLAUSE_START.finditer(title, length * 3 // 5, length + 2))
    whole = [each for each in starts if each.count("`") % 2 == 0 and each.count("(") == each.count(")")]
    return whole[-1] if whole else one_line(title, length)
