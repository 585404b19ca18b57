"""Physiological recordings: reading them, cutting them into epochs, and measuring each signal."""
