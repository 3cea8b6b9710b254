from approvals.console import administration  # noqa: F401
