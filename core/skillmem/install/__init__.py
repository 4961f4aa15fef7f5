"""init, uninstall and doctor."""
