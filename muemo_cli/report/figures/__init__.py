"""The figures of `plot`. Each takes a `Request` and returns a Matplotlib figure."""
