"""Runs inside bubblewrap, with the standard library only."""
