"""SQLite: schema, migrations, projects, journal, backup."""

from skillmem.store.database import NoStore, Store

__all__ = ["NoStore", "Store"]
