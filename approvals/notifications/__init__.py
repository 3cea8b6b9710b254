"""Telling people, by email and in Slack. A notification links to the console and decides nothing."""
