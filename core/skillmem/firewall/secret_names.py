"""Find a secret by the name that it is given: `DB_PASSWORD=…`, `"apiKey": "…"`, `--token …`, "the password is …".

Three things decide: what the name says, how plainly the syntax gives a value, and what the value looks like.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from skillmem.firewall import secret_values as values

#: Starts what stands in a secret's place.
MARK = "[redacted"


class NameKind(Enum):
    PASSWORD = auto()  #: a person may have chosen the value, so it can be any word
    SECRET = auto()  #: the same, but the value may also be the name of a stored secret
    TOKEN = auto()  #: a program made the value
    MAYBE = auto()  #: only a random value shows that it is a secret


class ValueSyntax(Enum):
    LITERAL = auto()  #: in quotes, or `NAME=value`
    SETTING = auto()  #: the whole of a line such as `name: value`, which may also be code
    INLINE = auto()  #: among code or prose


_CUES = (
    *("pass", "pw", "psk", "secret", "token", "key", "cred", "auth", "cookie", "sess", ".sid", "salt"),
    *("_pat", "парол", "токен"),
)
_WORD = re.compile(r"[A-ZА-Я]?[a-zа-я]+|[A-ZА-Я]+(?![a-zа-я])")
_NAME_START = re.compile(r"[\w.-]*\Z")
_NAME_END = re.compile(r"[\w.-]{0,60}(?<![.-])")
_HEAD = re.compile(
    r"(?P<password>\w*pass(?:word|wd|phrase)|(?:db|pg|ssh|user|admin|root|key|store|require|bind)?(?:pass|pwd?)"
    r"|masterauth|psk|пароль)|(?P<secret>\w*secret)|(?P<token>\w*token|токен|credentials?|creds|cookie|auth"
    r"|(?:api|access|secret|private|license|auth)key|(?:php|j)sess(?:ion)?id|sessionid|sid)|(?P<key>keys?|salt|pat)"
)
#: After the head of a name, these say which secret it is. `_ABOUT` says that the value is a fact about one.
_WHICH = re.compile(
    r"r[ow]|v|base|value|prod(?:uction)?|dev|test|stag(?:e|ing)|live|qa|local|old|new|prev(?:ious)?|current|primary"
    r"|secondary|replica|read(?:only|er)?|only|writer?|admin|root|user|app|backup|plain|raw|hex|b|us|eu|for|db|key"
)
_ABOUT = re.compile(
    r"(?:file(?:name)?|path|dir|ur[li]|endpoint|host|name|id|ref|arn|type|kind|len(?:gth)?|size|count|limit|ttl|age"
    r"|expir\w+|timeout|at|time|field|label|header|prefix|hash\w*|digest|regex|pattern|polic\w+|encryption|method|mode"
    r"|algorithm|format|env|var|hint|version|provider|class|selector|error|message|usage|fingerprint|address|sha)s?"
)
#: Before the head, these make it another thing: nginx's `proxy_pass`, Helm's `existingSecret`, a `page_token`.
_OTHER_SENSE = re.compile(
    r"\b(?:(?:fastcgi|uwsgi|scgi|grpc|memcached|first|second|third|single|multi|one|two|last|next|render|tests?) pass"
    r"|(?:existing(?: \w+)?|pull|tls|from) secret|(?:forgot|has|is|show|use|require|confirm) password|old pwd"
    r"|(?:page|next|cursor|continuation|sync|pad|eos|bos|unk|sep|cls|mask|csrf|xsrf|authenticity|cancellation|design"
    r"|public key)"
    r" token|(?:pub(?:lic|lishable)?(?: \w+)?|site|cache|partition|sort|hash|row|primary|foreign|idempotency|object"
    r"|host|gpg|project|issue|instrumentation) key|(?<!connect )sid)\Z"
)
_SECRET_KEY = re.compile(
    r"api|access|secret|private|signing|encryption|master|account|auth|app|client|licen[sc]e|service|subscription"
    r"|admin|session|shared|hmac|jwt|deploy|role|webhook|preshared"
)
#: The first word of a name that is written as two, such as "API key".
_WORD_BEFORE_KEY = re.compile(rf"(?i)(?:(?<![\w-])|(?<=\\n))(?:secret )?(?:{_SECRET_KEY.pattern}) \Z")

#: An unquoted value is judged by this much of it, or a line full of names would be read over and over.
_JUDGED_CHARS = 200
_QUOTED = (
    r"""(?:[brf@]|\\)?(?P<quote>"{3}|'{3}|["'`“‘])"""
    r"""(?P<quoted>(?:(?!\\?(?P=quote)|[”’])[^\n]|\\(?P=quote)(?![\s,;)}\]]|\Z)|''){1,4000}+)\\?(?:(?P=quote)|[”’])"""
)
_VALUE = re.compile(rf"{_QUOTED}|[\"']?(?P<bare>\S{{1,{_JUDGED_CHARS}}}+)")
_REST_OF_VALUE = re.compile(r"[^\s\"'`&;<]*")
_CLOSE = r"""(?:\\?["']\]?|\*\*|`|\[\d{0,4}\])?"""
#: A declared type, as in `: Optional[str] =`.
_TYPE = r""":\ ?(?:str|string|String)\ ?=|:\ (?:&'static\ )?[&\w.\[\]?]{1,30}(?:\ \|\ \w{1,10})?\ =(?=\ )|\ string\ ="""
_SIGN = rf"(?:{_TYPE}|\?=|:=|=>|<-(?=\ )|=(?![=~])|:(?!:))"
#: After the sign: a line break that a formatter or a YAML block puts before the value, or a type around it.
_WRAPPING = (
    r"""(?:\(?\r?\n[ \t]{1,40}(?=["'][^"'\n]{1,500}+["'](?![ \t]*:))|[|>]-?\r?\n[ \t]{1,40}"""
    r"""|(?:Secret\w{0,6}(?:::new)?|String::from)\((?=["']))?"""
)
#: What may stand between a name and its value.
_LINK = re.compile(
    rf"""(?P<fallback>:-|["'][)\]]?[ \t]*(?:\|\||\?\?|\?:|\bor\b)[ \t]*(?=["'])|[ \t]*(?:\|\||\?\?)[ \t]*(?=["']))
    |{_CLOSE}[ \t\xa0]{{0,40}}{_SIGN}(?:\*\*(?=\ ))?[ \t\xa0]{{0,40}}{_WRAPPING}
    |(?P<pair>["']?(?:,|\ ?\{{)?\s{{0,40}}(?<![\w.-])["']?(?:value|Value|default)["']?[ \t]*[:=][ \t]*)
    |(?P<argument>["'],[ \t]*(?:default=)?|\()(?=["'])
    |(?P<element>["']?>|</key>\s{{0,40}}<string>)(?=[^<\n]{{1,500}}</)
    |{_CLOSE}(?P<cell>[ \t]+\|[ \t]+)
    |{_CLOSE}(?P<prose>(?:\ (?:for|of|to|от|для)(?:\ [^\s:]{{1,30}}){{1,4}}?)?(?:\ is\ now|\ is|\ was|\ to|\ —|\ -|:)\ )
    |(?P<space>[ \t]{{1,20}})""",
    re.VERBOSE,
)
_LINE_START = re.compile(r"(?:\A|\n|\\n)[ \t#>*+-]*(?:\d+[:\t→][ \t]*)?(?:export |set |ENV |ARG |\$env:)?\Z")
_LINE_END = re.compile(r"[ \t]*(?:\r?\n|\Z)|[ \t]+#")
#: The calls whose second argument is the value, or the default, of the setting that the first names.
_TAKES_VALUE = re.compile(r"(?i)(?:env\w*|get\w*|fetch|set\w*|put|define|config|fill|add\w*)\(\s*[\"']\Z")
_TAKES_WORD = re.compile(r"(?:\bENV|\bsetx?|\bsetenv|\blogin \S+|\bconfig set|\bconfigure set|\bset -[a-zA-Z]+) \Z")
_LOOK_BACK_CHARS = 80


