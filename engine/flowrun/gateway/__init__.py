"""The installed bundles, served over HTTP (`app`) and over MCP (`agents`). Every face goes through `service`."""
