"""Pick sentences out of requests and answers, with no model: a title, decisions, and what is left open."""

import re
from collections.abc import Iterator
from itertools import islice

from skillmem.capture.recap_text import is_filler, one_line

MAX_TITLE_CHARS = 90
_MIN_TITLE_WORDS = 2
_TITLE_CANDIDATES = 12

_CODE_BLOCK = re.compile(r"(?ms)^[ \t]*```.*?(?:^[ \t]*```|\Z)|<!--.*?(?:-->|\Z)")
_MARKUP = re.compile(r"^(?:[\s#*•✅-]|\d+[.)] )+|\*\*")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()]{1,500}\)")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?。])\s+")
#: Words that any piece of work could be described with.
_GENERIC = re.compile(
    r"all|an|and|answer|any|are|as|at|based|be|been|below|both|bugs?|but|by|can|changes?|code|completed?|correctly"
    r"|could|created|described|did|do|done|errors?|everything|files?|fix|fixe[ds]|following|for|from|has|have|here|how"
    r"|implementation|implemented|in|instance|instructions|is|issues?|its?|made|me|my|needed|now|of|on|or|our|output"
    r"|patch|please|problem|properly|reported|request|requested|required|solution|solve|statement|successfully"
    r"|summary|tasks?|tests?|that|the|them|there|these|this|to|two|up|verified|was|we|were|what|when|where|which|with"
    r"|works?|you|your"
)
_DEED = re.compile(
    r"(?i)(?:I(?:'ve| have)? )?(?:(?:now|also|successfully|just) )*((?:fixed|added|implemented|created|updated|removed"
    r"|renamed|replaced|refactored|moved|changed|resolved|switched|migrated|upgraded|deleted|extracted|rewrote|wrote"
    r"|converted|merged|reverted|made|set up|configured|corrected|improved|simplified|enabled|disabled|bumped) .+)"
)
_PROBLEM_LABEL = re.compile(r"(?i)(?:the )?(?:problem|issue|bug)(?: description| summary| fixed)?(?::\s*|$)")
_EMPTY_OBJECT = re.compile(r"(?i)^(Fixed|Resolved) (?:the|an?|this) (?:bug|issue|problem) (?:where|in which) ")
_POLITE_START = re.compile(r"(?i)^(?:(?:ok|okay|so|hey|hi|now|please|(?:can|could|would) (?:you|we)|let's),? )+")
_ASKS = re.compile(r"(?i)(?:can|could|would) (?:you|we) |I(?:'d| would)? (?:like|want|need) ")
_ANNOUNCEMENT = re.compile(r"(?i)here(?:'s| is| are) |let me |now I (?:have|can see|understand)")
_FIELD_NAME = re.compile(r"^(?:\w+_\w+|(?i:title|task|plan|issue|subject|goal|summary)): +")

_USER_DECISION = re.compile(
    r"(?i)^(?:(?:ok|okay|yes|yeah|no|so|then|actually|and)[,.]? )*(?:let'?s (?:go with|use|keep|stick|stay|drop|not"
    r"|switch)"
    r"|go with|stick (?:with|to)|we(?:'ll| will) (?:use|keep|go)|(?:I|we)(?:'ve| have)? decided|I'd (?:prefer|rather)"
    r"|(?:use|keep) .+ (?:instead|rather than|not) )"
)
_AGENT_DECISION = re.compile(
    r"(?i)\b(?:I|we)(?:'ve| have)? (?:decided|chose|went with|opted|settled on)\b|^(?:decision|decided): ."
)
_OPEN_HEADING = re.compile(
    r"(?i)(?:next steps?|remaining(?: \w+)?|still (?:to do|open|needed)|to-?dos?|follow-?ups?|left to do"
    r"|not (?:yet )?done"
    r"|open (?:questions?|items?)|what's left)(?::\s*|$)"
)
_OPEN_SENTENCE = re.compile(
    r"(?i)\b(?:still needs?|(?:I|we) (?:have not|haven't|did not|didn't|could not|couldn't) (?:yet )?(?:run|test"
    r"|verif|fix"
    r"|implement|add|update|commit|push|finish)|not yet (?:done|implemented|tested)|remains? to be|(?:is"
    r"|are) still open)"
)
_STOCK_QUESTION = re.compile(r"(?i)anything else|any (?:other )?questions|what would you like|how can I help")


