"""Where an installation keeps its keys and embedded data."""

import os
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

# A home that holds this file is a demo's.
DEMO_MARKER = "demo.json"


def home_folder() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    folder = Path(os.environ.get("EXACTSEND_HOME", "").strip() or data / "exactsend")
    try:
        return folder.expanduser().absolute()
    except RuntimeError:
        raise ImproperlyConfigured(f"Cannot tell where {folder} is. Set EXACTSEND_HOME to an absolute path.") from None
