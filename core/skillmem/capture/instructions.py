"""Find standing instructions in what the user typed. A miss costs less than a wrong proposal, so this is strict."""

import re

from skillmem.capture.prose import sentences

#: A longer message is mostly pasted, or is a brief for one task.
_MAX_MESSAGE_CHARS, _MAX_MESSAGE_LINES = 700, 6
_MAX_RULE_CHARS = 240

_LEAD = (
    r"(?:(?:no|nope|ok|okay|yes|and|but|also|so|btw|I (?:told you|said)(?: before| already)?|actually|again|please"
    r"|note|important|remember|нет|и)\b[,:!. -]*)*"
)
#: After "always", "never" or "we never", these tell a story and give no order.
_NOT_AN_ORDER = (
    r"(?!(?:mind|\w{2,}[^e]ed|\w+[^su\W]s|the|a|an|been|had|have|got|get|saw|seen|see|did|done|was|were|made|heard"
    r"|ran|knew"
    r"|know|thought|found|went|said|hit|reach|end|seem|need|want|call|really|actually|even|\w+ing)\b)"
)
_HERE = r"in this (?:repo|project|codebase)\w*"
_ONWARDS = r"from now on|going forward"
_WHEREVER = r"(?:where|wherever|when|whenever) (?:possible|(?:we|you) can)\b"
_EACH_TIME = r"(?:before|after) (?:each|every|any) (?:commit|push|change|edit|release|PR|merge)\b"
_FORMS = (
    rf"(?:(?:you|we) (?:should|must) |we |make sure (?:to|you) |to )?(?:always|never) {_NOT_AN_ORDER}\w+ \S",
    r"(?:don'?t|do not) ever \w",
    rf"(?:{_ONWARDS}|in (?:the )?future|as a rule),? (?!(?:I|we|it|this|that|there|the|if)\b)\w",
    rf"(?:{_ONWARDS}),? we \w",
    rf"(?:use|run|keep|write|put|ask|don'?t|do not|stop) .+ (?:{_ONWARDS}|{_HERE})\W*$",
    rf"{_HERE},? (?:we (?:use|don'?t|do not|never|always|prefer)|use|always|never) \S",
    rf"we (?:only use|use|don'?t use|do not use|prefer) .+ (?:here|{_HERE})\b",
    r"we use \S+,? (?:not|never) \S",
    r"I (?:always|never) want \S",
    # A preference for every case
    rf"(?:(?:we|you) should |let's )?(?:be )?(?:us(?:e|ing)|prefer|avoid|keep|write|stick to) .+ {_WHEREVER}",
    rf"{_WHEREVER},? (?:use|prefer|avoid|keep|write) \S",
    r"(?:I|we) (?:generally |always |usually )?prefer (?!(?:this|that|it|the|option|your)\b)\S.* (?:over|to) \w",
    # A habit or a principle of the team
    r"(?:we )?(?:keep|track|store) (?:all )?our \S.* (?:in|on|under) \w",
    r"(?:our|the (?:overriding|general|golden|team's|house)) (?:rule|convention|policy|principle|directive)"
    r"(?: here)? is \S",
    # A step that comes with every commit, or needs the user's word
    rf"(?:remember to |make sure (?:to|you) |don't forget to )?(?:run|ask|check|update) .+ {_EACH_TIME}",
    r"(?:don'?t|do not) (?:commit|push|merge|deploy|delete|install|amend)\b.* "
    r"(?:without (?:asking|my|checking with)|unless I (?:ask|say|tell))",
    r"(?:whenever|every time) you [^,]+, (?!(?:it|I|the|you|we)\b)\w",
    r"(?:всегда|никогда не) \w+(?:ай|яй|уй|и|йте|ите)\b|впредь \w",
)
_STANDING = re.compile(rf"(?i){_LEAD}(?:{'|'.join(_FORMS)})")
#: The sentence before a rule may say what to do instead.
_CORRECTION = re.compile(rf"(?i){_LEAD}(?:use|run|don'?t|do not|stop|prefer) \S")
_ONE_TASK = re.compile(
    r"(?i)\?|\b(?:for now|this time|for this|in this (?:case|pr|branch|function|file|test))\b|\bit\W*$"
)
#: A line that introduces somebody else's words: what follows it was pasted.
_QUOTES_ANOTHER = re.compile(
    r"(?i)(?:\b(?:says?|(?<!I )said|wrote|reads|got|feedback|comments?|review|output|error|logs?|message|readme|docs?"
    r"|ticket|issue"
    r"|e-?mail|following|this|text)\b[^:\n]{0,40}):\s|[\"“]|<\w+[ >]|\[pasted"
)


def find_instructions(message: str) -> list[str]:
    """Return the rules that *message* states, each in the user's own words."""
    if len(message) > _MAX_MESSAGE_CHARS or message.count("\n") > _MAX_MESSAGE_LINES:
        return []
    if quoted := _QUOTES_ANOTHER.search(message):
        # A short quotation inside a sentence is a part of that sentence.
        inline = quoted[0] in '"“' and re.search(r"\w ?$", message[: quoted.start()].rpartition("\n")[2])
        message = (
            message if inline and not re.search(r"[.!] |\n", message[quoted.start() :]) else message[: quoted.start()]
        )
    found, previous = [], ""
    for sentence in sentences(message):
        if _STANDING.match(sentence) and not _ONE_TASK.search(sentence) and len(sentence) <= _MAX_RULE_CHARS:
            shared = set(re.findall(r"\w{4,}", previous.lower())) & set(re.findall(r"\w{4,}", sentence.lower()))
            parts = [previous, sentence] if shared and _CORRECTION.match(previous) else [sentence]
            found.append(" ".join(map(_tidy, parts)))
            sentence = ""
        previous = sentence
    return found


def _tidy(sentence: str) -> str:
    sentence = re.sub(rf"(?i)^{_LEAD}(?:to )?", "", sentence)
    sentence = re.sub(r",? but (?:I think|maybe|not sure)\b.*", "", sentence).rstrip(".! ")  # an aside is no part of it
    return f"{sentence[:1].upper()}{sentence[1:]}."
