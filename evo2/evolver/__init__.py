"""Prompts for the proposer and reflector, and the edits in their replies."""
