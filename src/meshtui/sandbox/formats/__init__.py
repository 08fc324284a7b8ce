"""Modules whose real libraries compute for a snippet, in a helper process.

`fronts/` is what a snippet imports, and runs in the sandbox. A front sends plain data to one of the named `functions`,
by way of `helpers` in the host and `worker` in the helper. `rewrites` moves such calls to where the sandbox can wait.
"""
