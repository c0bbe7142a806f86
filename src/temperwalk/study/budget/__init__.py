"""One trial under a deadline that the method can't overrun, because it runs in a process of its own."""

from temperwalk.study.budget.results import BudgetResult, Incumbent, Timings
from temperwalk.study.budget.trial import run_budgeted, warm_up

__all__ = ["BudgetResult", "Incumbent", "Timings", "run_budgeted", "warm_up"]
