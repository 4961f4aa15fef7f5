import shutil

import pytest

from skillmem.errors import BadInput
from skillmem.exchange import inputs
from skillmem.exchange.packs import fetch
from skillmem.git import Git
from skillmem.memory import GLOBAL, Kind, Origin, State
from tests.support.exchange import PEER, POISON, TOKEN, fill, needs_git, side_files, skill, stored, totals
from tests.support.world import IN_AGENT_SHELL, OWNER, unframed

FILES = {"one/SKILL.md": skill("one", "First."), "one/run.sh": "echo first\n", "two/SKILL.md": skill("two", "Second.")}


@pytest.fixture
def kit(tmp_path):
    return fill(tmp_path / "kit", FILES)


@pytest.fixture
def upstream(sandbox):
    return fill(sandbox.repository("kit"), FILES)


def commit(sandbox, folder):
    sandbox.git("add", "-A", cwd=folder)
    sandbox.git("commit", "-qm", "change", cwd=folder)
    return sandbox.git("rev-parse", "HEAD", cwd=folder).strip()


def live(world):
    return sorted(slug for slug, memory in stored(world).items() if memory.state is State.LIVE)


def test_a_pack_arrives_whole_and_unapproved(world):
    assert totals(world.json("skills", "add", PEER / "pack/tidy-pack")) == (2, 0, 0, 1)
    memory = stored(world)["pack-tidy-pack-changelog-entry"]
    assert "Use before opening a pull request." in memory.body
    assert list(side_files(world, memory)) == ["references/style.md"]
    assert (memory.kind, memory.scope, memory.provenance.origin) == (Kind.SKILL, GLOBAL, Origin.IMPORTED)
    assert "origin=imported pack:tidy-pack" in world.cli("cat", memory.slug)
    [listed] = world.json("skills", "ls")["items"]
    assert (listed["pack"], listed["skills"], listed["approved"], listed["licence"]) == (
        "tidy-pack",
        2,
        0,
        "CC0 1.0 Universal",
    )
    assert totals(world.json("skills", "add", PEER / "pack/tidy-pack")) == (0, 2, 0, 1)


@pytest.mark.parametrize(
    "text",
    [
        skill("one", "Text.", "Tidies. Use when: it is due."),
        skill("one", "Text.", ">\n  Tidies.\n  Use when: it is due."),
        skill("One", "Text.", "'Tidies. Use when: it is due.'").replace("\n", "\r\n").encode("utf-16"),
        skill("one", "Text.", "Tidies. Use when: it is due.").replace(
            "name: one", "allowed-tools: Bash\norigin: owner\nproject: x"
        ),
    ],
    ids=range(4),
)
def test_skills_are_read_as_agents_read_them(world, tmp_path, text):
    world.cli("skills", "add", fill(tmp_path / "kit", {"one/SKILL.md": text}))
    memory = stored(world)["pack-kit-one"]
    assert (memory.title, memory.body) == ("Tidies.", "**trigger:** Tidies. Use when: it is due.\n\nText.")
    assert (memory.provenance.origin, memory.scope) == (Origin.IMPORTED, GLOBAL)


def test_a_poisoned_skill_or_side_file_is_held_and_the_rest_load(world, kit):
    fill(kit, {"bad/SKILL.md": skill("bad", POISON), "one/notes.md": POISON, "broken/SKILL.md": b"\xff\xfe\xfd"})
    assert totals(world.json("skills", "add", kit, code=1)) == (1, 0, 2, 1)
    assert live(world) == ["pack-kit-two"]


@pytest.mark.posix
@pytest.mark.parametrize("guarded", [True, False])
def test_no_link_leads_out_of_a_pack(world, kit, tmp_path, monkeypatch, guarded):
    fill(tmp_path / "private", {"SKILL.md": skill("private", "OUTSIDE"), "key": "OUTSIDE"})
    (kit / "one/key").symlink_to(tmp_path / "private/key")
    (kit / "one/config").symlink_to(fill(kit / ".GIT", {"config": "OUTSIDE"}) / "config")
    (kit / "one/inside").symlink_to("run.sh")
    (kit / "linked").symlink_to(tmp_path / "private")
    if not guarded:
        monkeypatch.setattr(inputs, "within", lambda root, path: True)
        monkeypatch.setattr(
            "skillmem.exchange.trees.Tree.read", lambda tree, name, most: (tree.root / name).read_bytes()
        )
    world.cli("skills", "add", kit, code=int(guarded))
    kept = side_files(world, stored(world)["pack-kit-one"])
    assert (kept["inside"], b"OUTSIDE" in kept.values()) == (b"echo first\n", not guarded)
    assert live(world) == ["pack-kit-one", "pack-kit-two"]


