"""Signing in through django-allauth, and the pages that administer people. Not for embedding projects."""
