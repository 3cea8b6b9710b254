"""The HTTP API: parse, call the lifecycle, serialise."""
