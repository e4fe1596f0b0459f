"""Isolation for code that nobody has reviewed."""
