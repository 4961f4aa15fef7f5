import shutil
from pathlib import Path

import pytest

from skillmem.memory import GLOBAL
from skillmem.review import mixed_projects
from skillmem.store.git_folder import locate, normalise_remote
from skillmem.store.projects import id_for


def sees(world, folder, slug="deploy"):
    return slug in [item["slug"] for item in world.json("ls", folder=folder)["items"]]


def test_worktrees_subfolders_and_clones_share_a_project(world, sandbox):
    sandbox.git("commit", "-q", "--allow-empty", "-m", "first")
    world.add("deploy", "Run make deploy")
    (sandbox.folder / "src/deep").mkdir(parents=True)
    sandbox.git("worktree", "add", "-q", sandbox.root / "feature")
    sandbox.git("clone", "-q", sandbox.folder, sandbox.root / "copy")

    assert all(sees(world, sandbox.root / name) for name in ("work/shop/src/deep", "feature", "copy"))


def test_two_writers_that_meet_a_new_repository_together_make_one_project(world):
    first, second = world.workspace(), world.workspace()
    assert second.project is None
    assert first.own_scope() == second.own_scope() == first.own_scope()


def test_namesakes_do_not(world, sandbox):
    world.add("deploy", "Run make deploy", folder=sandbox.repository("one/api", "git@git.example:one/api.git"))
    assert not sees(world, sandbox.repository("two/api", "git@git.example:two/api.git"))
    assert not sees(world, sandbox.repository("three/api"))
    assert sees(world, sandbox.repository("elsewhere/renamed", "https://me@git.example/One/api"))


def test_forks_that_share_an_upstream_do_not(world, sandbox):
    forks = [sandbox.repository(name, f"https://git.example/{name}/site") for name in ("a", "b")]
    for fork in forks:
        sandbox.git("remote", "add", "upstream", "https://git.example/template/site", cwd=fork)
    world.add("deploy", "Run make deploy", folder=forks[0])
    assert not sees(world, forks[1])


def test_a_repository_survives_a_move_and_a_new_remote(world, sandbox):
    world.add("deploy", "Run make deploy")
    moved = sandbox.folder.rename(sandbox.root / "renamed")
    sandbox.git("remote", "add", "origin", "https://git.example/team/shop.git", cwd=moved)
    assert sees(world, moved)

    world.prompt("any prompt teaches the project its new remote", folder=moved)
    assert sees(world, sandbox.repository("clone", "git@git.example:team/shop"))


def test_another_repository_in_the_same_folder_is_another_project(world, sandbox):
    world.add("deploy", "Run make deploy")
    shutil.rmtree(sandbox.folder)
    assert not sees(world, sandbox.repository("shop", "https://git.example/other/shop"))


def test_a_plain_folder_keeps_its_memory_below_it_and_after_git_init(world, sandbox):
    plain = sandbox.root / "notes"
    (plain / "sub").mkdir(parents=True)
    world.add("deploy", "Run make deploy", folder=plain)
    assert sees(world, plain / "sub")

    sandbox.git("init", "-q", cwd=plain)
    assert sees(world, plain)


def test_a_moved_plain_folder_is_linked_by_hand(world, sandbox):
    (sandbox.root / "notes").mkdir()
    world.add("deploy", "Run make deploy", folder=sandbox.root / "notes")
    moved = (sandbox.root / "notes").rename(sandbox.root / "archive")
    assert not sees(world, moved)

    world.cli("project", "link", "notes", folder=moved)
    assert sees(world, moved)


def test_a_project_known_by_name_goes_to_the_first_folder_of_that_name(world, sandbox):
    world.cli("write", "--slug", "deploy", "--title", "Deploy", "--body", "Run make deploy", "--project", "api")
    first, second = sandbox.repository("one/api"), sandbox.repository("two/api")
    world.prompt("hello there", folder=first)
    assert (sees(world, first), sees(world, second)) == (True, False)


def test_the_home_folder_is_no_project_even_with_dotfiles_in_git(world, sandbox):
    sandbox.git("init", "-q", cwd=sandbox.user)
    for name in ("a", "b"):
        (sandbox.user / name).mkdir()
    assert world.add("everywhere", "Saved from home", folder=sandbox.user).scope == GLOBAL
    world.add("deploy", "Run make deploy", folder=sandbox.user / "a")
    assert not sees(world, sandbox.user / "b")


