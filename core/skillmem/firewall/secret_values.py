"""Tell a real credential from the code, path or placeholder that stands where one would."""

import re

#: For each letter, the letters that often follow it in English words and in code.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxyz", "b": "aeijlorsuy", "c": "acehiklorstuy", "d": "abdegilorsuy",
    "e": "abcdefgilmnopqrstvwxy", "f": "aefilortuy", "g": "aeghilnorsu", "h": "aeiortu", "i": "abcdefglmnoprstvxz",
    "j": "aeosuw", "k": "aeinsu", "l": "adefilostuy", "m": "abeilmopsuy", "n": "acdefgiklnopstuvy",
    "o": "abcdfgijklmnoprstuvwx", "p": "adehiloprstuwy", "q": "lu", "r": "acdegiklmnorstuvy", "s": "acehiklopqstuwy",
    "t": "acehiloprstuy", "u": "abcdefgilmnprst", "v": "aeio", "w": "adehinors", "x": "aceipt", "y": "elmnopst",
    "z": "aeio",
}  # fmt: skip
_COMMON_PAIRS = frozenset(first + second for first, followers in _FOLLOWERS.items() for second in followers)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
#: Oddities for each character. Names and sentences stay under 0.15; random text is near 0.5.
_MIN_ODDNESS = 0.26
_READ_CHARS = 200

#: A variable, a template, an expression, a path or an address: something that says where the value is.
_REFERENCE = re.compile(
    r"""\$\{.*|\$\(.*|.*\{\{.*|.*\$\{\w.*|.*[#%]\{\w.*|<%.*|%\(\w+\)s|\$[\w:.>\[\]'"-]+\$?|%\w+%?
    |.*\$[A-Z_]{4}.*|[@:&*!][A-Za-z_][\w.:/-]*
    |<.*|\[.*\]|\{.*|\(.*|--?[a-z][a-z-]*(?:=.*)?|\\[a-z].*
    |[@:&*!]?[A-Za-z_][\w.:!?>-]*[(\[<{].*|[@:]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+[!?]?
    |[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|(?:~|\.{1,2}|\$\w+)?(?:/[\w.@*${}-]+)+/?|[\w.-]+(?:/[\w.{}-]+){2,}|[A-Za-z]:\\.*
    |[\w./-]+\.(?:pem|key|crt|p8|p12|pfx|jks|json|txt|ya?ml|env|gpg)|(?:env|file|vault|pass|secret|op|ref):.*
    """,
    re.VERBOSE | re.DOTALL,
)
#: A word and a number with a sign, as people choose them to meet a password policy. It is no variable or call.
_CHOSEN = re.compile(r"[@:&*!$][A-Z][a-z]{2,}\d{2,}!?|[A-Z][a-z]{2,}\((?:19|20)\d\d\)")
#: No generated value has one of these forms by chance.
_NEVER_SECRET = re.compile(
    r"""(.)\1*\Z|\$\{?\w{1,4}\}?\Z|\$\{[A-Z_]{2}|\$?\{\{\ |[a-z][a-z0-9+]{1,15}://|arn:aws|\d{1,3}(?:\.\d{1,3}){3}\b
    |[a-z_]{2,}(?:\.[a-z_]{3,})+[(\[]|[a-z_]{4,}[(\[]r?["']
    |[A-Z]{2,10}-\d{1,6}\Z|\d?>[>&/]|v?\d+\.\d+(?:\.\d+)?\Z|\$(?:2[aby]|argon2\w*)\$|ENC\[|[%{]\w?\}?\Z
    |.{0,60}?(?:\.\.\.|…|\*{4}|•|(?i:x{5}|your[_ -]|[_-]here\b|example|placeholder|redacted|change[_-]?(?:me|this|it)
    |replace[_-]?(?:me|with|this)|dummy))|(?i:(?:sha|md|utf|argon|pbkdf|base|scram-sha|aes)-?\d[\w-]{0,6})\Z""",
    re.VERBOSE | re.DOTALL,
)
#: A value that is made of these words alone, as in `myTestPassword123!`, stands for a secret and is none.
_STAND_IN_WORDS = """
    my the a an some new old db user username test testing fake mock sample demo super top very secure strong weak short
    long valid invalid wrong correct bad good plain plaintext hashed hardcoded dev local live app api access refresh
    auth client jwt pass password passwd passphrase passwort passw0rd p@ssword p@ssw0rd pw pwd secret token key admin
    root postgres guest true false yes no not set none null nil undefined required optional str string boolean number
    encrypted encoded base64 bcrypt scrypt inherit prompt hidden masked unchanged disabled enabled missing empty
    text value todo foo bar abc xyz xxx sk пароль 1 2 12 123 1234 12345 123456 12345678 456 789
"""
_STAND_IN = re.compile(f"(?:{'|'.join(sorted(_STAND_IN_WORDS.split(), key=len, reverse=True))}|[ _!.-])++")
#: A label or a message about a password, as in a form or a translation file.
_MESSAGE = re.compile(
    r"(?i)\b(?:pass(?:word|phrase|wort|e)s?|secrets?|tokens?|keys?|enter|required|must|should|invalid|please|least"
    r"|characters|optional|string|contraseña|senha|парол\w+)\b|[.:?]\Z"
)


