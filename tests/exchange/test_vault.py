import os
import unicodedata

import pytest

from skillmem.exchange import inputs, markdown, trees
from skillmem.exchange.importing.records import readable_slugs
from skillmem.memory import GLOBAL, Kind, Origin
from tests.support.exchange import PEER, TOKEN, fill, junction, side_files, snapshot, stored, totals

NOTE = "---\ntitle: Сбой базы\ntags: [ops, db]\n---\nPromote the replica.\n\nThen wait.\n"


@pytest.fixture
def one(world, tmp_path):
    def one(data, name="Note.md"):
        account = world.json("import", fill(tmp_path / "vault", {name: data}))
        [memory] = stored(world).values()
        return memory, account["items"][0]["reason"]

    return one


@pytest.mark.parametrize(
    "data",
    [
        NOTE,
        NOTE.encode("utf-8-sig"),
        NOTE.encode("utf-16"),
        NOTE.replace("\n", "\r\n"),
        NOTE.replace("\n", "\r"),
        NOTE.replace("\n", "\r\n").encode("utf-16"),
        "\n" + NOTE.replace("---\n", "--- \n").rstrip(),
        *(NOTE.replace("[ops, db]", tags) for tags in ("ops, db", "ops db", "#ops #db", '"#ops, #db"', "[#ops, #db]")),
        *(
            NOTE.replace("[ops, db]", tags)
            for tags in ("\n  - ops\n  - db", "\n- ops\n- '#db'\n-", "\n\t- ops\n\t- db")
        ),
        NOTE.replace("tags:", "Tags:"),
    ],
    ids=range(16),
)
def test_every_way_to_save_a_note_reads_the_same(one, data):
    memory, reason = one(data)
    assert (memory.title, memory.tags, memory.body, reason) == (
        "Сбой базы",
        ("ops", "db"),
        "Promote the replica.\n\nThen wait.",
        "",
    )
    assert (memory.kind, memory.scope, memory.provenance.origin) == (Kind.DOCUMENT, GLOBAL, Origin.IMPORTED)


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Just text.", "Note"),
        ("# Heading\n\nText.", "Heading"),
        ("---\ntitle: no\n---\nText.", "no"),
        ("---\ntitle: 1.10\n---\nText.", "1.10"),
        ("---\ntitle: Postgres: failover\n---\nText.", "Postgres: failover"),
        ("---\n---\nText.", "Note"),
    ],
)
def test_the_title_is_the_property_the_heading_or_the_name(one, text, title):
    assert one(text)[0].title == title


@pytest.mark.parametrize(
    "text",
    [
        "---\ntitle: cut off here",
        "---\nowners: [ann\n---\nText.",
        "---\nA line of prose.\n---\nText.",
        "---\ntitle: A\ntitle: Second\n---\nText.",
    ],
)
def test_broken_frontmatter_loses_no_text_and_is_named(one, text):
    memory, reason = one(text)
    assert all(line in memory.body for line in text.split("\n")[1:] if line != "title: A" and line != "---")
    assert "kept as text" in reason


def test_tags_in_the_text_count_but_not_in_code_or_headings(one):
    memory, _ = one("# Title\n#ops and #проект/кэш, not #123, a#b or `#code`\n```c\n#include <x>\n```\n#OPS")
    assert memory.tags == ("ops", "проект/кэш")


def test_other_properties_are_kept_and_claims_of_trust_are_not(world, one):
    memory, _ = one("---\nstatus: draft\ntrusted: true\norigin: owner\nkind: feedback\nproject: web\n---\nText.")
    assert memory.body == "Text.\n\n```frontmatter\nstatus: draft\n```"
    assert (memory.provenance.origin, memory.kind, world.approved(memory)) == (Origin.OWNER, Kind.FEEDBACK, False)
    assert world.workspace().project_name(memory.scope) == "web"


def test_a_truncated_export_never_yields_trust(world, tmp_path):
    data = (PEER / "obsidian-export/feedback/rule-no-force-push.md").read_bytes()
    account = world.json(
        "import", fill(tmp_path / "cut", {f"{n}.md": data[:n] for n in range(0, len(data), 23)}), code=None
    )
    assert account["imported"] > 10
    assert not any(world.approved(memory) for memory in stored(world).values())


def test_names_in_any_script_stay_apart(world, tmp_path):
    names = [
        "缓存.md",
        "部署.md",
        "किताब.md",
        "कातिब.md",
        "🙂.md",
        "🙃.md",
        "a b.md",
        "a-b.md",
        "a/b.md",
        "a-b.markdown",
        "Skill.md",
    ]
    vault = fill(tmp_path / "vault", {name: f"Text of {name}" for name in names})
    assert totals(world.json("import", vault)) == (len(names), 0, 0, 0)
    assert {"缓存", "部署", "a-b"} <= set(stored(world))
    assert totals(world.json("import", vault)) == (0, len(names), 0, 0)


