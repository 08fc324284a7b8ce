"""The MCP server that agents use."""
