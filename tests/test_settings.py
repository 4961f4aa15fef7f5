import sys
from pathlib import Path

import pytest

from skillmem import home
from skillmem.home import Home
from skillmem.settings import Settings


@pytest.mark.parametrize("number", ["9" * 5000, "-1"], ids=["endless", "negative"])
def test_what_is_no_whole_number_is_refused_and_the_file_is_not_blamed(world, number):
    said = world.cli("config", "--", "recap.interval", number, code=2)
    assert said == "The setting recap.interval must be a whole number, 0 or more."


def test_a_huge_number_counts_as_one_that_a_hook_can_use(world):
    assert world.json("config", "recap.interval", 10**17) == {"recap.interval": 10**9}


def test_replacing_the_isolation_rules_names_those_that_end_and_add_keeps_them(world):
    world.cli("config", "projects.isolated", "~/clients/*")
    assert world.json("config", "projects.isolated", "--add", "~/work")["projects.isolated"] == [
        "~/clients/*",
        "~/work",
    ]
    assert "No longer isolated: ~/clients/*." in world.cli("config", "projects.isolated", "~/work")


def test_a_folder_with_brackets_in_its_name_can_be_isolated(tmp_path):
    user = tmp_path.resolve() / "home [old]"
    settings = Settings(projects_isolated=("~/clients/*",))
    assert settings.fence(user / "clients/acme/src", user) == user / "clients/acme"
    assert not settings.isolates(user / "own", user)


@pytest.mark.posix
@pytest.mark.parametrize(("platform", "isolated"), [("darwin", True), ("linux", False)])
def test_on_a_mac_isolation_ignores_case_and_how_accents_are_composed(tmp_path, monkeypatch, platform, isolated):
    monkeypatch.setattr(sys, "platform", platform)
    user = tmp_path.resolve()
    assert Settings(projects_isolated=("~/caf\u00e9",)).isolates(user / "Cafe\u0301", user) is isolated


@pytest.mark.parametrize(
    ("platform", "data"),
    [
        ("linux", ".local/share/skillmem"),
        ("darwin", "Library/Application Support/skillmem"),
        ("win32", "AppData/Local/skillmem"),
    ],
)
def test_each_system_has_its_usual_folder(monkeypatch, platform, data):
    monkeypatch.setattr(sys, "platform", platform)
    assert Home.locate({"HOME": "/me"}).store == Path("/me", data, "store.db")
    assert Home.locate({"HOME": "/me", "USERPROFILE": "/you"}).user.name == ("you" if platform == "win32" else "me")


@pytest.mark.parametrize("start", ["[project]\nisolated", "[projects]\nisolate", "isolated", "[Recall]\nIsolated"])
def test_a_misspelt_isolation_rule_stops_memory_and_names_the_fix(world, start):
    world.home.config.mkdir(parents=True, exist_ok=True)
    world.home.settings.write_text(f'{start} = ["~/clients/*"]\n', "utf-8")
    assert "`isolated` under `[projects]`" in world.cli("ls", code=2)
    assert "`isolated` under `[projects]`" in world.hook("SessionStart")["systemMessage"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_are_read_however_they_were_saved_and_a_later_key_is_ignored(world, encoding):
    world.home.config.mkdir(parents=True, exist_ok=True)
    world.home.settings.write_text('[projects]\nisolated = ["~/soci\u00e9t\u00e9"]\n[later]\nkey = 1\n', encoding)
    assert Settings.load(world.home, {}).projects_isolated == ("~/soci\u00e9t\u00e9",)


@pytest.mark.parametrize("command", [("ls",), ("mcp",), ("write", "--slug", "a", "--title", "A", "--body", "Text")])
def test_a_mistyped_store_path_makes_no_store(world, tmp_path, command):
    path = tmp_path / "stroe.db"
    assert "no store at" in world.cli("--db", path, *command, code=2)
    assert "no store at" in world.cli(*command, env={"SKILLMEM_DB": str(path)}, code=2)
    assert not path.exists()


@pytest.mark.posix
def test_the_folders_follow_the_callers_variables_and_not_ours(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("XDG_STATE_HOME", "/ours")
    home._ask_platformdirs.cache_clear()
    env = {"HOME": "/me", "XDG_CONFIG_HOME": "/etc/me"}
    found = Home.locate(env)
    assert (found.config, found.state) == (Path("/etc/me/skillmem"), Path("/me/.local/state/skillmem"))
    assert Home.locate(env | {home.DEFAULTS_VARIABLE: ":".join(home.default_folders())}) == found
