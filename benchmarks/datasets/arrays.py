"""Pairs of int64 as NumPy files."""

import numpy as np

from .recipe import SEED, Order, Recipe

SPREAD = 7919  # Keys are not a dense range, which an engine could index directly.


def pairs(count: int, keys: int, scale_keys: bool = True) -> Recipe:
    """Every one of `keys` keys occurs equally often, in random order."""

    def make(order: Order) -> None:
        rng, total = np.random.default_rng(SEED), order.count(count)
        distinct = order.count(keys) if scale_keys else keys
        np.save(order.folder / "keys.npy", rng.permutation(total) % distinct * SPREAD)
        np.save(order.folder / "values.npy", rng.integers(0, 10**9, total))

    return make
