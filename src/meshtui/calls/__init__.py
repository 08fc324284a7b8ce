"""The one way that anything is sent to a server, whoever asks for it."""