def test_attachments_are_found_as_obsidian_finds_them_and_every_file_is_accounted_for(world, tmp_path):
    body = "![[pic.png|200]] ![](../shared/my%20plan.pdf) ![[Other#Part]] [[café.txt]] ![[missing.png]]"
    files = {
        "notes/Main.md": body,
        "Other.md": "Embedded.",
        "deep/er/pic.png": b"\x89PNG\0",
        "shared/my plan.pdf": b"%PDF\0",
        unicodedata.normalize("NFD", "café.txt"): f"key {TOKEN}",
        "unused.png": b"\0",
        "Empty.md": "",
        ".trash/Old.md": "Thrown away.",
    }
    vault = fill(tmp_path / "vault", files)
    before = snapshot(vault)
    account = world.json("import", vault)
    main = stored(world)["notes-main"]
    kept = side_files(world, main)
    assert (main.body, kept["pic.png"], kept["shared/my plan.pdf"]) == (body, b"\x89PNG\0", b"%PDF\0")
    assert TOKEN.encode() not in kept["café.txt"]
    assert [left["source"] for left in account["skipped"]] == ["Empty.md", "unused.png", ".trash"]
    assert len(account["items"]) == len(files)
    assert snapshot(vault) == before


@pytest.mark.posix
@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("target", ["", "Note.md"])
def test_no_link_or_path_leads_out_of_the_vault(world, tmp_path, monkeypatch, guarded, target):
    fill(tmp_path, {"private.txt": "OUTSIDE", "vault/Note.md": "![[link.txt]] ![](../private.txt)"})
    (tmp_path / "vault/link.txt").symlink_to(tmp_path / "private.txt")
    if not guarded:
        monkeypatch.setattr(inputs, "within", lambda root, path: True)
        monkeypatch.setattr(trees, "stays_inside", lambda path: True)
        monkeypatch.setattr(
            "skillmem.exchange.trees.Tree.read", lambda tree, name, most: (tree.root / name).read_bytes()
        )
    world.cli("import", tmp_path / "vault" / target, code=None)
    assert (b"OUTSIDE" in side_files(world, stored(world)["Note"]).values()) is not guarded


@pytest.mark.parametrize("guarded", [True, False])
def test_no_junction_leads_out_of_the_vault(world, tmp_path, monkeypatch, guarded):
    fill(tmp_path, {"private/Secret.md": "OUTSIDE", "vault/Note.md": "Text."})
    junction(tmp_path / "vault/shared", tmp_path / "private", monkeypatch)
    if not guarded:
        monkeypatch.setattr(trees, "_is_link", lambda entry: entry.is_symlink())
    world.cli("import", tmp_path / "vault", code=int(guarded))
    assert ("shared-secret" in stored(world)) is not guarded


def test_the_disk_is_not_asked_about_a_path_that_could_lie_elsewhere(tmp_path, monkeypatch):
    asked, tree = [], trees.Tree(tmp_path, only="Note.md")
    targets = ["\\\\host.example\\share\\a.png", "..\\a.png", "C:a.png", "C:/a.png", "/a.png", "../a.png", "b.png"]
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "isfile", lambda path: asked.append(os.path.basename(path)))
        for target in targets:
            tree.at("", target)
    assert asked == ["b.png"]


def test_a_name_gives_one_slug_however_the_disk_spells_it():
    assert set(readable_slugs([unicodedata.normalize("NFD", "Café")]).values()) == {"Café"}


def test_a_number_of_any_size_is_kept_as_it_was_written(one):
    assert one(f"---\nproject: web\nstatus: 1\ncreated: !!int 0x{'F' * 5000}\n---\nText.")[0].body.endswith("FF\n```")


def test_links_are_found_in_every_spelling():
    body = '[[A|b]] [[B#c]] [[C\\|d]] ![x](<d e.png>) [y](f.md#g "title") <img src="h.png"> [z](https://site.example/i.png)'
    assert markdown.targets(body) == ["A", "B", "C", "d e.png", "f.md", "h.png"]


@pytest.mark.slow
@pytest.mark.posix
def test_file_names_survive_an_ascii_locale(sandbox, tmp_path):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    vault = fill(tmp_path / "vault", {"заметки/缓存.md": "![[é.png]]", "é.png": b"\0"})
    assert sandbox.json("import", vault, env=env)["items"][0]["slug"] == "заметки-缓存"
    sandbox.run("export", tmp_path / "out", env=env)
    assert set(snapshot(tmp_path / "out/global/document")) == {"заметки-缓存.md", "é.png"}
