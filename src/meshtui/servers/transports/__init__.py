"""The ways that frames reach a server and come back."""