@pytest.mark.parametrize(
    "url",
    [
        "https://git.example/Team/Shop.git",
        "https://user:pass@git.example:8443/team/shop/",
        "ssh://git@git.example:22/team/shop.git",
        "git@git.example:team/shop.git",
        "git.example:team/shop",
    ],
)
def test_every_spelling_of_a_remote_is_one_alias(url):
    assert normalise_remote(url, Path()) == "remote:git.example/team/shop"


def test_a_copy_that_is_given_another_remote_is_another_project(world, sandbox):
    world.add("deploy", "Run make deploy")
    copy = Path(shutil.copytree(sandbox.folder, sandbox.root / "client"))
    sandbox.git("remote", "add", "origin", "https://git.example/client/site", cwd=copy)
    world.add("theirs", "The client's note", folder=copy)
    assert (sees(world, copy), sees(world, copy, "theirs"), sees(world, sandbox.folder, "theirs")) == (
        False,
        True,
        False,
    )


def test_a_folder_can_be_parted_from_its_project(world, sandbox):
    world.add("deploy", "Run make deploy")
    copy = shutil.copytree(sandbox.folder, sandbox.root / "client")
    assert sees(world, copy)
    world.cli("project", "link", "client", "--new", folder=copy)
    assert (sees(world, copy), sees(world, sandbox.folder)) == (False, True)


@pytest.mark.parametrize("isolated", [True, False])
@pytest.mark.parametrize("parent", ["clients", "work/shop"])
def test_an_isolated_folder_borrows_no_project_from_above(world, sandbox, parent, isolated):
    top = sandbox.root / parent
    for name in ("acme", "beta"):
        (top / name).mkdir(parents=True)
    world.add("top", "A note in the folder above", folder=top)
    if isolated:
        world.cli("config", "projects.isolated", f"{top}/*")
    world.add("deploy", "Acme's own note", folder=top / "acme")
    assert (sees(world, top / "acme"), sees(world, top / "beta")) == (True, not isolated)


def test_a_relative_isolation_rule_is_refused(world):
    assert "start with /" in world.cli("config", "projects.isolated", ".", code=2)


STARTER, ACME, GLOBEX = (f"https://git.example/agency/{name}.git" for name in ("starter", "acme", "globex"))


def repoint(sandbox, folder, url):
    sandbox.git("remote", "set-url", "origin", url, cwd=folder)


@pytest.mark.parametrize("isolated", [False, True])
@pytest.mark.parametrize("order", ["one after the other", "unseen", "acme moves first", "globex moves first"])
def test_clones_of_a_starter_that_get_their_own_remotes_are_separate(world, sandbox, order, isolated):
    if isolated:
        world.cli("config", "projects.isolated", f"{sandbox.root}/work/clients/*")
    acme, globex = (sandbox.repository(f"clients/{name}", STARTER) for name in ("acme", "globex"))
    world.add("deploy", "Acme deploys on Fridays", folder=acme)
    if order in ("one after the other", "unseen"):
        repoint(sandbox, acme, ACME)
    if order == "one after the other":
        world.prompt("hello there", folder=acme)
    world.prompt("hello there", folder=globex)
    assert sees(world, globex) == (order.endswith("first") and not isolated)
    for folder, url in [(acme, ACME), (globex, GLOBEX)][:: -1 if order == "globex moves first" else 1]:
        repoint(sandbox, folder, url)
        world.prompt("hello there", folder=folder)
        assert not sees(world, globex)
    world.add("theirs", "Globex deploys on Mondays", folder=globex)
    third = sandbox.repository("starter", STARTER)
    world.add("third", "A note on the starter", folder=third)

    seen = [[item["slug"] for item in world.json("ls", folder=each)["items"]] for each in (acme, globex, third)]
    assert seen == [["deploy"], ["theirs"], ["third"]]
    assert not mixed_projects.warnings(world.workspace())


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("names", ["starter-acme starter-globex", "acme/starter globex/starter", "starter starter-2"])
def test_clones_that_are_all_named_after_their_starter_are_separate(world, sandbox, names, first):
    clones = [sandbox.repository(name, STARTER) for name in names.split()]
    world.add("deploy", "Acme deploys on Fridays", folder=clones[0])
    world.add("early", "Globex pays in euros", folder=clones[1])
    for index in (first, 1 - first):
        repoint(sandbox, clones[index], (ACME, GLOBEX)[index])
        if index:
            world.add("theirs", "Globex deploys on Mondays", folder=clones[1])
        if "acme" in names:  # otherwise only the second change shows that the first was no rename
            assert not sees(world, clones[1])
        sees(world, clones[index])

    clones.append(sandbox.repository("later", GLOBEX))
    seen = [{item["slug"] for item in world.json("ls", folder=each)["items"]} for each in reversed(clones[:2])]
    assert seen == [{"early", "theirs"}, {"deploy"}]
    assert (sees(world, clones[0], "theirs"), sees(world, clones[2]), sees(world, clones[2], "theirs")) == (0, 0, 1)


