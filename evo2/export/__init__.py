"""Ship the best harness of a run."""
