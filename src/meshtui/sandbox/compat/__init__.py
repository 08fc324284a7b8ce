"""Ordinary Python that Monty lacks.

`rewriting` changes a snippet's syntax, and `loading` puts the parts of `library/` that it then needs into the sandbox.
`modules` and `unsupported` tell the check what to refuse. `signals` is all that the host does for the library.
"""
