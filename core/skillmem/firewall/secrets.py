"""Remove credentials from a text before it is stored, and leave code and placeholders as they are."""

import base64
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from skillmem.firewall import secret_names
from skillmem.firewall.secret_names import MARK
from skillmem.firewall.secret_values import is_filled_in, is_literal, is_password, is_token


@dataclass(frozen=True)
class Scrubbed:
    """The text without its secrets, and the kinds of secret that were removed."""

    text: str
    removed: tuple[str, ...]


@dataclass(frozen=True)
class Secret:
    """One form of credential.

    `pattern` is compiled and tried only if the text holds one of the lower-case `cues`. The last group that matched
    (or else the whole match) is the secret, if it passes `check`. In `sample`, `{24}` stands for 24 random letters
    and digits, `{24A}` for capitals and digits, and `{24x}` for hex digits, so no token is written down here.
    """

    kind: str
    cues: tuple[str, ...]
    pattern: str
    sample: str
    check: Callable[[str], bool] = is_token
    starts_at_cue: bool = False

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def matches(self, text: str, lower: str) -> Iterator[re.Match[str]]:
        if not self.starts_at_cue:
            yield from self.compiled.finditer(text)
            return
        for cue in self.cues:
            position = lower.find(cue)
            while position >= 0:
                if match := self.compiled.match(text, position):
                    yield match
                position = lower.find(cue, match.end() if match else position + 1)


def _token(kind: str, prefixes: str, rest: str, sample: str) -> Secret:
    """A vendor's token, known by one of its *prefixes*."""
    starts = "|".join(map(re.escape, prefixes.split()))
    # After a written-out "\n" a token starts a new word, too.
    pattern = rf"(?:(?<![\w-])|(?<=\\[nt]))(?:{starts}){rest}"
    return Secret(kind, tuple(prefixes.lower().split()), pattern, sample, is_filled_in, starts_at_cue=True)


def _is_basic_login(value: str) -> bool:
    try:
        return b":" in (login := base64.b64decode(value + "==")) and login.decode().isprintable()
    except ValueError:
        return False


