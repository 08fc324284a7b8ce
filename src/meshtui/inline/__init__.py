"""MCP servers that run inside meshtui."""
