"""Measure risk by CVaR, the mean loss in the worst periods, in a subclass of a built-in model."""

from pathlib import Path

import numpy as np

import temperwalk as tw

PRICES = Path(__file__).with_name("synthetic_prices.csv")


class MeanCVaR(tw.ExactKPortfolioModel):
    """Minimises ``aversion * CVaR − mean return`` over `k` assets in equal weights.

    `returns` has a row for each period. The base class supplies the moves, the constraints and the mean return.
    """

    def __init__(self, returns, k, aversion, level=0.95, constraints=()):
        periods, n = returns.shape
        super().__init__(returns.mean(axis=0) / k, np.zeros((n, n)), lam=0.0, k=k, constraints=constraints)
        self.losses, self.aversion = np.ascontiguousarray(-returns.T / k), float(aversion)
        tail = (1 - level) * periods  # The period on its edge counts in part.
        self.tail_weights = np.clip(tail - np.arange(periods), 0, 1)[::-1] / tail

    def portfolio_losses(self, state):
        return self.losses[state.members].sum(axis=0)

    def cvar(self, losses):
        return (np.sort(losses) * self.tail_weights).sum()

    def cost(self, state):
        return super().cost(state) + self.aversion * self.cvar(self.portfolio_losses(state))

    def cost_difference(self, state, transition):
        old, new = state.selected[transition[0]], state.unselected[transition[1]]
        before = self.portfolio_losses(state)
        after = before - self.losses[old] + self.losses[new]
        return super().cost_difference(state, transition) + self.aversion * (self.cvar(after) - self.cvar(before))


def main(engine="auto", seconds=1.0):
    returns = tw.read_prices(PRICES).pct_change().iloc[1:]
    model = MeanCVaR(returns.to_numpy(), k=8, aversion=0.5)
    state = tw.ParallelTempering(model, engine=engine).solve(time_limit=seconds).state
    print(" ".join(returns.columns[state.members]))
    print(f"Mean loss in the worst 5% of weeks: {model.cvar(model.portfolio_losses(state)):.2%}")


if __name__ == "__main__":
    main()
