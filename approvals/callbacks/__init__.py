"""Telling a service that one of its proposals has changed status, with Standard Webhooks."""
