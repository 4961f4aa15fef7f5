"""Tools that do one job. Advice on one of them reads much like the answer to a question on another, and is not."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, lru_cache

from skillmem.memory import GLOBAL, RULES, Memory

#: An entry for each job, a comma between rivals, and for each rival the names that give it away. A name that is often
#: a plain word or a person's (node, spring, express, julia) is left out.
_JOBS = (
    # Languages, with their frameworks and package managers.
    """python py pip pytest django flask fastapi pandas numpy matplotlib sqlalchemy alembic pydantic conda jupyter,
    javascript js typescript ts jsx tsx nodejs npm npx pnpm yarn deno react vue svelte angular nextjs jest vitest
    webpack vite eslint prisma jquery, ruby rb rails activerecord rspec bundler gemfile irb,
    java jvm kotlin scala groovy android gradle maven junit hibernate flyway sbt clojure, golang goroutine gofmt,
    rust cargo rustc tokio, swift swiftui xcode cocoapods uikit, c# f# csharp dotnet nuget unity blazor,
    c++ cpp cmake qt gcc clang, php laravel symfony wordpress drupal, elixir erlang phoenix ecto iex,
    dart flutter, haskell ghc cabal, ocaml reasonml, perl, lua, matlab, zig""",
    """postgres postgresql psql, mysql mariadb, sqlite sqlite3, mongo mongodb, redis, oracle, mssql, cassandra,
    dynamodb, elasticsearch opensearch, bigquery, snowflake, clickhouse""",
    "git github gitlab, mercurial hg, svn subversion, perforce",
    "vim neovim nvim, emacs, vscode, intellij pycharm jetbrains",
    "bash zsh, powershell pwsh",
    "aws s3 ec2, azure, gcp gcloud firebase, heroku, vercel, netlify, cloudflare",
    "terraform opentofu, pulumi, cloudformation cdk, ansible",
    "nginx, apache httpd, caddy, traefik, haproxy",
    "kafka, rabbitmq, sqs",
    "playwright, cypress, selenium, puppeteer",
    "brew homebrew, apt dpkg, dnf yum rpm, pacman, chocolatey choco winget",
)
#: An address is read as one word, which names nothing.
_WORD = re.compile(r"https?://\S+|[cf](?:\+\+|#)|\w+")
#: Where "go" is the language.
_GO = re.compile(r"```go\b|[a-z] Go\b|\bgo\.mod\b")
_FENCE = re.compile(r"```[\w+#]+")
#: The characters of a memory that are read.
_READ = 5000


def on_another_tool(memory: Memory, question: str) -> bool:
    """Whether *memory* is about a rival of a tool in *question*, and names none of the question's own.

    A rule or a project's memory never is: "we use Postgres" is just what a request for MySQL needs.
    """
    if memory.scope != GLOBAL or memory.kind in RULES or not (asked := _tools(question)):
        return False
    named = _tools(memory.text[:_READ])
    if not asked.keys().isdisjoint(named):
        return False
    # One mention in a body is an aside: "first seen with pip".
    heading = " ".join((memory.title, *memory.tags, *memory.topics, *_FENCE.findall(memory.body[:_READ])))
    subjects = {*_tools(heading), *(tool for tool, count in named.items() if count > 1)}
    return not {job for job, _ in asked}.isdisjoint(job for job, _ in subjects)


@lru_cache(maxsize=64)
def _tools(text: str) -> Mapping[tuple[int, int], int]:
    """How often *text* names each tool, which is given as its job and its number among the rivals."""
    places = _places()
    words = [*_WORD.findall(text.lower()), *(["golang"] * len(_GO.findall(text)))]
    return Counter(places[word] for word in words if word in places)


@cache
def _places() -> dict[str, tuple[int, int]]:
    return {
        name: (job, rival)
        for job, rivals in enumerate(_JOBS)
        for rival, names in enumerate(rivals.split(","))
        for name in names.split()
    }
