"""The commands as functions on Arrow tables."""
