from approvals.console import administration, proposals  # noqa: F401
