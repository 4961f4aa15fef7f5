"""Install, update and remove skill packs."""
