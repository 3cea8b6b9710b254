"""Checking evidence with no database, network or Django."""


class Invalid(Exception):
    """The evidence does not hold. The message says why."""
