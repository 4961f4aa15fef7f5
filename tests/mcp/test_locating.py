"""A tool call finds its project wherever the server was started."""

from types import SimpleNamespace

import pytest

from skillmem.mcp.session import Session
from skillmem.memory import GLOBAL
from skillmem.store.activity import Activity, call_hash
from skillmem.store.memories import Selection
from tests.support.mcp import CLASSIC, MODERN, Server
from tests.support.sandbox import BIN

NOTE = {"slug": "merger", "title": "Merger", "body": "Acme will buy Foo."}


@pytest.fixture
def acme(world, sandbox):
    folder = sandbox.repository("clients/acme")
    world.cli("config", "projects.isolated", f"{folder.parent}/*")
    return folder


def saved_in(world):
    found = world.store.memories.select(Selection())
    return [world.workspace().project_name(each.scope) if each.scope != GLOBAL else "global" for each in found]


def announce(world, conversation, folder, agent="cursor", call_id="", arguments=NOTE):
    """Leave what the hooks leave: where the conversation began, and the call that it is about to make."""
    world.hook("SessionStart", conversation, folder=folder)
    with Activity(world.store) as activity:
        activity.announce_call(agent, conversation, call_id, call_hash(arguments))


def write(world, folder, *, roots=(), named=False, client="cursor", meta=None, **more):
    session = Session(world.home, world.sandbox.env, folder, world.clock, folder_is_named=named)
    asker = SimpleNamespace(list_roots=lambda: list(roots), ask_person=None)
    return session.call("mem_write", NOTE | more, client, meta or {}, asker)[0]


def test_the_conversation_gives_the_project_to_a_server_in_the_home_folder(world, sandbox, acme):
    world.hook("SessionStart", "talk", folder=acme)
    call = {"tool_name": "mcp__skillmem__mem_write", "tool_input": NOTE, "tool_use_id": "call-1"}
    world.hook("PreToolUse", "talk", folder=acme, **call)
    write(world, sandbox.user, client="claude-code", meta={"claudecode/toolUseId": "call-1"}, scope="global")
    assert saved_in(world) == ["acme"]


def test_a_conversation_known_by_id_wins_over_the_servers_folder(world, sandbox, acme):
    world.hook("SessionStart", "talk", folder=acme)
    write(world, sandbox.folder, client="codex", meta={"sessionId": "talk"})
    assert saved_in(world) == ["acme"]


def test_a_call_without_an_id_is_known_by_its_arguments(world, sandbox, acme):
    announce(world, "talk", acme)
    (editor := sandbox.root / "editor").mkdir()
    for folder in (sandbox.user, editor):
        assert write(world, folder)["ok"]
    assert saved_in(world) == ["acme"]


@pytest.mark.parametrize("scope", ["project", "global"])
@pytest.mark.parametrize("others", ["none", "another agent", "two projects"])
def test_an_unknown_project_never_means_global_or_a_guess(world, sandbox, acme, others, scope):
    if others != "none":
        announce(world, "one", acme, agent="gemini" if others == "another agent" else "cursor")
    if others == "two projects":
        announce(world, "two", sandbox.folder)
    assert "project is unknown" in write(world, sandbox.user, scope=scope)["error"]
    assert saved_in(world) == []


def test_with_no_isolation_an_unknown_project_can_still_save_and_read_global_memories(world, sandbox):
    assert "error" in write(world, sandbox.user)
    write(world, sandbox.user, scope="global")
    listed = world.tool("mem_list", folder=sandbox.user)
    assert (saved_in(world), listed["count"], "global memories only" in listed["message"]) == (["global"], 1, True)


def test_the_same_arguments_from_another_project_lend_neither_their_project_nor_their_conversation(
    world, sandbox, acme
):
    announce(world, "talk", acme)
    write(world, sandbox.folder)
    assert (saved_in(world), world.workspace().find("merger").provenance.conversation) == (["shop"], "")


def test_several_roots_need_something_to_choose_between_them(world, sandbox, acme):
    roots = [sandbox.folder, acme]
    assert "project is unknown" in write(world, sandbox.user, roots=roots)["error"]
    write(world, sandbox.folder, roots=roots)
    announce(world, "talk", acme)
    write(world, sandbox.user, roots=roots)
    assert sorted(saved_in(world)) == ["acme", "shop"]


def test_a_named_folder_wins_over_roots(world, sandbox, acme):
    write(world, sandbox.folder, roots=[acme], named=True)
    assert saved_in(world) == ["shop"]


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [CLASSIC, MODERN])
def test_a_server_with_an_unexpanded_placeholder_asks_for_roots_on_each_call(world, sandbox, protocol):
    opened = [sandbox.repository("café #2")]
    offers = {"roots": lambda _: {"roots": [{"uri": folder.as_uri()} for folder in opened]}}
    command = [BIN / "skillmem", "mcp", "--folder", "${workspaceFolder}"]
    with Server(sandbox, "cursor", protocol, command, cwd=sandbox.user, offers=offers) as server:
        assert "in this project" in server.call("mem_write", **NOTE)["message"]
        opened.clear()
        assert "error" in server.call("mem_get", slug="merger")
    assert saved_in(world) == ["café #2"]
