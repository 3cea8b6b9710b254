"""Where an installation keeps its keys and embedded data. Imports no Django."""

import os
from pathlib import Path

# A home that holds this file is a demo's.
DEMO_MARKER = "demo.json"


def home_folder() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(os.environ.get("EXACTSEND_HOME", "").strip() or data / "exactsend").expanduser().absolute()
