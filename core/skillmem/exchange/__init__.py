"""Import, export and skill packs."""
