"""Two small MCP servers, and sample data for them."""
