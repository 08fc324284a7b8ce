"""Standing between a client and a server: relaying their bytes unchanged, and reading those bytes as frames.

A relay only copies bytes, and hands each piece to a listener as a `Chunk`. Everything else happens elsewhere: for
`meshtui tap` in a second process, and for a gateway on the recorder's thread.
"""
