"""An HTTP API as an MCP server, from its OpenAPI description.

Read by code of its own, because aiopenapi3 refuses a whole spec, GitHub's among them, for one odd schema.
"""
