"""The database's tables. Step N takes a database of schema version N to the next; a new one starts at 0."""

_TABLES = """
CREATE TABLE studies (
    id TEXT PRIMARY KEY, origin TEXT, confirms TEXT REFERENCES studies,
    choices TEXT NOT NULL, archived INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE events (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, study TEXT NOT NULL REFERENCES studies,
    time TEXT NOT NULL, source TEXT NOT NULL, undoes INTEGER REFERENCES events
);
CREATE TABLE plans (
    study TEXT NOT NULL REFERENCES studies, revision INTEGER NOT NULL REFERENCES events,
    identity TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (study, revision)
);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY, revision INTEGER NOT NULL REFERENCES events,
    run INTEGER NOT NULL, repeat INTEGER NOT NULL, header TEXT NOT NULL, old, new
);
CREATE INDEX events_by_study ON events (study, revision);
CREATE INDEX changes_by_revision ON changes (revision)
"""

UPGRADES = (_TABLES, "ALTER TABLE events ADD COLUMN download TEXT")
SCHEMA_VERSION = len(UPGRADES)