def is_generated(value: str) -> bool:
    """Whether *value* reads as random characters, and not as words."""
    value = value[:_READ_CHARS]
    oddities = sum(map(value.count, "!#%^&*+~|;?\\")) + value.count("$", 1) + value.count("@", 1)
    for piece in _PIECE.findall(value):
        if piece.isdigit():
            oddities += 1 + len(piece) // 5
        else:
            lower = piece.lower()
            oddities += (len(piece) <= 2) + sum(lower[at : at + 2] not in _COMMON_PAIRS for at in range(len(piece) - 1))
    return len(value) >= 8 and " " not in value and oddities >= max(3, _MIN_ODDNESS * len(value))


def is_literal(value: str) -> bool:
    """Whether *value* is meant as it stands, and is not a variable, a path, a template or a blank to fill in."""
    if len(value) < 3 or _NEVER_SECRET.match(value) or _STAND_IN.fullmatch(value.lower()):
        return False
    return not _REFERENCE.fullmatch(value[:_READ_CHARS]) or is_generated(value) or bool(_CHOSEN.fullmatch(value))


def is_filled_in(token: str) -> bool:
    """Whether *token*, which has a vendor's form, is more than a blank in that form."""
    return not re.search(r"(?i:x{8}|[_-]your[_-])|YOUR_|EXAMPLE", token)


def is_token(value: str) -> bool:
    """Whether *value* is long and random enough to be a key or a token, whatever it is called."""
    return len(value) >= 12 and value.isascii() and is_generated(value) and is_literal(value)


def is_password(value: str) -> bool:
    """Whether *value*, standing unquoted among code or prose, is more like a password than a word or a name."""
    if len(value) < 6 or " " in value or not is_literal(value):
        return False
    if re.fullmatch(r"[\d/.:%,-]{,7}|\d+[a-z]{,2}-[a-z]+|[a-z_]*(?:password|passwd)\w*", value):  # 12/12, 32-byte
        return False
    return bool(re.search(r"\d|[^\W_][!@#$%^&*+=]+[^\W_]", value)) or is_generated(value)


def is_passphrase(value: str) -> bool:
    """Whether *value*, which has spaces, is a chosen phrase and not a message."""
    enough = value.count(" ") >= 2 or any(map(str.isdigit, value))
    return enough and is_literal(value) and not _MESSAGE.search(value)


def names_a_secret(value: str) -> bool:
    """Whether *value* is what a secret is called, as `postgres-creds-v2` or `access_token` is."""
    ending = r"(?i)(?:secret|token|key|cred(?:ential)?|cert|tls|password|config|auth)s?(?:[_./-]|\d*\Z)"
    return not is_generated(value) and re.search(ending, value) is not None
