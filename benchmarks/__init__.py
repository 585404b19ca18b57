"""Speed and accuracy beside the peers. `python -m benchmarks` runs them all; each module has a `main`."""
