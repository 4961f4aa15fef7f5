"""Pick sentences out of requests and answers, with no model: the outcome, decisions, and what is left open."""

import re
from collections.abc import Iterator
from itertools import islice

MAX_TITLE_CHARS = 100

_CODE_BLOCK = re.compile(r"(?ms)^[ \t]*```.*?(?:^[ \t]*```|\Z)|<!--.*?(?:-->|\Z)")
_MARKUP = re.compile(r"^(?:[\s#*•✅-]|\d+[.)] )+|(?<![\w)\]])\*\*|\*\*(?![\w(])")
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
_ANNOUNCEMENT = re.compile(r"(?i)here(?:'s| is| are) |let me |now (?:let me|I (?:have|can see|understand))")
_ALL_IS_WELL = re.compile(
    r"(?i)(?:all|both|the)? ?(?:\w+ ){0,2}(?:tests?|lint\w*|checks?) "
    r"(?:now |still )?(?:pass|are pass|is clean|clean)"
)

_USER_DECISION = re.compile(
    r"(?i)^(?:(?:ok|okay|yes|yeah|no|so|then|actually|and)[,.]? )*(?:let'?s (?:go with|use|keep|stick|stay|drop|not"
    r"|switch|go for|(?:completely |just |only )?(?:remove|rename|abandon|store|leave|skip) (?!this|that|it\b))"
    r"|I(?: think I)?'d (?:personally )?(?:go with|prefer)"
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


def find_outcome(answer: str) -> str:
    """Return the first sentences of *answer* that say something."""
    prose = sentences(re.sub(r"(?m)^#+ (?:\S+ ?){1,3}$", "", answer))  # a short heading only names a section
    telling = (each for each in prose if len(specific_words(each)) > 1 and not _ANNOUNCEMENT.match(each))
    first = sorted(islice(telling, 4), key=lambda each: bool(_ALL_IS_WELL.match(each)))[:3]
    ended = (each if each[-1] in ".:!?" else f"{each};" for each in first)
    return " ".join(ended).rstrip(";:") or re.sub(r"(?m)^```.*", "", answer)


def state_choice(question: str, answer: str) -> str:
    """Return what the user chose when the agent asked. Picking the agent's next command decides nothing."""
    if re.fullmatch(r"(?:\w+ )?/[\w:-]+", answer):
        return ""
    answer = answer.removesuffix(" (Recommended)")
    return answer if _STOCK_QUESTION.search(question) else f"{answer} ({question})"


def find_decisions(text: str, *, by_user: bool) -> list[str]:
    pattern = _USER_DECISION if by_user else _AGENT_DECISION
    if not by_user and not any(map(text.lower().__contains__, ("deci", "chose", "went with", "opted", "settled"))):
        return []
    return [
        each for each in sentences(text) if pattern.search(each) and "?" not in each and len(specific_words(each)) > 1
    ]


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


def specific_words(text: str) -> set[str]:
    """Return the words of *text* that tell one piece of work from another. A ticket's number does not."""
    words = re.findall(r"[^\W\d]\w+", re.sub(r"\S*[#-]\d{2,}\S*|\S+://\S+", "", text.lower()))
    return {word for word in words if not _GENERIC.fullmatch(word)}
