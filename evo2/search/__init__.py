"""The tree search over harnesses."""
