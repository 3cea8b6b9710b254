"""libfaketime 0.9.10 shifts the absolute deadline that Python's `time.sleep` passes, which then fails."""

import select
import time

time.sleep = lambda seconds: select.select([], [], [], seconds)
