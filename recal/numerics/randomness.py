"""Randomness is addressed by a key, so no draw depends on which others were made."""

import hashlib

import numpy as np


def stream(seed: int, *key: str | int) -> np.random.Generator:
    address = "\x1f".join(map(str, (seed, *key))).encode()
    return np.random.default_rng(int.from_bytes(hashlib.sha256(address).digest()[:16]))
