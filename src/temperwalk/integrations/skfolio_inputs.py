"""Translates between skfolio's inputs for each asset and the keywords of `select_portfolio`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.extras import require
from temperwalk.inputs.groups import group_members
from temperwalk.inputs.history.nonassets import non_assets
from temperwalk.inputs.history.series import as_fractions
from temperwalk.inputs.items import Universe, as_list
from temperwalk.models.subset.constraints import Constraint, aligned_constraints
from temperwalk.portfolio.estimation.gaps import dead_assets
from temperwalk.portfolio.estimation.notices import left_out
from temperwalk.portfolio.estimation.sample import Sample

_DUST = 1e-6  # A convex solver, such as a fallback's, leaves weights below this where it means none.


def read_by_asset(option: str, given: Any, labels: Sequence[Any]) -> tuple[np.ndarray, dict[Any, float]]:
    """Return a number for each column, and those of assets that have left X, which only names can tell."""
    inside, numbers = Universe(labels).numbers(option, given)
    if numbers and not isinstance(labels[0], str):
        raise ValueError(f"{option} names {next(iter(numbers))!r}, but X has no such column: give X named columns")
    return inside, numbers


def by_asset(option: str, given: Any, labels: Sequence[Any]) -> Any:
    """Return `given` in a form that skfolio reads as `read_by_asset` does."""
    # One rate has to stay a number, so that it covers the sale of an asset that has left X too.
    if given is None or (np.isscalar(given) and option != "previous_weights"):
        return given
    inside, elsewhere = read_by_asset(option, given, labels)
    if isinstance(labels[0], str) and (elsewhere or isinstance(given, Mapping) or hasattr(given, "to_dict")):
        return dict(zip(labels, inside.tolist(), strict=True)) | elsewhere
    return inside


def checked_returns(X: Any) -> Sample:
    """Refuse prices and per cent returns, which a prior would take for fractions."""
    frame = require("pandas", "skfolio").DataFrame(X)
    sample = Sample("returns", frame.to_numpy(dtype=float, na_value=np.nan, copy=True), frame.index, frame.columns)
    try:
        as_fractions(sample.values, sample.dates, "fraction", sample.locate)
    except ValueError:
        raise ValueError(
            "X must hold finite, simple returns as fractions, but looks like prices or per cent returns; "
            "use skfolio's prices_to_returns, or divide by 100"
        ) from None
    return sample


@attrs.frozen(eq=False)
class ConstraintOnColumns(Constraint):
    """A constraint on X's columns, as it applies to a choice among the ascending `offered` ones."""

    whole: Constraint
    offered: np.ndarray

    def aligned(self, labels: Any, n: int) -> "ConstraintOnColumns":
        return self  # `whole` is aligned with all the columns.

    def violation(self, members: np.ndarray) -> float:
        return self.whole.violation(self.offered[members])

    def totals(self, members: np.ndarray) -> np.ndarray:
        return self.whole.totals(self.offered[members])

    def violation_after_swap(self, members: np.ndarray, totals: np.ndarray, old: int, new: int) -> float:
        return self.whole.violation_after_swap(self.offered[members], totals, self.offered[old], self.offered[new])


def mandate(
    estimator: Any, sample: Sample, labels: Sequence[Any], offered: np.ndarray, previous: dict[Any, float]
) -> dict[str, Any]:
    """Return the keywords that name assets, for a choice among the `offered` positions of `labels`.

    Positions and masks refer to all of X's columns, so they become names here, before some columns are left out.
    """
    held = {name: weight for name, weight in previous.items() if weight > _DUST}
    on_offer = {labels[i] for i in offered}
    known = dict.fromkeys([*labels, *as_list(estimator.universe), *previous])
    universe = Universe(labels, [name for name in known if name not in on_offer])
    keywords: dict[str, Any] = {"dropped": universe.dropped}
    for option in "include", "exclude":
        found, gone = universe.assets(option, getattr(estimator, option))
        keywords[option] = [labels[i] for i in found] + gone
    # skfolio's prices_to_returns fills prices forward, which makes a dead stock look riskless.
    undecided = on_offer - {*keywords["include"], *keywords["exclude"]}
    counts, k = sample.known.sum(axis=0), estimator.k
    why = f"with no more returns than k = {k}, a portfolio's risk can be fitted away"
    if (counts[offered] > k).sum() < k:
        raise ValueError(f"X has too few returns up to {sample.date(-1)}: {why}; use more rows, or a smaller k")
    reasons = {i: f"it has {counts[i]} returns, and {why}" for i in np.flatnonzero(counts <= k).tolist()}
    reasons |= non_assets("returns", sample.values, sample.dates, labels) | dead_assets(sample)
    if unfit := {labels[i]: reason for i, reason in reasons.items() if labels[i] in undecided}:
        warnings.warn(left_out(unfit), stacklevel=3)
    keywords["exclude"] += unfit
    if estimator.groups is not None:
        inside, outside = group_members(estimator.groups, universe)
        keywords["groups"] = {labels[i]: group for i, group in inside.items()} | outside
    keywords["constraints"] = estimator.constraints
    if len(offered) < len(labels):
        whole = aligned_constraints(estimator.constraints, tuple(labels), len(labels))
        keywords["constraints"] = [ConstraintOnColumns(each, offered) for each in whole]
    if held or estimator.max_replacements is not None:
        keywords["holdings"] = held
    return keywords