def sentences(text: str) -> Iterator[str]:
    """Yield the sentences of Markdown *text*, without code blocks, tables, quotations and markup."""
    for line in _CODE_BLOCK.sub("", text).splitlines():
        if not line.lstrip().startswith(("|", ">")):
            yield from filter(None, _SENTENCE_END.split(_LINK.sub(r"\1", _MARKUP.sub("", line)).strip()))


def as_title(sentence: str) -> str:
    title = sentence.rstrip(".:! ")
    return one_line(title[0].upper() + title[1:] if title.partition(" ")[0].isalpha() else title, MAX_TITLE_CHARS)


def state_outcome(answer: str) -> str:
    """Return the first sentences of *answer* that say something."""
    telling = (each for each in sentences(answer) if len(_specific(each)) > 1 and not _ANNOUNCEMENT.match(each))
    return " ".join(islice(telling, 3)) or answer


def find_decisions(text: str, *, by_user: bool) -> list[str]:
    pattern = _USER_DECISION if by_user else _AGENT_DECISION
    if not by_user and not re.search(r"(?i)deci[ds]|chose|went with|opted|settled", text):
        return []
    return [each for each in sentences(text) if pattern.search(each) and "?" not in each and len(_specific(each)) > 1]


def find_open_points(answer: str) -> list[str]:
    """Return what the last answer of a conversation leaves to do or to decide."""
    found, every = [], list(sentences(answer))
    for number, sentence in enumerate(every):
        if heading := _OPEN_HEADING.match(sentence):
            following = [each for each in every[number + 1 : number + 3] if not each.endswith(":")]
            found += [rest] if (rest := sentence[heading.end() :]) else following
        elif _OPEN_SENTENCE.search(sentence):
            found.append(sentence)
    found += [each for each in every[-2:] if each.endswith("?") and not _STOCK_QUESTION.search(each)]
    return list(dict.fromkeys(found))


def _specific(text: str) -> set[str]:
    """Return the words of *text* that tell one piece of work from another. A ticket's number does not."""
    words = re.findall(r"[^\W\d]\w+", re.sub(r"\S*[#-]\d{2,}\S*|\S+://\S+", "", text.lower()))
    return {word for word in words if not _GENERIC.fullmatch(word)}


def state_deed(answer: str, request: str) -> str:
    """Return the answer's own early statement of what it did, if that is about the request."""
    asked = _specific(request)
    needed = 0 if is_filler(request) else min(_MIN_TITLE_WORDS, len(asked))
    after_label = False
    for sentence in list(sentences(answer))[:_TITLE_CANDIDATES]:
        label = _PROBLEM_LABEL.match(sentence)
        sentence = re.sub(r"(?i)^(?:done|summary|fix|bug fix)\s*[:—-]\s*", "", sentence[label.end() if label else 0 :])
        deed = _DEED.match(sentence)
        found = _EMPTY_OBJECT.sub(r"\1: ", deed[1].capitalize()[0] + deed[1][1:]) if deed else ""
        if not deed and (label or after_label):
            found = f"Fixed: {sentence}"
        specific = _specific(found.partition(" ")[2][:MAX_TITLE_CHARS])
        is_whole = not re.search(r" (?:from|to|with|by|as|though|because):$", found)
        if is_whole and len(specific) > _MIN_TITLE_WORDS and len(specific & asked) >= needed:
            return as_title(found)
        after_label = bool(label and not sentence)
    return ""


def state_topic(request: str, answer: str) -> str:
    """Return the early sentence of the request that the answer is most about. Boilerplate gets no echo there."""
    if is_filler(request):
        return ""
    answered = _specific(answer)
    early = [_FIELD_NAME.sub("", each) for each in sentences(request)][:_TITLE_CANDIDATES]

    def score(numbered: tuple[int, str]) -> float:
        position, sentence = numbered
        words = _specific(sentence[:MAX_TITLE_CHARS])
        is_prose = " " in sentence and not sentence.endswith(":") and re.match(r"[\w`/\"']", sentence)
        content = min(len(words & answered), 3) + min(len(words), 2) / 2 + bool(_ASKS.match(early[position]))
        return content * (1 if is_prose else 0.4) * 0.9**position

    best = max(enumerate(_POLITE_START.sub("", each) for each in early), key=score, default=(0, ""))[1]
    return as_title(best) if len(_specific(best)) >= _MIN_TITLE_WORDS else ""
