from django.dispatch import Signal

changed = Signal()
"""Sent inside the transaction that changed proposals, with `cases`. Each has its new `events` and `status_before`.

It is for writing to an outbox. A receiver must be quick, must not use the network, and takes the change down with it
if it raises.
"""