@pytest.mark.parametrize("first", [0, 1])
def test_a_renamed_repository_stays_one_project_in_all_its_clones(world, sandbox, first):
    clones = [sandbox.repository(name, "https://git.example/acme/site") for name in ("site", "site-review")]
    world.add("deploy", "Run make deploy", folder=clones[0])
    world.prompt("hello there", folder=clones[1])
    for clone in (clones[first], clones[1 - first]):
        repoint(sandbox, clone, "https://git.example/acme/web")
        world.prompt("hello there", folder=clone)
        assert all(sees(world, each) for each in clones)
    assert sees(world, sandbox.repository("later", "git@git.example:acme/web"))
    assert len(world.store.projects.all()) == 1


def test_one_remote_is_one_project_inside_an_isolated_folder_and_another_outside(world, sandbox):
    world.cli("config", "projects.isolated", f"{sandbox.root}/work/clients/*")
    names = ("own", "clients/acme/a", "clients/acme/b", "clients/globex/a")
    own, one, two, other = (sandbox.repository(name, STARTER) for name in names)
    world.add("own", "A note of my own", folder=own)
    world.add("deploy", "Acme deploys on Fridays", folder=one)
    assert [sees(world, each) for each in (own, one, two, other)] == [False, True, True, False]
    assert not sees(world, one, "own")
    shutil.rmtree(sandbox.root / "work/clients/acme")
    assert not sees(world, other)


def test_a_worktree_in_an_isolated_folder_does_not_write_to_its_repository_outside(world, sandbox):
    sandbox.git("commit", "-q", "--allow-empty", "-m", "first")
    sandbox.git("worktree", "add", "-q", inside := sandbox.root / "clients/acme")
    world.cli("config", "projects.isolated", f"{sandbox.root}/clients/*")
    world.add("deploy", "Acme deploys on Fridays", folder=inside)
    assert (sees(world, inside), sees(world, sandbox.folder)) == (True, False)


def merge_as_the_first_release_did(world, sandbox, unseen=""):
    """That release learned of a new remote only at a save. *unseen* names the clones that saved nothing since."""
    acme, globex = sandbox.repository("clients/acme", ACME), sandbox.repository("clients/globex", GLOBEX)
    starter = normalise_remote(STARTER, Path())
    with world.store.transaction():
        project = world.store.projects.create("acme", id_for(starter))
        world.store.projects.add_alias(project, starter)
        for folder in (acme, globex):
            place = locate(folder, sandbox.user).marked()
            for alias in (f"path:{place.main}", f"git:{place.mark}", place.remote):
                world.store.projects.add_alias(project, alias)
    world.rule("deploy", "Acme deploys on Fridays", folder=acme)
    world.rule("theirs", "Globex wants squashed commits", folder=globex)
    with world.store.transaction():
        for alias in world.store.projects.aliases(project):
            if alias.startswith(("checkout:", "former:", "remote:")):
                world.store.projects.remove_alias(project, alias)
        for url in (STARTER, *(each for each in (ACME, GLOBEX) if Path(each).stem not in unseen.split())):
            world.store.projects.add_alias(project, normalise_remote(url, Path()))
        world.store.db.execute("DELETE FROM meta WHERE key LIKE 'saved-in:%'")
    return acme, globex


@pytest.mark.parametrize("isolated", [False, True])
def test_projects_that_were_merged_are_named_and_can_be_split(world, sandbox, isolated):
    acme, globex = merge_as_the_first_release_did(world, sandbox)
    if isolated:
        world.cli("config", "projects.isolated", f"{sandbox.root}/work/clients/*")
        world.add("since", "Saved after the upgrade", folder=globex)
    assert sees(world, globex) != isolated
    assert not sees(world, sandbox.repository("third", STARTER))
    [warning] = mixed_projects.warnings(world.workspace())
    assert str(globex) in warning
    assert "project split" in warning

    sandbox.owner("project", "split", "theirs", cwd=globex)

    rules = [[each.slug for each in world.workspace(folder).approved_memories()] for folder in (acme, globex)]
    assert rules == [["deploy"], ["theirs"]]
    assert not mixed_projects.warnings(world.workspace())
    assert "all in order" in world.cli("verify")


