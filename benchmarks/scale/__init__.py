"""The same work with few proposals stored and with a hundred times as many."""
