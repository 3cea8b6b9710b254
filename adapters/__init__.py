"""One module per provider. Nothing here knows of proposals, approvals or models."""