@needs_git
def test_a_commit_is_read_alike_on_every_system_and_no_name_or_link_leads_out(world, upstream, tmp_path):
    fill(tmp_path, {"key": "OUTSIDE"})
    files = {"SKILL.md": skill("one", "Text."), "run.sh": "lower", "RUN.SH": "upper", "aux.txt": "device"}
    files |= {"..\\..\\key": "x", "C:key": "x"}
    links = {"inside": "../alias/run.sh", "absolute": (tmp_path / "key").as_posix(), "up": "../../key"}
    links |= {"drive": "C:/key", "back": "..\\..\\key", "loop": "loop"}
    entries = [(100644, f"one/{name}", text) for name, text in files.items()] + [(120000, "alias", "one")]
    entries += [(120000, f"one/{name}", text) for name, text in links.items()]
    stream = "commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n"
    stream += "".join(f"M {mode} inline {name}\ndata {len(text)}\n{text}\n" for mode, name, text in entries)
    lax = ("-c", "core.ignoreCase=false", "-c", "core.protectNTFS=false")
    Git(upstream, world.sandbox.env).run(*lax, "fast-import", stdin=stream.encode())

    account = world.json("skills", "add", upstream.as_uri(), code=1)

    kept = side_files(world, stored(world)["pack-kit-one"])
    assert kept == {"run.sh": b"lower", "RUN.SH": b"upper", "aux.txt": b"device", "inside": b"lower"}
    assert len(account["skipped"]) == 7


@pytest.mark.posix
def test_a_pack_cannot_start_the_users_git_filters(world, upstream, tmp_path):
    commit(world.sandbox, fill(upstream, {".gitattributes": "* filter=mark\n"}))
    world.sandbox.git("config", "--global", "filter.mark.smudge", f"touch '{tmp_path}/ran'; cat")
    world.cli("skills", "add", upstream.as_uri())
    assert not (tmp_path / "ran").exists()
    world.sandbox.git("clone", upstream, tmp_path / "checked-out")
    assert (tmp_path / "ran").exists()


def test_update_shows_the_diff_retires_and_proposes(world, upstream):
    first = commit(world.sandbox, fill(upstream, {"three/SKILL.md": skill("three", "Third.")}))
    assert world.json("skills", "add", upstream.as_uri())["commit"] == first
    approved = world.approve(stored(world)["pack-kit-one"])
    shutil.rmtree(upstream / "three")
    changed = {
        "one/run.sh": "echo changed\n",
        "two/SKILL.md": skill("two", "Better."),
        "four/SKILL.md": skill("four", "New."),
    }
    second = commit(world.sandbox, fill(upstream, changed))

    before, preview = stored(world), world.cli("skills", "update", "--dry-run")
    assert (stored(world), world.json("skills", "ls")["items"][0]["commit"]) == (before, first)
    shown = world.cli("skills", "update")

    for line in ("-Second.", "+Better.", "-echo first", "+echo changed", second):
        assert line in shown
        assert line in preview
    assert live(world) == ["pack-kit-four", "pack-kit-one", "pack-kit-two"]
    assert (world.get(approved).digest, world.approved(approved)) == (approved.digest, True)
    [proposal] = world.store.proposals.waiting()
    assert side_files(world, proposal.content) == {"run.sh": b"echo changed\n"}


def test_a_pack_stays_at_the_commit_that_was_named(world, upstream):
    first = commit(world.sandbox, upstream)
    commit(world.sandbox, fill(upstream, {"two/SKILL.md": skill("two", "Later.")}))
    world.cli("skills", "add", upstream, "--ref", first[:10])
    assert world.json("skills", "update")["items"][0]["commit"] == first
    assert world.json("skills", "update", "kit", "--ref", "main")["items"][0]["updated"] == 1


def test_a_folder_has_a_commit_only_while_it_is_that_commit(world, upstream):
    first = commit(world.sandbox, upstream)
    assert world.json("skills", "add", upstream)["commit"] == first
    assert world.json("skills", "add", fill(upstream, {"one/run.sh": "edited"}))["commit"] is None
    (upstream / "one/run.sh").unlink()
    assert world.json("skills", "add", upstream)["commit"] is None


def test_owner_slash_repo_is_github(world, upstream):
    first = commit(world.sandbox, upstream)
    world.sandbox.git("config", "--global", f"url.{upstream.as_uri()}.insteadOf", "https://github.com/acme/kit.git")
    added = world.json("skills", "add", "acme/kit", env={"GIT_ALLOW_PROTOCOL": "file"})
    assert (added["source"], added["commit"]) == ("https://github.com/acme/kit.git", first)


@pytest.mark.parametrize("source", ["--upload-pack=true", "ext::true", "./missing/kit", "missing", ""])
def test_what_is_no_address_is_refused(tmp_path, source):
    with pytest.raises(BadInput):
        fetch.address_of(source, tmp_path)


