"""MCP over any transport: JSON-RPC, the handshake, and a session's requests."""