@pytest.mark.parametrize("saves", [False, True])
@pytest.mark.parametrize("unseen", ["acme", "globex", "acme globex"])
def test_merged_projects_are_named_though_a_new_remote_was_never_seen(world, sandbox, unseen, saves):
    acme, globex = merge_as_the_first_release_did(world, sandbox, unseen)
    assert (sees(world, acme), sees(world, globex, "theirs")) == (True, unseen == "acme")
    if saves:
        world.add("since", "Saved after the upgrade", folder=globex)
    [warning] = mixed_projects.warnings(world.workspace())
    assert str(globex) in warning

    sandbox.owner("project", "split", "theirs", cwd=globex)

    rules = [[each.slug for each in world.workspace(folder).approved_memories()] for folder in (acme, globex)]
    assert rules == [["deploy"], ["theirs"]]
    assert not mixed_projects.warnings(world.workspace())


def test_repositories_that_the_owner_linked_are_not_called_mixed(world, sandbox):
    _, globex = merge_as_the_first_release_did(world, sandbox)
    world.cli("project", "link", "acme", folder=globex)
    assert sees(world, globex)
    assert not mixed_projects.warnings(world.workspace())


def test_a_deleted_folder_is_still_its_project(world, sandbox):
    sandbox.git("commit", "-q", "--allow-empty", "-m", "first")
    sandbox.git("worktree", "add", "-q", worktree := sandbox.root / "feature")
    nested = sandbox.repository("shop/vendor/lib")
    outer, inner = (world.add("deploy", "Run make deploy", folder=each).scope for each in (worktree, nested))
    assert outer != inner
    for folder in (worktree, nested):
        shutil.rmtree(folder)
    found = [world.workspace(each).project.id for each in (worktree / "src", nested / "src", sandbox.folder / "gone")]
    assert found == [outer, inner, outer]
    worktree.mkdir()
    assert world.workspace(worktree).project is None


def test_an_isolated_submodule_keeps_its_project_and_is_isolated_from_outside(world, sandbox):
    inner = sandbox.repository("shop/client")
    (sandbox.folder / ".git/modules").mkdir()
    (inner / ".git").rename(sandbox.folder / ".git/modules/client")
    (inner / ".git").write_text("gitdir: ../.git/modules/client\n", "utf-8")
    scope = world.add("deploy", "Acme deploys on Fridays", folder=inner).scope
    world.cli("config", "projects.isolated", inner)
    assert sees(world, inner)
    assert world.workspace().isolated(scope)


@pytest.mark.parametrize("first", [0, 1])
def test_each_clone_of_a_starter_takes_what_it_saved_to_its_new_remote(world, sandbox, first):
    clones = [sandbox.repository(f"clients/{name}", STARTER) for name in ("acme", "globex")]
    world.rule("deploy", "Acme deploys on Fridays", folder=clones[0])
    world.rule("theirs", "Globex wants squashed commits", folder=clones[1])
    for number in (first, 1 - first):
        repoint(sandbox, clones[number], (ACME, GLOBEX)[number])
        world.prompt("hello there", folder=clones[number])
    rules = [[each.slug for each in world.workspace(folder).approved_memories()] for folder in clones]
    assert rules == [["deploy"], ["theirs"]]
    assert "all in order" in world.cli("verify")


def test_clones_that_reach_the_same_new_remote_are_one_project_again(world, sandbox):
    clones = [sandbox.repository(name, STARTER) for name in ("a", "b")]
    world.rule("deploy", "Run make deploy", folder=clones[0])
    world.rule("lint", "Run the linter", folder=clones[1])
    for clone in reversed(clones):
        repoint(sandbox, clone, "https://elsewhere.example/team/web")
        world.add(f"in-{clone.name}", f"Saved in {clone.name}", folder=clone)
        world.cli("ls", folder=clone)
    for clone in clones:
        assert world.json("ls", folder=clone)["count"] == 4
        assert len(world.workspace(clone).approved_memories()) == 2