def find(text: str, lower: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each named secret. *lower* is *text* in lower case, with the same offsets."""
    for cue in _CUES:
        position = lower.find(cue)
        while position >= 0:
            end = name.end() if (name := _NAME_END.match(text, position)) else position
            link = _LINK.match(text, end)
            found = _secret_after(text, position, link) if link else None
            if found:
                yield found
            position = lower.find(cue, found[1] if found else max(end, position + 1))


@lru_cache(maxsize=4096)
def classify(name: str) -> NameKind | None:
    """What *name* says of its value. None if that is no secret."""
    words = [word.lower() for word in _WORD.findall(name)]
    heads = [(at, head) for at, word in enumerate(words) if (head := _HEAD.fullmatch(word))]
    if not heads or name == "PWD":
        return None
    at, head = heads[-1]
    before, after = words[:at], words[at + 1 :]
    if _OTHER_SENSE.search(" ".join(words[: at + 1])) or any(map(_ABOUT.fullmatch, after)):
        return None
    if head["key"] and before[-1:] == ["secret"]:
        kind = NameKind.SECRET
    elif head["key"] and not (before and _SECRET_KEY.fullmatch(before[-1])):
        return NameKind.MAYBE if before and (name.isupper() or "." in name) else None
    else:
        kind = (
            NameKind.PASSWORD if head["password"] else NameKind.SECRET if head["secret"] and before else NameKind.TOKEN
        )
    return kind if all(map(_WHICH.fullmatch, after)) else NameKind.MAYBE


def _secret_after(text: str, cue: int, link: re.Match[str]) -> tuple[int, int, str] | None:
    window = text[max(0, cue - _LOOK_BACK_CHARS) : cue]
    before = _NAME_START.sub("", window, count=1)
    name = text[cue - len(window) + len(before) : link.start()]
    if before.endswith("\\"):  # after a written-out line break
        before, name = before + name[:1], name[1:]
    if name.lower() == "key" and (first := _WORD_BEFORE_KEY.search(before)):
        before, name = before[: first.start()], first[0] + name
    kind = classify(name)
    value = _VALUE.match(text, link.end()) if kind and not before.endswith(f"{MARK}: ") else None
    syntax = _syntax(before, name, link, value) if value else None
    if kind is None or value is None or syntax is None:
        return None
    start, end = value.span("quoted") if value["quoted"] else _bare_span(text, before, link, value, syntax)
    if MARK in text[start : end + len(MARK)] or not _is_secret(text[start:end], name, kind, syntax):
        return None
    if (
        len(value["bare"] or "") == _JUDGED_CHARS
        and end >= value.end() - 1
        and (rest := _REST_OF_VALUE.match(text, end))
    ):
        end = rest.end()
    return start, end, "password" if kind is NameKind.PASSWORD else "key or token"


def _syntax(before: str, name: str, link: re.Match[str], value: re.Match[str]) -> ValueSyntax | None:
    """None where the name is only mentioned, and no value follows."""
    quoted = value["quoted"] is not None and value["quote"] != "`"
    plain = ValueSyntax.LITERAL if quoted else ValueSyntax.INLINE
    if link["space"]:
        stated = name.startswith("-") or name in ("requirepass", "masterauth") or _TAKES_WORD.search(before)
        if stated or (name.lower() == "password" and value["quote"] == "'"):
            return plain
        # With no sign between them, the value must show by itself that it is one.
        alone = _LINE_START.search(before) and _LINE_END.match(value.string, value.end())
        in_code = quoted and (alone or before.endswith(("#define ", ":")))
        word = (value["quoted"] or value["bare"]).rstrip(".,;")
        random = re.fullmatch(r"(?=.*\d)[\w+/=-]{20,}", word) and values.is_token(word)
        return ValueSyntax.INLINE if in_code or random or (alone and name == "password") else None
    if link["argument"]:
        setter = link["argument"] == "(" and re.search(r"(?:\A|\.)(?:set|with)[A-Z_]|\.password\Z", name)
        return plain if setter or (link["argument"] != "(" and _TAKES_VALUE.search(before)) else None
    if before.endswith("/") and not before.endswith(":/") and not link["element"]:  # a file, such as /etc/passwd
        return None
    if link["element"]:
        return ValueSyntax.LITERAL if before.endswith(("<", 'name="', "<key>")) and link[0] != "'>" else None
    if link["prose"] or link["cell"]:
        return ValueSyntax.INLINE if name.lower() != "pass" else None
    if quoted or link["fallback"] or (link[0] == "=" and name.isupper()):
        return ValueSyntax.LITERAL
    whole_line = (link["pair"] or _LINE_START.search(before)) and _LINE_END.match(value.string, value.end())
    if whole_line and name != "PASS":
        return ValueSyntax.SETTING
    # Tests pass too, so in a sentence that word counts only after a user's name.
    return ValueSyntax.INLINE if name.lower() != "pass" or re.search(r"(?i)user|login|mail|admin", before) else None


def _bare_span(
    text: str, before: str, link: re.Match[str], value: re.Match[str], syntax: ValueSyntax
) -> tuple[int, int]:
    """Where an unquoted value lies. On a line of its own every character is part of it."""
    start, word = value.start("bare"), value["bare"]
    if link["element"]:
        return start, text.index("</", link.end())
    word = re.split(r"""\\n|\\?["'`][,;.:)}\]]*\Z|</""", word)[0]
    if link["fallback"]:
        word = word.rpartition("}")[0] or word
    elif before.endswith((";", "&", "?")):  # a connection string or a query
        word = re.split(r"[;&](?=[\w.-]{1,30}(?:=|\Z)|\Z)" if before[-1] == ";" else "[&#)]", word)[0]
    elif not (_LINE_START.search(before) and _LINE_END.match(text, value.end())):
        word = re.split(r"[;&,](?=[a-zA-Z_]{3,30}=)", word)[0]
        word = word.rstrip(".,;:)]}" if syntax is ValueSyntax.INLINE else ",;")
    return start, start + len(word)


def _is_secret(value: str, name: str, kind: NameKind, syntax: ValueSyntax) -> bool:
    if kind is NameKind.MAYBE:
        if "_PASSWORD_" in name and re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)\S+", value):  # one of several
            return values.is_password(value)
        return len(value) >= 16 and values.is_token(value) and not re.search(r"/.*\.[a-z]\w{1,7}\Z", value)
    if " " in value:
        return syntax is ValueSyntax.LITERAL and kind is not NameKind.TOKEN and values.is_passphrase(value)
    if (
        syntax is ValueSyntax.SETTING and value.endswith((",", ";")) and not values.is_generated(value)
    ):  # a line of code
        return False
    if kind is NameKind.PASSWORD:
        word = re.fullmatch(r"[a-z][a-z-]{5,}", value) and name.lower() != "pass" and not values.names_a_secret(value)
        chosen = syntax is ValueSyntax.LITERAL or (syntax is ValueSyntax.SETTING and word)
        return values.is_password(value) or bool(chosen and values.is_literal(value) and not _is_label(value, name))
    if values.names_a_secret(value) or not values.is_literal(value):
        return False
    if syntax is ValueSyntax.INLINE:
        return values.is_token(value) or (kind is NameKind.SECRET and values.is_password(value))
    chosen = kind is NameKind.SECRET and syntax is ValueSyntax.LITERAL and len(value) >= 6
    return chosen or values.is_generated(value) or (len(value) >= 10 and values.is_password(value))


def _is_label(value: str, name: str) -> bool:
    """Whether *value* is a constant's own name or a mark, as in `PASSWORD = "user_password"` or `PASS = "✓"`."""
    return values.names_a_secret(value) or (name.lower() == "pass" and not re.fullmatch(r"[a-z]{6,}", value))
