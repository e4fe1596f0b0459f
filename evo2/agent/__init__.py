"""A coding agent as the evolver."""
