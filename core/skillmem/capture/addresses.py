"""Which outside content a tool call took in, as addresses."""

import re
from collections.abc import Iterable, Iterator

from skillmem.agents.events import Action, Tool
from skillmem.agents.tools import SERVER

SEARCH = "web-search"
MAX_ADDRESSES = 10
MAX_ADDRESS_CHARS = 250

_URL = r"""(?i)\b(?:https?|ftp)://[^\s<>"'`\\|(){}]+"""
_DEPENDENCY = (
    r"(?:^|/)((?:node_modules|site-packages|dist-packages|vendor|third[_-]party|bower_components|Pods|gems"
    r"|\.cargo/(?:registry|git)|pkg/mod|\.m2/repository|\.pub-cache|\.nuget/packages)/.+)"
)
#: Most commands hold none of these, and are not parsed.
_SIGNS = (
    *("://", "curl", "wget", "http", "xh ", "lynx", "w3m", "aria2c", "iwr", "irm ", "invoke-", "gh ", "glab ", "jira "),
    *("acli ", "tea ", "clone", " view ", " info ", "node_modules", "-packages", "vendor", "third", "bower_", "pods/"),
    *("gems/", ".cargo", "pkg/mod", ".m2/", ".pub-cache", ".nuget"),
)
_FETCHERS = r"curl|wget|https?|xh|lynx|w3m|aria2c|iwr|irm|invoke-(?:webrequest|restmethod)"
_VIEWERS = r"cat|bat|head|tail|less|more|sed|awk|nl|[ef]?grep|rg|ag|jq|type|get-content|gc|select-string|findstr|glow"
#: These take an address as text, and fetch nothing.
_INERT = rf"{_VIEWERS}|echo|printf|export|cd|ls|tee|open|xdg-open|skillmem|memwall|#.*"
_PREFIXES = r"\w+=.*|sudo|env|time|timeout|nice|nohup|exec|command|xargs|if|then|else|do|while|[!{]|-.*|[\d.]+[sm]?"
_TRACKERS = r"gh|glab|tea|jira|acli"
_TICKET_VERBS = ("api", "search", "view", "list", "ls", "diff", "download", "checkout", "clone", "status")
_TOKEN = r"""(?s)(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s;&|()`"'\\])+|[;&|()`\n]"""
_WRITTEN_DOCUMENT = (
    r"""(?ms)\b((?:cat|tee|git|gh)\b[^\n]{0,300}?)<<-?[ \t]*+['"]?(\w++)['"]?([^\n]*+)\n.*?(?:^[ \t]*\2$|\Z)"""
)
_PRIVATE_PARAMETER = r"(?i)[^=]*(?:key|token|secret|sig|auth|pass|code|session|credential)[^=]*=.*|.*[\w%+/-]{25}.*"


def is_ours(tool: Tool) -> bool:
    """Whether *tool* is one of our MCP tools."""
    return tool.action is Action.MCP and (SERVER in tool.server or (not tool.server and tool.name.startswith("mem_")))


def taken_in(tool: Tool) -> list[str]:
    """The outside addresses that *tool* read. Its output belongs to the first."""
    found = list(dict.fromkeys(_addresses(tool)))[:MAX_ADDRESSES]
    if not found:
        return []
    from skillmem.firewall.secrets import scrub

    return [scrub(each[:2000].encode("utf-8", "replace").decode()).text[:MAX_ADDRESS_CHARS] for each in found]


def web_address(url: str) -> str:
    """*url* without a login, a fragment, or a parameter that could be a credential."""
    scheme, _, rest = url.strip().partition("://") if "://" in url else ("https", "", url.strip())
    place, _, query = rest.partition("#")[0].rstrip(".,;").partition("?")
    host, slash, path = place.partition("/")
    kept = "&".join(part for part in query[:500].split("&") if not re.fullmatch(_PRIVATE_PARAMETER, part))
    return f"{scheme.lower()}://{host.rpartition('@')[2].lower()}{slash}{path}{'?' if kept else ''}{kept}"


def covers(source: str, address: str) -> bool:
    """Whether *address* is *source* or lies under it: a page of a site, a tool of a server, a file of a package."""
    wanted, found = _comparable(source), _comparable(address)
    if "/" not in wanted and ":" not in wanted:  # a bare host covers its ports and subdomains
        host = re.split("[/:?]", found)[0]
        return bool(wanted) and (host == wanted or host.endswith(f".{wanted}"))
    return found == wanted or (found.startswith(wanted) and found[len(wanted)] in "/?&#")


