"""Find the addresses of the outside content that a tool call took in."""

import re
from collections.abc import Iterable, Iterator

from skillmem import shell
from skillmem.agents.events import Action, Tool
from skillmem.agents.tools import SERVER
from skillmem.text import replace_surrogates

SEARCH = "web-search"
MAX_ADDRESSES = 10
MAX_ADDRESS_CHARS = 250

_URL = r"""(?i)\b(?:https?|ftp)://[^\s<>"'`\\|(){}]+"""
_DEPENDENCY = (
    r"(?:^|/)((?:node_modules|site-packages|dist-packages|vendor|third[_-]party|bower_components|Pods|gems"
    r"|\.cargo/(?:registry|git)|pkg/mod|\.m2/repository|\.pub-cache|\.nuget/packages)/.+)"
)
#: Most commands hold none of these, and are not parsed.
_HINTS = (
    *("://", "curl", "wget", "http", "xh ", "lynx", "w3m", "aria2c", "iwr", "irm ", "invoke-", "gh ", "glab ", "jira "),
    *("acli ", "tea ", "clone", " view ", " info ", "node_modules", "-packages", "vendor", "third", "bower_", "pods/"),
    *("gems/", ".cargo", "pkg/mod", ".m2/", ".pub-cache", ".nuget"),
)
_FETCHERS = r"curl|wget|https?|xh|lynx|w3m|aria2c|iwr|irm|invoke-(?:webrequest|restmethod)"
_VIEWERS = r"cat|bat|head|tail|less|more|sed|awk|nl|[ef]?grep|rg|ag|jq|type|get-content|gc|select-string|findstr|glow"
#: These take an address as text, and fetch nothing.
_INERT = rf"{_VIEWERS}|echo|printf|export|cd|ls|tee|open|xdg-open|skillmem|memwall"
_TRACKERS = r"gh|glab|tea|jira|acli"
_TICKET_VERBS = ("api", "search", "view", "list", "ls", "diff", "download", "checkout", "clone", "status")
_INTERPRETERS = ("python", "py", "node", "ruby", "perl", "php")
_PRIVATE_PARAMETER = r"(?i)[^=]*(?:key|token|secret|sig|auth|pass|code|session|credential)[^=]*=.*|.*[\w%+/-]{25}.*"


def is_ours(tool: Tool) -> bool:
    """Return whether *tool* is one of our MCP tools."""
    return tool.action is Action.MCP and (SERVER in tool.server or (not tool.server and tool.name.startswith("mem_")))


def taken_in(tool: Tool) -> list[str]:
    """Return the outside addresses that *tool* read. Its output belongs to the first."""
    found = list(dict.fromkeys(_addresses(tool)))[:MAX_ADDRESSES]
    if not found:
        return []
    from skillmem.firewall.secrets import scrub

    return [scrub(replace_surrogates(each[:2000])).text[:MAX_ADDRESS_CHARS] for each in found]


def web_address(url: str) -> str:
    """Return *url* without a login, a fragment, or a parameter that could be a credential."""
    scheme, _, rest = url.strip().partition("://") if "://" in url else ("https", "", url.strip())
    place, _, query = rest.partition("#")[0].rstrip(".,;").partition("?")
    host, slash, path = place.partition("/")
    kept = "&".join(part for part in query[:500].split("&") if not re.fullmatch(_PRIVATE_PARAMETER, part))
    return f"{scheme.lower()}://{host.rpartition('@')[2].lower()}{slash}{path}{'?' if kept else ''}{kept}"


def covers(source: str, address: str) -> bool:
    """Return whether *address* is *source* or lies under it: a site's page, a server's tool, a package's file."""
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
        yield from _in_shell(tool.command[:50_000])


def _urls(text: str) -> list[str]:
    return [web_address(url) for url in re.findall(_URL, text[:50_000])[: 4 * MAX_ADDRESSES]]


def _dependencies(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if inside := re.search(_DEPENDENCY, name.replace("\\", "/")):
            yield f"file:{inside[1]}"


def _in_shell(line: str) -> Iterator[str]:
    lower = line.lower()
    if not any(hint in lower for hint in _HINTS):
        return
    in_line = _urls(line)
    for found in shell.invocations(line):
        if found.program in _INTERPRETERS and "<<" in line:  # its code is in a here-document
            yield from in_line
        elif found.words and found.program not in shell.SHELLS:  # a shell's commands follow it
            yield from _by_program(found.program, found.words[1:], in_line)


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
    """Yield the address of a download from a bare host, or from an address in a variable."""
    if plain:
        host = re.fullmatch(r"(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?", plain[-1])
        yield web_address(host[0]) if host else f"shell:{program}"
