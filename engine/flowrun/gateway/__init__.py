"""The installed bundles, served: over HTTP (`app`), and to agents (`mcp`). Every face goes through `service`."""
