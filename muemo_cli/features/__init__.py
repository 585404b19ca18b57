"""The kinds of input, and what is measured of each."""
