"""Say what a run has done."""
