"""Which items of a factor model look promising, judged by the problem in which fractions may be held."""

import numpy as np

_LEVELS, _COOLING, _NEWTON_STEPS, _HALVINGS = 6, 3.0, 4, 30


def promise_order(loadings: np.ndarray, linear: np.ndarray, k: int) -> np.ndarray:
    """Order the items by their marginal cost c + 2By, at the exposure y that minimises |B'x|² + c'x over fractions.

    Newton's method finds y and the price p of a place, by maximising the dual −|y|² + kp − Σ max(0, p − c − 2By).
    The kink is smoothed over a width that shrinks.
    """
    unit = float(linear.std() + np.einsum("ij,ij->", loadings, loadings) / len(linear))
    if not (0 < k < len(linear) and unit > 0):
        return np.argsort(linear, kind="stable")
    costs = (linear - np.partition(linear, k)[k]) / unit
    slopes = np.column_stack([-2 / unit**0.5 * loadings, np.ones(len(costs))])
    curvature, reward = np.append(np.full(loadings.shape[1], 2.0), 1e-9), np.append(np.zeros(loadings.shape[1]), k)
    point = 0 * reward

    def dual(point: np.ndarray, width: float) -> float:
        kinks = width * np.logaddexp(0, (slopes @ point - costs) / width).sum()
        return reward @ point - curvature @ point**2 / 2 - kinks

    for width in (_COOLING**-level for level in range(_LEVELS) for _ in range(_NEWTON_STEPS)):
        held = 0.5 + 0.5 * np.tanh((slopes @ point - costs) / width / 2)
        marginal = slopes[unsure := held * (1 - held) > 1e-6]
        hessian = marginal.T * (held * (1 - held) / width)[unsure] @ marginal + np.diag(curvature)
        step, before = np.linalg.solve(hessian, reward - curvature * point - held @ slopes), dual(point, width)
        trials = (point + step / 2**halving for halving in range(_HALVINGS))
        point = next((trial for trial in trials if dual(trial, width) >= before), point)
    return np.argsort(costs - slopes @ point, kind="stable")
