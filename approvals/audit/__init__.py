"""Events, the log and receipts. Importing this package loads no Django, so that its verifier stands alone."""
