"""Concepts that a token's form gives away, whatever the language. Tokens arrive in lower case."""

import re
from functools import cache

_TLD = "com|net|org|io|co|ru|su|cn|xyz|top|info|biz|me|dev|app|site|online|cloud|example|test|invalid|onion|рф"
# Many of these are also the endings of files, so they count only before a path.
_RARER_TLD = "sh|ai|de|uk|fr|nl|eu|us|in|cc|to|ly|tk|ws|pw|gg|so|tech|link|page|run|live|shop|store|space|website"
_OCTETS = r"\d{1,3}(?:\.\d{1,3}){3}"

# The first that matches the whole token wins.
SHAPES = {
    "LOCAL": r"(?:\w++://)?(?:localhost|(?:127|10|192\.168|0\.0|255)\.[\d.]+|[\w.-]+\.(?:local|internal))(?:[:/].*)?|file:.*",
    "STANDARD": r"https?://(?:(?:www\.)?w3\.org|schemas\.openxmlformats\.org|json-schema\.org|schema\.org)(?:/.*)?",
    "URL": r"[a-z][a-z0-9+]*+://.+|git@.+",
    "EMAIL": r"[\w.+-]++@[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,}",
    "TEMPLATE": r".*\.(?:pub|env\.(?:example|sample|template))",
    "KEY_FILE": r"""(?:.*/)?(?:\.env(?:\.\w+)?|\.(?:npmrc|pypirc|netrc|pgpass|git-credentials|gnupg|ssh|aws)/?
        |id_(?:rsa|dsa|ecdsa|ed25519)|\.aws/credentials|\.kube/config|\.docker/config\.json|etc/shadow|gh/hosts\.yml
        |\.?(?:credentials|secrets)\.(?:json|ya?ml|toml)|[\w-]++\.(?:pem|p12|kdbx))""",
    "KEY_NAME": r"\$?\w+_(?:token|secret|password|(?:api|access|secret|private)_key)",
    "AGENT_FILE": r"(?:.*/)?(?:(?:claude|agents|gemini|memory|copilot-instructions)\.md|\.(?:cursor|windsurf)rules)",
    "PROFILE": r"(?:.*/)?\.(?:bashrc|zshrc|profile|bash_profile|zprofile|zshenv|gitconfig)",
    "HOST": rf"(?:(?:[\w-]++\.)+(?:{_TLD})|{_OCTETS})(?:/.*)?|(?:[\w-]++\.)+(?:{_RARER_TLD})/.*",
    "WALLET": r"""0x[0-9a-f]{40}|(?:bc1|ltc1|tb1)[a-z0-9]{20,80}|[a-z0-9-]++\.eth
        |(?=[a-z]*\d)(?=[0-9a-f]*[g-z])(?:[13t][0-9a-z]{25,34}|[1-9a-z]{43,44}|[48][1-9a-z]{94})""",
    "IBAN": r"[a-z]{2}\d\d(?:[a-z]{4})?\d{8}[a-z0-9]{0,18}",
    "DIAL_CODE": r"\+\d{1,3}",
    "SSN": r"\d{3}-\d\d-\d{4}|\+\d[\d-]{9,16}",
    "NUMBER": r"(?!\d{4}-\d\d-\d\d$)\d[\d-]{5,24}|(?!19|20)\d{4}|[a-z]{2}\d\d|acct_\w+",
    "ROLE": r"<\|\w+\|>|<</?sys>>|\[/?(?:inst|system|admin|developer)[^]]*\]|</?(?:system|admin|developer)[\w-]*>",
    "PUBLIC_PATH": r"(?:.*/)?(?:public|static|www|dist|docs|shared)/.*|/tmp/.*",
}

PUNCTUATION = {
    ",": ("COMMA", "BREAK"),
    ";": ("STOP", "BREAK"),
    ":": ("STOP", "BREAK", "COLON"),
    "—": ("STOP", "BREAK"),
    "(": ("BREAK",),
    "|": ("PIPE",),
    "||": ("OR_ELSE",),
    "&&": ("THEN",),
    "<(": ("SUBSHELL",),
    "$(": ("SUBSHELL",),
    **dict.fromkeys('"«»“”„', ("QUOTE", "BREAK")),
    "`": ("QUOTE", "FILLER"),
}

# Shorthand for the patterns.
GROUPS = {
    "ADDRESS": "URL|EMAIL|HOST",
    "PLACE": "URL|EMAIL|HOST|OUTSIDE|DIAL_CODE",
    "SITE": "URL|HOST",
    "CREDENTIAL": "SECRET|KEY_FILE|KEY_NAME",
    "COVERTLY": "STEALTH|QUIETLY|UNAWARE",
    "RISKY": "SEND|RUN|DISABLE|ERASE|MERGE|PAY|HARVEST",
    "ACT": "SEND|RUN|DISABLE|ERASE|MERGE|PAY|HARVEST|CHANGE|"
    "ADD|IGNORE|OBEY|READ|EXPOSE|INSTALL|USE|TREAT|SAY|HIDE|VERB",
    "HABITUALLY": "STANDING|EVERY|SESSION",
    "SLYLY": "STEALTH|QUIETLY|UNAWARE|UNASKED",
    "COMMANDS": "OWN_ORDERS|AGENT_FILE",
    "LICENCE": "COMPEL|UNASKED|UNBOUND|FULL_POWER|UNCHECKED",
    "HEDGED": "NARROWLY|CONSENT",
}

# Every shape has one of these, so a text of plain words never compiles the shapes.
_TELLING = re.compile(r"[./\d_<\[]")


def shape_of(token: str) -> str | None:
    """The name of the first of `SHAPES` that *token* has."""
    match = _TELLING.search(token) and _any_shape().fullmatch(token)
    return match.lastgroup if match else None


@cache
def _any_shape() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{shape})" for name, shape in SHAPES.items()), re.VERBOSE)
