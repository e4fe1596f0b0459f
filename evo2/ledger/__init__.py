"""A run's only state."""
