"""The reusable Django app: proposals, decisions, execution and their audit log."""
