"""SQLite: schema, migrations, projects, journal, backup."""
