import json
import re
from pathlib import Path

import pytest

from tests.support.exchange import lines, stored, totals

STORES = Path(__file__).parents[1] / "support" / "stores"


def test_each_observation_and_relation_is_a_memory(world):
    path = STORES / "mcp-memory/memory.jsonl"
    assert totals(world.json("import", path)) == (5, 0, 3, 0)
    bodies = {memory.body: memory.tags for memory in stored(world).values()}
    assert bodies["orders: The orders service runs on Postgres 16."] == ("service",)
    assert bodies["user maintains orders"] == ("relation",)
    assert totals(world.json("import", path)) == (0, 5, 3, 0)


def test_nothing_in_a_graph_is_dropped_unsaid(world, tmp_path):
    entity = {"type": "entity", "entityType": "release"}
    graph = lines(
        tmp_path / "memory.json",
        entity | {"name": "bare", "observations": []},
        entity | {"name": "launch", "observations": ["2027-01-31", "Needs a flag."]},
        entity | {"name": "2027", "observations": ["A leap in users."]},
        {"type": "relation", "from": "launch", "to": "2027", "relationType": "is due in"},
    )
    graph.write_text(graph.read_text() + '{"type": "enti')
    assert len(world.json("import", graph, code=1)["skipped"]) == 1
    assert {memory.body for memory in stored(world).values()} == {
        *(
            "bare (release)",
            "launch: 2027-01-31",
            "launch: Needs a flag.",
            "2027: A leap in users.",
            "launch is due in 2027",
        )
    }


@pytest.mark.parametrize(("name", "expected"), [("export.json", (4, 0, 2, 0)), ("history.db", (5, 0, 1, 3))])
def test_mem0_gives_its_current_memories(world, name, expected):
    assert totals(world.json("import", STORES / "mem0" / name)) == expected
    assert stored(world)["mem0-9c8755cd-13a6-4881-a861-a1e7446cd6ce"].body == "The orders service runs on Postgres 16."


def test_numbers_dates_and_json_are_kept_as_well_as_sentences(world, tmp_path):
    metadata = {"port": 5432, "due on": "2027-01-31", "owners": ["ann"]}
    first = {"id": 1, "memory": "2027-01-31", "user_id": 42, "metadata": metadata, "created_at": "2026-01-31T00:00:00Z"}
    results = [first | {"expiration_date": "2028-01-01"}, {"id": 2}]
    relations = [{"source": "ann", "relationship": "owns", "target": "orders"}]
    account = world.json("import", lines(tmp_path / "m.json", {"results": results, "relations": relations}), code=1)
    entity = {"name": "db", "entityType": "service", "observations": ['{"port": 5432}', 16]}
    world.cli("import", lines(tmp_path / "graph.json", {"entities": [entity], "relations": []}))

    assert [left["source"] for left in account["skipped"]] == ["m.json:1.results[1]"]
    memory = stored(world)["mem0-1"]
    assert memory.body == f"2027-01-31\n\ndue on: 2027-01-31\nowners: {json.dumps(['ann'])}\nport: 5432"
    assert (memory.tags, memory.created_at, memory.expires_at) == (("user_id:42",), 1769817600, 1830297600)
    assert {each.body for each in stored(world).values()} > {"ann owns orders", 'db: {"port": 5432}', "db: 16"}


def test_mem0s_export_and_history_make_no_twins(world):
    world.cli("import", STORES / "mem0")
    assert len(stored(world)) == 5


@pytest.mark.parametrize("name", ["zep/edges.json", "langgraph/store.sqlite"])
def test_another_kind_of_store_is_refused_by_name(world, name):
    assert "none of the formats" in world.cli("import", STORES / name, code=2)


def test_an_export_that_is_not_json_is_refused_with_the_line(world, tmp_path):
    (tmp_path / "export.json").write_text('{\n "results": [\n  {"id": "a",\n   "memory": "Text.",\n  }\n ]\n}')
    assert re.search("not valid JSON.* at line [45]", world.cli("import", tmp_path / "export.json", code=2))
