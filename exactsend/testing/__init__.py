"""Fake providers and other help for tests. Nothing here can switch off a guard in a running server."""
