"""Lyrics: cleaning them, cutting them into words, and counting those in dictionaries."""
