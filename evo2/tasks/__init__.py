"""Task formats: load, split, grade."""
