"""Hashes that are the same in every process, for ids, splits and seeds."""

import hashlib
import json


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def fraction(*values: object) -> float:
    """A uniform number in [0, 1) that depends on the values alone."""
    return int(digest(*values)[:12], 16) / 16**12
