"""What a server offers, kept in a file that is committed, and how a later version differs from it."""
