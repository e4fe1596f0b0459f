"""A harness's git history, as decisions."""
