"""The stored format. What these tests pin, every later release must still read."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmem.errors import BadInput, Refused
from skillmem.memory import Content, Kind, Origin, Provenance
from skillmem.sync import documents, layout, notices
from skillmem.sync.documents import MemoryFile, Revision, fingerprint_of
from skillmem.sync.layout import Key
from skillmem.trust.statements import Statement, StatementKind
from tests.support.sync import mutated

SHOP = "85c3f77679750c64"
FORMAT_1 = (Path(__file__).parent / "format_1/release.md").read_bytes()
NOTICE = (Path(__file__).parent / "format_1/notice.json").read_bytes()


def test_a_file_of_format_1_reads_and_its_signature_holds():
    found = documents.decode(FORMAT_1, "release", SHOP)

    assert (found.content.body, found.content.kind, found.by_hand) == ("Wait for the build.", Kind.FEEDBACK, False)
    assert [approval.signs(found.content) for approval in found.approvals] == [True]
    assert found.encode() == FORMAT_1


def test_a_notice_of_format_1_reads():
    found = Statement.verified(NOTICE)

    assert (found.says, found.about) == (StatementKind.WITHDRAWN, ("1f" * 16,))
    assert notices.path_of(found.encode()) == "notices/8b40a19482966be14fd5919a0e3fdfe2.json"


@pytest.mark.parametrize(
    "saved",
    [
        FORMAT_1.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + FORMAT_1,
        FORMAT_1.removesuffix(b"\n"),
        FORMAT_1.decode().encode("utf-16"),
        FORMAT_1.replace(b"tags:\n- ci", b"reviewer: someone\ntags: [ci]"),
    ],
)
def test_a_file_that_an_editor_only_saved_again_is_unchanged(saved):
    assert documents.decode(saved, "release", SHOP) == documents.decode(FORMAT_1, "release", SHOP)


def test_an_edit_by_hand_follows_the_revision_that_it_names_and_loses_its_labels():
    before = documents.decode(FORMAT_1, "release", SHOP)

    after = documents.decode(FORMAT_1.replace(b"Wait", b"Do not wait"), "release", SHOP)

    assert after.revision.later_than(before.revision)
    assert (before.provenance.origin, after.provenance.origin) == (Origin.OWNER, Origin.IMPORTED)
    assert [approval.signs(after.content) for approval in after.approvals] == [False]


words = st.text(min_size=1) | st.sampled_from(["null", "~", "no", "1.10", "a, b", "---", "2030-01-01"])


@settings(max_examples=60)
@given(words, st.text(), st.lists(words, max_size=3), st.none() | st.integers(0, 2**37 - 1))
def test_any_memory_reads_back_exactly(title, body, tags, expires_at):
    content = Content(slug="any", title=title, body=body, tags=tuple(tags), expires_at=expires_at)
    sent = MemoryFile(content, Revision.after(fingerprint_of(content)), Provenance(Origin.AGENT, title))

    assert documents.decode(sent.encode(), "any", "") == sent


def test_a_mangled_file_is_refused_by_name_or_reads_as_a_memory_that_can_be_sent_on():
    chance, outcomes = random.Random(1), Counter()
    for _ in range(1500):
        data = mutated(chance, FORMAT_1)
        try:
            documents.decode_removal(data)
            found = documents.decode(data, "release", SHOP)
        except BadInput:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        again = documents.decode(found.encode(), "release", SHOP)
        assert (again.content, again.revision, again.by_hand) == (found.content, found.revision, False), data
        if any(approval.signs(found.content) for approval in found.approvals):
            assert found.content == documents.decode(FORMAT_1, "release", SHOP).content, data
    assert min(outcomes["read"], outcomes["refused"]) > 200


def test_a_mangled_notice_or_marker_says_nothing_new():
    chance = random.Random(2)
    for _ in range(500):
        assert Statement.verified(mutated(chance, NOTICE)) in (None, Statement.verified(NOTICE))
        with suppress(Refused):
            assert layout.kind_in(mutated(chance, b'{"format": 1, "kind": "team", "epoch": "00"}')) == "team"


@pytest.mark.parametrize("name", ["git.example/a/b", "git.example/a+b/c d", ".git/x", "git.example/ü/%2f"])
def test_a_folder_names_its_project_and_no_other(name):
    folder = layout.folder_of(f"remote:{name}")

    assert layout.alias_of(folder) == f"remote:{name}"
    assert layout.locate(Key(folder, ".git").path("removed.md")) == (Key(folder, ".git"), "removed.md")


@pytest.mark.parametrize("folder", ["projects/%61", "projects/a%0Ab", "folders/shop", "folders/a b+" + "0" * 16, "x/y"])
def test_other_folders_name_no_project(folder):
    assert layout.alias_of(folder) is None


@pytest.mark.parametrize(
    ("marker", "cause"),
    [(b'{"format": 2}', "newer skillmem"), (b"<<<<<<<", "cannot be read"), (b'{"format": "1"}', "cannot be read")],
)
def test_a_marker_that_we_cannot_follow_is_refused(marker, cause):
    with pytest.raises(Refused, match=cause):
        layout.kind_in(marker)