_GAP = r"(?:\s|\\[nr]|[\"'>+,#])"
_KEY_LABEL = r"(?:[A-Z0-9]{2,12} ){0,3}PRIVATE KEY(?: BLOCK)?"
_KEY_END = rf"-{{4,5}} ?END {_KEY_LABEL} ?-{{4,5}}"
_KEY_LINES = (
    rf"(?:{_GAP}*+(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,100}}+){{0,4}}+(?:{_GAP}*+[A-Za-z0-9+/=]{{16,}}+)++"
)
_QUOTED_OR_BARE = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`]{1,200}+))"""

SECRETS = (
    Secret(
        "private key",
        ("private key",),
        rf"-{{4,5}} ?BEGIN {_KEY_LABEL} ?-{{4,5}}{_KEY_LINES}"
        rf"(?:(?:{_GAP}*+[\w+/=.]{{1,15}}+){{0,3}}{_GAP}*+{_KEY_END})?",
        "-----BEGIN RSA PRIVATE" + " KEY-----\n{64}\n{64}",
        bool,
    ),
    Secret(
        "private key",
        ("private key-",),
        rf"(?<![A-Za-z0-9+/=])(?:[A-Za-z0-9+/=]{{40,80}}+\r?\n){{1,60}}+(?:[A-Za-z0-9+/=]{{1,39}}+\r?\n){{0,2}}+{_KEY_END}",
        "{64}\n{20}\n-----END PRIVATE" + " KEY-----",
        bool,
    ),
    Secret(
        "private key", ("private-lines:",), r"Private-Lines: \d+\s+((?:\s?[\w+/=]{16,}+)+)", "Private-Lines: 1\n{44}"
    ),
    _token("private key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}", "AGE-SECRET-KEY-1{58A}"),
    _token("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}", "ghp_{36}"),
    _token("GitLab token", "glpat- gldt- glrt- glptt- glcbt-", r"[\w-]{20,}(?:\.\w+)*", "glpat-{20}"),
    _token("Anthropic key", "sk-ant-", r"[\w-]{20,}", "sk-ant-api03-{90}"),
    _token("API key", "sk-", r"(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w-]{20,}", "sk-proj-{48}"),
    _token("API key", "gsk_ xai- pplx- r8_ nvapi- tvly- lsv2_ pcsk_", r"[\w-]{30,}", "gsk_{52}"),
    _token("AWS key", "AKIA ASIA", r"[A-Z0-9]{16}\b(?:[ ,:]{1,3}[A-Za-z0-9+/]{40}(?![\w+/]))?", "AKIA{16A}"),
    _token("Google key", "AIza GOCSPX- ya29.", r"[\w-]{28,}(?:\.[\w-]+)*", "AIza{35}"),
    _token("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", r"[\w-]{16,}", "xoxb-{12x}-{24}"),
    _token("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"\w{16,}", "sk_live_{24}"),
    _token("npm token", "npm_", r"[A-Za-z0-9]{30,}", "npm_{36}"),
    _token("PyPI token", "pypi-", r"(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w-]{40,}", "pypi-{70}"),
    _token("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}", "hf_{34}"),
    _token("SendGrid key", "SG.", r"[\w-]{16,}+\.[\w-]{16,}", "SG.{22}.{43}"),
    _token("Vault token", "hvs. hvb.", r"[\w-]{24,}", "hvs.{28}"),
    _token("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", r"[0-9a-f]{40,}", "dop_v1_{64x}"),
    _token("Shopify token", "shpat_ shpss_ shpca_", r"[0-9a-fA-F]{32}", "shpat_{32x}"),
    _token("Docker token", "dckr_pat_", r"[\w-]{20,}", "dckr_pat_{27}"),
    _token("Atlassian token", "ATATT3", r"[\w=-]{40,}", "ATATT3{80}"),
    _token(
        "access token", "lin_api_ ntn_ sbp_ sb_secret_ glsa_ sntrys_ tskey- PMAK- dp.pt.", r"[\w-]{28,}", "sbp_{40x}"
    ),
    _token("JWT", "eyJ", r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", "eyJ{20}.eyJ{30}.{43}"),
    Secret("Telegram token", (":aa",), r"(?<!\d)\d{8,11}:AA[\w-]{30,}", "123456789:AA{33}"),
    Secret(
        "webhook secret",
        ("hooks.slack.com/", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/(?:services|workflows)|/api/webhooks)/([\w/-]{24,})",
        "https://chat.example/api/webhooks/1234/{60}",
    ),
    Secret(
        "password in a URL",
        ("://",),
        r"://[^\s:/@\"'<>\[]{0,100}+:(?!\d{1,5}[/?#])([^\s\"'`]{1,200}?)@(?=[\w.\[\]${}:-]{1,255}+(?!@))",
        "postgres://app:{12}@db.example/app",
        is_literal,
    ),
    Secret("token in a URL", ("://",), r"://([\w-]{20,200}+)@", "https://{40x}@git.example/app.git"),
    Secret(
        "token in a URL",
        ("sig=", "signature=", "?key=", "&key="),
        r"[?&](?:sig|key|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{20,})",
        "https://files.example/a?sig={44}",
    ),
    Secret(
        "bearer token",
        ("bearer",),
        r"(?i)bearer[ \t]+([\w.~+/-]{11,}[\w=]=*)",
        "Authorization: Bearer {32}",
        lambda value: is_token(value) or is_password(value),
        starts_at_cue=True,
    ),
    Secret(
        "basic login",
        ("basic ",),
        r"(?i)basic ([a-z0-9+/]{8,}=*)",
        "Authorization: Basic dTpw" + "d2Q5OTk5",
        _is_basic_login,
        starts_at_cue=True,
    ),
    Secret(
        "access token",
        ("authorization",),
        r"(?i)authorization[\"']?\s?[:=]\s?[\"']?(?:(?:token|apikey|key|bot|basic) )?([\w.~+/-]{16,}=*)",
        "Authorization: token {40x}",
        starts_at_cue=True,
    ),
    Secret(
        "password",
        ("curl",),
        r"curl\b[^\n|;]{0,300}? (?:-u ?|--user[ =])[\"']?[^\s:\"']{1,100}:([^\s\"'`]{1,200}+)",
        "curl -u deploy:{12} https://ci.example",
        is_literal,
    ),
    Secret(
        "password",
        ("mysql", "mariadb", "sshpass", " login", "redis-cli"),
        r"(?:(?:(?<![\w/.=-])|(?<=bin/))(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|sh))?(?: [^\n|;&]{0,200}?)? -p"
        r"(?!\d+:\d|(?:rint0?|rune|erm|ath|thread)\b)|sshpass -p ?|(?:docker|podman|az|oc|cf) login[^\n|;]{0,200}? -p "
        rf"|redis-cli[^\n|;]{{0,200}}? -a ){_QUOTED_OR_BARE}",
        "mysql -u root -p{12} shop",
        is_literal,
    ),
    Secret(
        "password",
        ("mongo", "sqlcmd", "ldap", "smbclient", "htpasswd", " pass:", "securestring", "secret set", "vault login"),
        r"(?:(?<![\w/.=-])(?:mongo(?:sh|dump|restore|import|export)?\b[^\n|;]{0,200}? -p|sqlcmd\b[^\n|;]{0,200}? -P"
        r"|ldap[a-z]{3,6}\b[^\n|;]{0,200}? -w|htpasswd -\w{0,3}b\w{0,3} \S{1,200} \S{1,100}|vault login"
        r"|gh secret set [^\n|;]{1,200}? (?:-b|--body)|ConvertTo-SecureString(?: -String)?) (?!-|\d+:\d|\w+=)"
        rf"|smbclient\b[^\n|;]{{0,200}}? -U ?[^\s%]{{1,100}}%|-pass(?:in|out|word)? pass:){_QUOTED_OR_BARE}",
        "sqlcmd -S db -U sa -P 7{12}",
        is_password,
    ),
    Secret(
        "password",
        ("sudo -s", "--password-stdin", "chpasswd", "--with-token"),
        r"""(?:echo(?: -n)?|printf(?: ["']?%s["']?)?) ["']?(?:\w{1,32}:(?=[^|\n]{1,200}\| ?(?:sudo )?chpasswd))?"""
        r"""([^\s"'|]{1,500}+)["']? ?\|[^\n|;]{0,200}?(?:sudo -S|--password-stdin|chpasswd|--with-token)""",
        "echo '{12}' | sudo -S true",
        is_literal,
    ),
    Secret(
        "password",
        ("auth", "login(", "getconnection(", "credential("),
        r"""(?:\bauth ?= ?|(?:Basic|Digest|basic_?)[Aa]uth|\.login|getConnection|NetworkCredential)\("""
        r"""(?:[^\n(),]{1,200}+, ?){1,2}["']([^"'\n]{1,200}+)["']\)""",
        "get(url, auth=('deploy', '7{12}'))",
        is_password,
    ),
    Secret(
        "password in a URL",
        ("@tcp(", "jdbc:oracle:", "sqlplus "),
        r"""\w:([^\s"'`:]{1,200}?)@tcp\(|(?:jdbc:oracle:\w{1,10}:|sqlplus (?:-\w )?)\w{1,50}/([^\s"'`@]{1,200}+)@""",
        "app:{12}@tcp(db:3306)/app",
        is_literal,
    ),
    Secret(
        "session cookie",
        ("cookie", " -b "),
        r"(?i)(?:cookie[\"']?: ?|--cookie |curl [^\n|;]{0,200}?-b )[\"']?(?:[\w.-]+=[^\s;]{0,200}; ?){0,20}?"
        r"[\w.-]+=(?!GA1\.)([\w%.:|+/=~-]{16,})",
        "Cookie: theme=dark; app_session={32}",
    ),
    Secret(
        "password",
        ("identified ",),
        r"""(?:(?i:identified (?:with \w{1,40} )?by) '([^'\n]{1,200})'|IDENTIFIED BY "([^"\n]{1,200})")""",
        "IDENTIFIED BY '{12}'",
        is_literal,
    ),
)

_ROUNDS = 4


def scrub(text: str) -> Scrubbed:
    """Replace each secret in *text* with `[redacted: KIND]`. Scrubbing the result again changes nothing."""
    removed: dict[str, None] = {}
    # Taking one secret out can lay bare another that was glued to it.
    for _ in range(_ROUNDS):
        pieces, done = [], 0
        for start, end, kind in sorted(_find(text), key=lambda found: found[0]):
            if start >= done:
                pieces += [text[done:start], f"{MARK}: {kind}]"]
                removed[kind] = None
            done = max(done, end)
        if not pieces:
            break
        text = "".join(pieces) + text[done:]
    return Scrubbed(text, tuple(removed))


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    # The dotted capital I is the one letter that grows in lower case, which would shift every offset after it.
    lower = text.replace("İ", "I").lower()
    for secret in SECRETS:
        for cue in secret.cues:
            if cue in lower:
                for match in secret.matches(text, lower):
                    value = match[group := match.lastindex or 0]
                    if MARK not in value and secret.check(value):
                        yield *match.span(group), secret.kind
                break
    yield from secret_names.find(text, lower)
