"""Building the bundled model from public data: `make model`."""
