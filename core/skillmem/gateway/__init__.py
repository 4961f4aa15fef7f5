"""A stdio proxy that puts the firewall in front of any MCP memory server."""
