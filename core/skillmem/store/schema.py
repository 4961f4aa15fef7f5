"""The store's format, as numbered steps. A released step never changes: add another."""

import apsw

APPLICATION_ID = 0x534B4D31  # "SKM1"

_1_FIRST_RELEASE = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO meta VALUES ('store_id', lower(hex(randomblob(16))));

CREATE TABLE projects (id TEXT PRIMARY KEY, name TEXT NOT NULL) STRICT;
CREATE TABLE project_aliases (
    alias TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects ON DELETE CASCADE
) STRICT;

-- AUTOINCREMENT: files outside the store refer to these ids, so an erased one is never used again.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    slug TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    version INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    expires_at INTEGER,
    superseded_by INTEGER,
    digest TEXT NOT NULL,
    wording TEXT NOT NULL,
    origin TEXT NOT NULL,
    agent TEXT NOT NULL,
    source TEXT NOT NULL,
    conversation TEXT NOT NULL,
    branch TEXT NOT NULL,
    exposure TEXT,
    tags TEXT NOT NULL,
    topics TEXT NOT NULL,
    files TEXT NOT NULL,
    attachments TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (slug, scope)
) STRICT;
CREATE INDEX memories_by_kind ON memories (scope, state, kind, updated_at, expires_at);
CREATE INDEX memories_by_time ON memories (state, updated_at);
CREATE INDEX memories_by_wording ON memories (wording);
CREATE INDEX memories_by_source ON memories (source, scope);

CREATE TABLE history (
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    version INTEGER NOT NULL,
    content TEXT NOT NULL,
    provenance TEXT NOT NULL,
    written_at INTEGER NOT NULL,
    replaced_at INTEGER NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (memory_id, version)
) STRICT;

CREATE TABLE side_files (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL) STRICT;

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    scope TEXT NOT NULL,
    digest TEXT NOT NULL,
    key TEXT NOT NULL,
    signed_at INTEGER NOT NULL,
    signature TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_memory ON approvals (memory_id);

CREATE TABLE proposals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    change TEXT NOT NULL,
    content TEXT,
    provenance TEXT NOT NULL,
    reason TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX proposals_by_memory ON proposals (memory_id);

CREATE TABLE look_alikes (
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    other_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    opposite INTEGER NOT NULL,
    PRIMARY KEY (memory_id, other_id)
) STRICT;
CREATE INDEX look_alikes_by_other ON look_alikes (other_id);

CREATE TABLE rejections (wording TEXT PRIMARY KEY) STRICT;

CREATE TABLE quarantine (
    id TEXT PRIMARY KEY,
    created_at INTEGER NOT NULL,
    route TEXT NOT NULL,
    scope TEXT NOT NULL,
    origin TEXT NOT NULL,
    payload TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    findings TEXT NOT NULL,
    status TEXT NOT NULL
) STRICT;
CREATE INDEX quarantine_by_hash ON quarantine (sha256);

CREATE TABLE evidence (
    id TEXT PRIMARY KEY,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,
    conversation TEXT NOT NULL
) STRICT;
CREATE INDEX evidence_by_memory ON evidence (memory_id, at);

CREATE TABLE active_days (scope TEXT NOT NULL, day INTEGER NOT NULL, PRIMARY KEY (scope, day)) STRICT, WITHOUT ROWID;

CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    event TEXT NOT NULL,
    subject TEXT NOT NULL,
    digest TEXT NOT NULL,
    origin TEXT NOT NULL,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL
) STRICT;
CREATE INDEX journal_by_subject ON journal (subject);
"""

_2_DENY_PATTERNS = """
ALTER TABLE memories ADD COLUMN deny TEXT NOT NULL DEFAULT '[]';
ALTER TABLE memories ADD COLUMN deny_edit TEXT NOT NULL DEFAULT '[]';
CREATE INDEX memories_that_deny ON memories (scope) WHERE deny != '[]' OR deny_edit != '[]';
"""

STEPS = [_1_FIRST_RELEASE, _2_DENY_PATTERNS]


def version(db: apsw.Connection) -> int:
    return int(db.pragma("user_version"))


def migrate(db: apsw.Connection) -> None:
    """Run the steps that *db* lacks. The caller holds the one transaction that they all run in."""
    for step in STEPS[version(db) :]:
        db.execute(step).fetchall()
    db.pragma("application_id", APPLICATION_ID)
    db.pragma("user_version", len(STEPS))
