"""Slow providers, large emails, and every feature on a small and a large input."""