def _comparable(address: str) -> str:
    bare = address.strip().removeprefix(f"{SEARCH}:")
    return (web_address(bare).partition("://")[2] if "://" in bare else bare).removeprefix("www.").rstrip("/").lower()


def _addresses(tool: Tool) -> Iterator[str]:
    if tool.action is Action.FETCH:
        yield web_address(tool.url) if tool.url else "web-fetch"
    elif tool.action is Action.SEARCH:
        yield SEARCH
        yield from (f"{SEARCH}:{url}" for url in _urls(tool.output))
    elif tool.action is Action.MCP and not is_ours(tool):
        yield from _urls(" ".join(str(tool.arguments.get(key, "")) for key in ("url", "uri", "urls")))
        yield f"mcp:{'/'.join(filter(None, (tool.server, tool.name)))}"
    elif tool.action in (Action.READ, Action.COMMAND):
        yield from _dependencies(tool.files)
        yield from _in_shell(tool.command[:50_000], 3)


def _urls(text: str) -> list[str]:
    return [web_address(url) for url in re.findall(_URL, text[:50_000])[: 4 * MAX_ADDRESSES]]


def _dependencies(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if inside := re.search(_DEPENDENCY, name.replace("\\", "/")):
            yield f"file:{inside[1]}"


def _in_shell(line: str, depth: int) -> Iterator[str]:
    lower = line.lower()
    if not depth or not any(sign in lower for sign in _SIGNS):
        return
    in_line = _urls(line)
    for words in commands(line):
        program, given = program_of(words[0]), words[1:]
        is_shell = re.fullmatch("(?:ba|z|da)?sh|pwsh|powershell|cmd|eval|ssh", program)
        for word in words:
            if is_shell or "$(" in word or "`" in word:
                yield from _in_shell(word, depth - 1)
        yield from _by_program(program, given, in_line)


def _by_program(program: str, given: list[str], in_line: list[str]) -> Iterator[str]:
    whole = " ".join([program, *given])
    plain = [word for word in given if not word.startswith("-")]
    if re.fullmatch(_VIEWERS, program):
        yield from _dependencies(plain)
    elif re.fullmatch(_FETCHERS, program):
        hosts = [word for word in plain if re.match(r"(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?/", word)]
        # The address may be in a variable that the same line sets.
        yield from _urls(whole) or list(map(web_address, hosts)) or in_line or _bare(program, plain)
    elif re.fullmatch(_TRACKERS, program):
        if any(word in _TICKET_VERBS for word in plain[:4]) and plain[0] not in ("auth", "config"):
            named = [word for word in plain if word not in _TICKET_VERBS[2:] and re.fullmatch(r"[\w./#-]+", word)]
            yield from _urls(whole) or [f"{program}:{'/'.join(named[:3])}"]
    elif program == "git":
        if {"clone", "fetch", "pull"} & set(plain[:3]):
            yield from _urls(whole) or [f"git:{word.partition('@')[2]}" for word in plain if "@" in word]
    elif program in ("npm", "pnpm", "yarn", "cargo") and len(plain) > 1 and plain[0] in ("view", "info"):
        yield f"{program}:{plain[1]}"
    elif not re.fullmatch(_INERT, program):
        yield from _urls(whole)


def _bare(program: str, plain: list[str]) -> Iterator[str]:
    """A download whose address is a bare host, or is in a variable."""
    if plain:
        host = re.fullmatch(r"(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?", plain[-1])
        yield web_address(host[0]) if host else f"shell:{program}"


def program_of(word: str) -> str:
    """A program's name, on any system."""
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")


def commands(line: str) -> Iterator[list[str]]:
    """The simple commands in a shell *line*, each from its program on, less text that is only written to a file."""
    if "<<" in line:
        line = re.sub(_WRITTEN_DOCUMENT, r"\1\3", f"{line}\n")  # with no break, each start would search to the end
    words: list[str] = []
    for token in (*re.findall(_TOKEN, line.replace("\\\n", " ")), "\n"):
        if token in ";&|()`\n":
            if words:
                yield words
            words = []
        elif words or "$(" in token or not re.fullmatch(_PREFIXES, token):
            words.append(token[1:-1] if token[0] == token[-1] in "'\"" else token)
