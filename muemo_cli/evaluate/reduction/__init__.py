"""Scaling a table's features or making them fewer, and recording how, so that each fold can do it again."""