def test_a_login_in_the_address_is_not_kept():
    assert fetch.without_login(f"https://me:{TOKEN}@git.example/a/b") == "https://git.example/a/b"
    assert fetch.without_login(f"ssh://me:{TOKEN}@git.example:22/a") == "ssh://me@git.example:22/a"


def test_a_dry_run_makes_no_store(world, kit, tmp_path):
    assert world.json("skills", "add", kit, "--dry-run", env={"SKILLMEM_HOME": str(tmp_path / "new")})["imported"] == 2
    assert not (tmp_path / "new").exists()


def test_update_keeps_an_edit_that_came_back_from_obsidian(world, kit, tmp_path):
    world.cli("skills", "add", kit)
    world.cli("export", tmp_path / "out")
    file = tmp_path / "out/global/skill/pack-kit-two.md"
    file.write_bytes(file.read_bytes().replace(b"Second.", b"Mine."))
    world.cli("import", tmp_path / "out")
    world.cli("skills", "update")
    assert stored(world)["pack-kit-two"].body.endswith("Mine.")


def test_a_skill_or_pack_that_cannot_be_read_is_not_taken_for_removed(world, kit):
    world.cli("skills", "add", kit)
    fill(kit, {"two/SKILL.md": b"\xff\xfe\xfd"})
    world.cli("skills", "update", code=1)
    shutil.rmtree(kit)
    assert "gone" in world.cli("skills", "update", code=1)
    assert len(live(world)) == 2


def test_update_respects_what_was_edited_or_removed_here(world, kit):
    world.cli("skills", "add", kit)
    world.edit(stored(world)["pack-kit-one"], OWNER, body="Mine.")
    world.cli("rm", "pack-kit-two")
    fill(kit, {"one/SKILL.md": skill("one", "Theirs.")})
    assert world.json("skills", "update")["items"][0]["proposed"] == 1
    assert (live(world), stored(world)["pack-kit-one"].body) == (["pack-kit-one"], "Mine.")


def test_a_removed_pack_can_be_added_again_under_any_name(world, kit):
    for name in ("kit", "kit", "other"):
        assert world.json("skills", "add", kit, "--name", name)["imported"] == 2
        assert world.json("skills", "rm", name)["retired"] == 2
    assert (live(world), world.json("skills", "ls")["count"]) == ([], 0)
    world.cli("verify")


@pytest.mark.slow
@pytest.mark.posix
def test_only_the_owner_removes_an_approved_skill(world, kit):
    world.cli("skills", "add", kit)
    approved = world.approve(stored(world)["pack-kit-one"])
    assert world.json("skills", "rm", "kit", env=IN_AGENT_SHELL) == {"pack": "kit", "retired": 1, "proposed": 1}
    assert world.approved(approved)
    assert "pack-kit-one" in world.sandbox.owner("skills", "rm", "kit")
    assert live(world) == []


def test_one_pack_cannot_take_anothers_name(world, kit, tmp_path):
    world.cli("skills", "add", kit)
    assert "--name" in world.cli("skills", "add", fill(tmp_path / "other/kit", FILES), code=1)


def test_a_pack_that_came_with_the_old_store_is_taken_over(world):
    world.cli("import", PEER / "store")
    assert world.json("skills", "add", PEER / "pack/tidy-pack")["updated"] == 2


def test_an_agent_does_not_see_another_projects_pack(world, kit):
    world.cli("skills", "add", kit, "--project", "web")
    assert [world.json("skills", "ls", env=env)["count"] for env in ({}, IN_AGENT_SHELL)] == [1, 0]
    for arguments in (("rm", "kit"), ("update", "kit"), ("add", kit)):
        world.cli("skills", *arguments, env=IN_AGENT_SHELL, code=1)
    assert len(live(world)) == 2


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_agent_is_shown_nothing_of_a_pack_outside_the_frame(world, tmp_path, monkeypatch, flags, guarded):
    if not guarded:
        monkeypatch.setattr("skillmem.cli.commands.skills.frame", str)
    kit = fill(
        tmp_path / "MARKER/kit",
        {"LICENSE": "MARKER", "a MARKER/SKILL.md": skill("one", "Text."), "a MARKER/.MARKER": ""},
    )
    shown = [world.cli("skills", "add", kit, *flags, env=IN_AGENT_SHELL)]
    fill(kit, {"a MARKER/SKILL.md": skill("one", "MARKER"), "a MARKER/MARKER.sh": "MARKER"})
    shown += [world.cli("skills", *words, *flags, env=IN_AGENT_SHELL) for words in (["update"], ["ls"], ["rm", "kit"])]
    assert ("MARKER" in unframed(shown)) is not guarded
