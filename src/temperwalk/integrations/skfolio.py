"""A skfolio estimator. It needs the `skfolio` extra."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from temperwalk.extras import require
from temperwalk.inputs.scalars import whole_number
from temperwalk.integrations.skfolio_inputs import by_asset, checked_returns, mandate, read_by_asset
from temperwalk.portfolio import select_portfolio
from temperwalk.runtime.options import warn_if_given

optimization = require("skfolio.optimization", "skfolio")
priors = require("skfolio.prior", "skfolio")
tools = require("skfolio.utils.tools", "skfolio")
routing = require("sklearn.utils.metadata_routing", "skfolio")
validation = require("sklearn.utils.validation", "skfolio")

_OBJECTIVE = ("lam", "risk_aversion", "min_variance", "min_weight", "max_weight", "repair")
_SEARCH = ("seed", "time_limit", "max_sweeps", "engine", "runs", "workers")
_BOUNDS = ("min_per_group", "max_per_group", "max_replacements")
_BY_ASSET = ("previous_weights", "transaction_costs", "management_fees")


class ExactKOptimization(optimization.BaseOptimization):  # type: ignore[name-defined]
    """Holds exactly `k` assets, chosen by `select_portfolio` to minimise ``risk_aversion w'Σw − μ'w``.

    μ and Σ are the prior's, for one period of the returns. Annualising both would change no weight.

    Parameters
    ----------
    k : int
        How many assets to hold.
    risk_aversion : float, optional
        The same number as in skfolio's ``MeanRisk`` when that maximises utility, but with `select_portfolio`'s default.
    lam, min_variance, min_weight, max_weight, repair
        As for `select_portfolio`. Without weight bounds, the weights are equal.
    include, exclude, groups, max_per_group, min_per_group
        As for `select_portfolio`. Assets are named by X's columns, or by position if it has none.
    max_replacements : int, optional
        How many of the assets in `previous_weights` may be replaced. With nothing held, the choice is free.
    constraints : Constraint or list of Constraint, optional
        As for `select_portfolio`. Their members are positions among X's columns, which labelled vectors follow.
    universe : iterable, optional
        Every name that `exclude` may use, where a pipeline passes on only some of the columns.
    prior_estimator : BasePrior, optional
        Estimates μ and Σ; ``EmpiricalPrior()`` by default. An asset whose moments are NaN gets no weight.
    transaction_costs, management_fees : float, dict, Series or array_like, default=0.0
        As for ``MeanRisk``: rates for one period, which enter the objective and are charged to the returns.
        Transaction costs can enter it only with equal weights.
    risk_free_rate : float, default=0.0
        For the predicted portfolio's ratios.
    seed, time_limit, max_sweeps, engine, runs, workers
        As for `select_portfolio`, in each fit.
    previous_weights : float, dict, Series or array_like, optional
        What is held now. In a walk-forward test, skfolio sets it for each fold after the first.
    portfolio_params, fallback, raise_on_failure
        As for skfolio's ``BaseOptimization``.

    Attributes
    ----------
    weights_ : ndarray
        An entry for each column of X.
    selection_ : temperwalk.Portfolio or None
        What `select_portfolio` returned for the assets that have moments; None if the fit failed or fell back.
    prior_estimator_ : BasePrior
    """

    previous_weights: Any

    def __init__(
        self,
        k: int,
        *,
        risk_aversion: float | None = None,
        lam: float | None = None,
        min_variance: bool = False,
        min_weight: float | None = None,
        max_weight: float | None = None,
        repair: bool = False,
        include: Any = None,
        exclude: Any = None,
        groups: Any = None,
        max_per_group: Any = None,
        min_per_group: Any = None,
        max_replacements: int | None = None,
        constraints: Any = None,
        universe: Any = None,
        prior_estimator: Any = None,
        transaction_costs: Any = 0.0,
        management_fees: Any = 0.0,
        risk_free_rate: float = 0.0,
        seed: Any = 0,
        time_limit: float | None = None,
        max_sweeps: int | None = None,
        engine: str = "auto",
        runs: int | None = None,
        workers: int | None = None,
        previous_weights: Any = None,
        portfolio_params: dict[str, Any] | None = None,
        fallback: Any = None,
        raise_on_failure: bool = True,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and clones on condition that they are stored untouched.
        super().__init__(
            portfolio_params=portfolio_params,
            fallback=fallback,
            previous_weights=previous_weights,
            raise_on_failure=raise_on_failure,
        )
        self.k, self.risk_aversion, self.lam, self.min_variance = k, risk_aversion, lam, min_variance
        self.min_weight, self.max_weight, self.repair = min_weight, max_weight, repair
        self.include, self.exclude, self.universe = include, exclude, universe
        self.groups, self.max_per_group, self.min_per_group = groups, max_per_group, min_per_group
        self.max_replacements, self.constraints, self.prior_estimator = max_replacements, constraints, prior_estimator
        self.transaction_costs, self.management_fees = transaction_costs, management_fees
        self.risk_free_rate = risk_free_rate
        self.seed, self.time_limit, self.max_sweeps = seed, time_limit, max_sweeps
        self.engine, self.runs, self.workers = engine, runs, workers

    @property
    def needs_previous_weights(self) -> bool:
        """Whether skfolio has to fit the folds in order, and hand each one the weights of the last."""
        return self.max_replacements is not None or super().needs_previous_weights

    def get_metadata_routing(self) -> Any:
        """Send the metadata of `fit`, such as a factor model's ``factors``, to the prior."""
        fit_to_fit = routing.MethodMapping().add(caller="fit", callee="fit")
        router = routing.MetadataRouter(owner=type(self).__name__)
        return router.add(prior_estimator=self.prior_estimator, method_mapping=fit_to_fit)

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> "ExactKOptimization":
        """Choose the assets from their returns `X`, which has a column for each. The prior gets `y` and the rest."""
        self.selection_ = None
        routed = routing.process_routing(self, "fit", **fit_params)
        validation.validate_data(self, X, skip_check_array=True)
        sample = checked_returns(X)
        self.prior_estimator_ = tools.check_estimator(self.prior_estimator, priors.EmpiricalPrior(), priors.BasePrior)
        self.prior_estimator_.fit(X, y, **routed.prior_estimator.fit)
        moments = self._prepare_investable_distribution(self.prior_estimator_.return_distribution_, slim=True)

        if self.exclude is None and self.include is None and self.groups is None:
            warn_if_given({"universe": self.universe}, "nothing is excluded")
        labels = _labels(X)
        offered = np.arange(len(labels)) if self.investable_mask_ is None else np.flatnonzero(self.investable_mask_)
        if whole_number("k", self.k, 1) > len(offered):
            raise ValueError(f"k is {self.k}, but X has only {len(offered)} assets that the prior gives moments for")
        previous, elsewhere = read_by_asset("previous_weights", self.previous_weights, labels)
        mu = moments.mu - self._charges(labels, previous)[offered]
        self.selection_ = select_portfolio(
            {labels[i]: mean for i, mean in zip(offered.tolist(), mu, strict=True)},
            moments.covariance,
            self.k,
            **mandate(self, sample, labels, offered, {**dict(zip(labels, previous, strict=True)), **elsewhere}),
            **{name: getattr(self, name) for name in _OBJECTIVE + _BOUNDS + _SEARCH},
        )
        self.weights_ = self._expand_weights_to_full_universe(np.array(self.selection_.weights))
        return self

    def predict(self, X: Any) -> Any:
        """Return skfolio's ``Portfolio`` for the fitted weights on the returns `X`."""
        validation.check_is_fitted(self, "weights_")
        return super(ExactKOptimization, self._aligned(X)).predict(X)

    def _run_fallback_chain(self, X: Any, y: Any, primary_error: Exception, **fit_params: Any) -> None:
        """Hand the fallbacks previous weights that they will read as `fit` did."""
        given = self.previous_weights
        if self.fallback is not None:
            self.previous_weights = by_asset("previous_weights", given, _labels(X))
        try:
            super()._run_fallback_chain(X, y, primary_error, **fit_params)
        finally:
            self.previous_weights = given

    def _aligned(self, X: Any) -> "ExactKOptimization":
        """Return a copy whose inputs skfolio will read as `fit` did. It takes a Series by position, not by label."""
        aligned, labels = copy.copy(self), _labels(X)
        if isinstance(X, priors.ReturnDistribution) and hasattr(self, "feature_names_in_"):
            labels = list(self.feature_names_in_)
        for name in _BY_ASSET:
            setattr(aligned, name, by_asset(name, getattr(self, name), labels))
        return aligned

    def _charges(self, labels: Sequence[Any], previous: np.ndarray) -> np.ndarray:
        """Return what fees and trading take from each asset's expected return, if it is chosen."""
        fees, _ = read_by_asset("management_fees", self.management_fees, labels)
        costs, _ = read_by_asset("transaction_costs", self.transaction_costs, labels)
        if (costs < 0).any():
            raise ValueError(f"transaction_costs must be at least 0, not {costs.min():g}")
        if costs.any() and not self.min_variance and (self.min_weight is not None or self.max_weight is not None):
            raise ValueError(
                "transaction_costs can enter the objective only with equal weights. With min_weight or max_weight, "
                "charge them by portfolio_params={'transaction_costs': ...}, and limit trading by max_replacements"
            )
        # A weight is 0 or 1/k, and on those two points c|w − p| equals c|p| + w·c(|1 − kp| − |kp|).
        return fees + costs * (abs(1 - self.k * previous) - abs(self.k * previous))


def _labels(X: Any) -> Sequence[Any]:
    if isinstance(X, priors.ReturnDistribution):
        return range(X.n_assets)
    return list(X.columns) if hasattr(X, "columns") else range(np.shape(X)[-1])
