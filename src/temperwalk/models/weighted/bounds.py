"""Checks on the size of a weighted portfolio and on the bounds of its weights."""

from typing import Any

from temperwalk.inputs.scalars import real_number, whole_number

MAX_K, MAX_CELLS = 1_000, 5_000_000
"""The most names, and the most for k·n. A state holds about k·(n + 5k) numbers."""

_ROUNDING = 1e-12


def checked_k(k: Any, n: int) -> int:
    """Return `k`, unless it can't carry weights or is over a size limit."""
    k = whole_number("k", k, 1, n)
    if k > MAX_K or k * n > MAX_CELLS:
        most = min(MAX_K, MAX_CELLS // n)
        raise ValueError(f"k is {k:,}, over the size limit of {most:,} for choosing weights among {n:,} assets")
    return k


def checked_bounds(k: int, min_weight: Any, max_weight: Any) -> tuple[float, float]:
    """Return the floor and the cap. Where either leaves `k` weights no room, both are that one."""
    floor, cap = real_number("min_weight", min_weight, 0), real_number("max_weight", max_weight, 0, strict=True)
    for name, bound in ("min_weight", floor), ("max_weight", cap):
        if bound > 1:
            raise ValueError(f"{name} is a share of the portfolio, so it is at most 1, not {bound:g}: 0.05 means 5%")
    if floor > cap:
        raise ValueError(f"min_weight {floor:g} is above max_weight {cap:g}")
    if k * floor > 1 + _ROUNDING:
        clash = f"k={k} weights of at least min_weight {floor:.12g} sum to {k * floor:.12g} or more, not 1"
        raise ValueError(f"{clash}: lower k, or lower min_weight to 1/{k} or less")
    if k * cap < 1 - _ROUNDING:
        clash = f"k={k} weights of at most max_weight {cap:.12g} sum to {k * cap:.12g} or less, not 1"
        raise ValueError(f"{clash}: raise k, or raise max_weight to 1/{k} or more")
    if k * floor >= 1 - _ROUNDING:
        return floor, floor
    return (cap, cap) if k * cap <= 1 + _ROUNDING else (floor, cap)
