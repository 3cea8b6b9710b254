"""Run each from the top of the checkout, as `python -m benchmarks.NAME`. docs/performance.md has the method."""
