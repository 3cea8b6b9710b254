#!/usr/bin/env python
"""The `exactsend` command, under the name that Django users look for."""

from exactsend.cli import main

if __name__ == "__main__":
    main()
