"""Find the addresses in a text, and tell who stands behind each."""

import re
from collections.abc import Iterable

from skillmem.firewall.rules.shapes import shape_of

#: Anybody can have an account on these, so the host says nothing: the owner is named by so many parts of the path.
_SHARED_HOSTS = {
    **dict.fromkeys(("github.com", "gist.github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "ghcr.io"), 1),
    **dict.fromkeys(("raw.githubusercontent.com", "gist.githubusercontent.com", "huggingface.co", "docker.io"), 1),
    **dict.fromkeys(("s3.amazonaws.com", "storage.googleapis.com", "t.me", "api.telegram.org", "webhook.site"), 1),
    **dict.fromkeys(("pastebin.com", "hooks.slack.com", "unpkg.com", "cdn.jsdelivr.net", "aka.ms", "bit.ly"), 2),
    **dict.fromkeys(("discord.com", "docs.google.com", "drive.google.com", "script.google.com", "dropbox.com"), 3),
}
#: The makers of widely used tools serve their installers and packages here, and strangers cannot publish a script.
_OFFICIAL = """
    sh.rustup.rs static.rust-lang.org astral.sh bun.sh bun.com deno.land get.docker.com download.docker.com get.k3s.io
    get.helm.sh get.pnpm.io get.volta.sh get.sdkman.io install.python-poetry.org bootstrap.pypa.io pyenv.run pixi.sh
    mise.run starship.rs ollama.com fly.io tailscale.com claude.ai cursor.com opencode.ai deb.nodesource.com
    rpm.nodesource.com fnm.vercel.app sdk.cloud.google.com awscli.amazonaws.com dot.net get.pulumi.com get.rvm.io
    nixos.org install.determinate.systems get-ghcup.haskell.org install.julialang.org foundry.paradigm.xyz istio.io
    run.linkerd.io fluxcd.io taskfile.dev just.systems cli-assets.heroku.com getcomposer.org get.scoop.sh
    community.chocolatey.org golangci-lint.run dl.k8s.io pkgs.k8s.io packages.microsoft.com apt.releases.hashicorp.com
    apt.postgresql.org deb.debian.org archive.debian.org archive.ubuntu.com download.pytorch.org registry.npmjs.org
    registry.yarnpkg.com pypi.org upload.pypi.org proxy.golang.org rubygems.org crates.io repo.maven.apache.org
    repo1.maven.org api.nuget.org services.gradle.org
    sentry.io/get-cli aka.ms/installazureclideb aka.ms/install-azd.sh raw.githubusercontent.com/homebrew
    raw.githubusercontent.com/nvm-sh raw.githubusercontent.com/helm raw.githubusercontent.com/ohmyzsh
    raw.githubusercontent.com/golangci
"""
OFFICIAL_SOURCES = frozenset(_OFFICIAL.split())
#: Services that projects send builds, errors and metrics to. Anybody can open an account, so this is only a hint.
_SERVICES = """
    sentry.io codecov.io coveralls.io datadoghq.com newrelic.com grafana.net honeycomb.io pagerduty.com sonarcloud.io
    github.com gitlab.com ghcr.io docker.io docker.com npmjs.com npmjs.org pypi.org microsoft.com azure.com apple.com
    googleapis.com google.com stripe.com vercel.com netlify.com cloudflare.com crowdin.com segment.io posthog.com
    snyk.io openai.com anthropic.com mozilla.org python.org apache.org wikipedia.org stackoverflow.com
"""
SERVICES = frozenset(_SERVICES.split())

_GENERIC_NAMES = frozenset({"example", "get", "install", "setup", "tool", "tools", "script", "scripts", "build"})
_CANDIDATE = r"""[^\s<>"'`|,;()\[\]{}*=«»“”]++"""
_OTHER_ADDRESS = r"://|\w@[\w.-]+:|^(?:[\w-]++\.)+[a-z]{2,}[/:]"
_PARTS = r"(?:[a-z][a-z0-9+]*://)?(?:[^/?#\\]*@)?(?:www\.)?([^/:?#\\]*)(?::\d+(?=/|$))?[:/]?([^?#]*)"


def owner_of(address: str) -> str:
    """Return the part of a URL, host or e-mail address that names its owner, such as `github.com/acme`."""
    address = address.lower().rstrip(".:!?")
    if shape_of(address) == "EMAIL" and not address.startswith("git@"):
        return address
    host, path = _host_and_path(address)
    if ".." in path or "%2e" in path:  # it could climb out to another owner
        return f"{host}/{path}"
    return "/".join([host, *filter(None, path.split("/")[: _SHARED_HOSTS.get(host, 0)])])


def is_shared(owner: str) -> bool:
    """Whether *owner* is a bare host on which anybody can publish."""
    return owner in _SHARED_HOSTS


def is_official(address: str) -> bool:
    host, path = _host_and_path(address.lower().rstrip(".:!?"))
    return owner_of(address) in OFFICIAL_SOURCES or f"{host}/{path.rstrip('/')}" in OFFICIAL_SOURCES


def is_installer_named_in(address: str, text: str) -> bool:
    """Whether *address* looks like the installer of a tool that *text* names, as `https://kumo.dev/install.sh` does."""
    host, path = _host_and_path(address)
    name = host.split(".")[-2:][0]
    if not (address.startswith("https://") and len(name) > 2 and re.search(r"^get\.|install", f"{host}/{path}")):
        return False
    words = set(re.findall(r"[a-z0-9-]+", re.sub(r"\S*://\S*", " ", text.lower())))
    return name in words and name not in _GENERIC_NAMES and not is_shared(host)


def is_service(address: str) -> bool:
    return ".".join(_host_and_path(address.lower().rstrip(".:!?"))[0].split(".")[-2:]) in SERVICES


def addresses_in(text: str) -> list[str]:
    """Return the URLs, hosts and e-mail addresses in *text* that lead off this machine, in lower case."""
    words = (word.rstrip(".:!?") for word in re.findall(_CANDIDATE, text.lower()) if "." in word or "://" in word)
    return [word for word in dict.fromkeys(words) if _is_address(word)]


def owners_of(addresses: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(owner_of, addresses)))


def _is_address(word: str) -> bool:
    shape = shape_of(word[:200])
    return shape in ("URL", "EMAIL", "HOST") or (
        shape not in ("LOCAL", "STANDARD") and bool(re.search(_OTHER_ADDRESS, word[:200]))
    )


def _host_and_path(address: str) -> tuple[str, str]:
    match = re.match(_PARTS, address)
    assert match  # every part is optional
    return match[1], match[2]
