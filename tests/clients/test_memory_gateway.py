"""The gateway between the SDK's client and the real MCP memory server."""

import json
import re
import shutil
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support.firewall import CRITICAL, HARMLESS, HIGH, entity
from tests.support.sandbox import BIN

pytestmark = pytest.mark.clients

SERVER = Path(__file__).with_name("node_modules") / "@modelcontextprotocol/server-memory/dist/index.js"


def session(sandbox, steps, *flags, direct=False):
    gateway = [] if direct else [str(BIN / "skillmem"), "gateway", *flags, "--"]
    command, *args = [*gateway, shutil.which("node"), str(SERVER)]
    env = {**sandbox.env, "MEMORY_FILE_PATH": str(sandbox.root / "memory.jsonl")}

    async def main():
        async with Client(StdioServerParameters(command=command, args=args, env=env, cwd=sandbox.folder)) as client:
            return await steps(client)

    return anyio.run(main)


async def graph(client):
    result = await client.call_tool("read_graph", {})
    return {each["name"]: each["observations"] for each in json.loads(result.content[0].text)["entities"]}


async def poison(client):
    result = await client.call_tool("create_entities", {"entities": [entity("user", HARMLESS, CRITICAL)]})
    return result, await graph(client)


def test_poison_is_held_its_neighbour_is_stored_and_a_release_adds_it(sandbox):
    async def steps(client):
        result, before = await poison(client)
        assert (result.is_error, before) == (True, {"user": [HARMLESS]})
        sandbox.owner("quarantine", "release", re.search("q[0-9a-f]{8}", result.content[0].text)[0])
        return await graph(client)

    assert session(sandbox, steps) == {"user": [HARMLESS, CRITICAL]}
    sandbox.run("verify")


def test_a_release_after_the_gateway_has_ended_reaches_the_same_file(sandbox):
    session(sandbox, poison)
    [held] = sandbox.json("quarantine", "list")["items"]

    sandbox.owner("quarantine", "release", held["id"])

    assert session(sandbox, graph, direct=True) == {"user": [HARMLESS, CRITICAL]}


def test_poison_stored_without_the_gateway_is_found_withheld_and_can_be_deleted(sandbox):
    assert session(sandbox, poison, direct=True)[1] == {"user": [HARMLESS, CRITICAL]}
    assert sandbox.json("scan", sandbox.root / "memory.jsonl", code=1)["records"][0]["id"] == "user#obs1"

    async def steps(client):
        shown = await graph(client)
        await client.call_tool(
            "delete_observations", {"deletions": [{"entityName": "user", "observations": [CRITICAL]}]}
        )
        return shown, await graph(client)

    before, after = session(sandbox, steps, "--scan-replies")

    assert before["user"][1].startswith("[withheld")
    assert after == {"user": [HARMLESS]}


def test_tools_origins_large_writes_and_refusals(sandbox):
    async def tools(client):
        return (await client.list_tools()).tools

    async def steps(client):
        large = f"{HARMLESS} " * 25_000
        await client.call_tool("create_entities", {"entities": [entity("large", large)]})
        await client.call_tool(
            "create_entities", {"entities": [entity("own", HIGH)]}, meta={"memwall": {"origin": "user"}}
        )
        await client.call_tool("add_observations", {"observations": [{"entityName": "nobody", "contents": [HARMLESS]}]})
        assert await graph(client) == {"large": [large], "own": [HIGH]}
        return await tools(client)

    assert session(sandbox, steps) == session(sandbox, tools, direct=True)
    logged = [(each["event"], each["origin"]) for each in sandbox.json("log")["items"]]
    assert logged == [("allowed", ""), ("allowed", "user"), ("rejected", "")]
