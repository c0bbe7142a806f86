"""A search's result as people read it, in a terminal or in a notebook."""

from typing import Any

import numpy as np

from temperwalk.engine.raising import shown
from temperwalk.tables import Column, Table, aligned

_MOST_STATE_CHARACTERS = 300  # Enough to recognise a state. All of it is in `result.state`.
_MOST_ARRAY_ITEMS = 40  # A longer array is shown by its ends.
_MOVE_COLUMNS = (
    Column("name", "move"),
    Column("share", "share", "{:.1%}".format),
    Column("acceptance", "accepted", "{:.2%}".format),
    Column("gain", "gain", "{:.4g}".format),
)
_CONSTRAINT_COLUMNS = (
    Column("name", "hardest constraint"),
    Column("broken_share", "broken", "{:.1%}".format),
    Column("weight", "penalty weight", "{:.4g}".format),
)


def _summary(result: Any) -> list[tuple[str, str]]:
    with np.printoptions(threshold=_MOST_ARRAY_ITEMS):
        has_repr = type(result.state).__repr__ is not object.__repr__
        state = " ".join((repr if has_repr else shown)(result.state).split())
    rows = [
        ("cost", str(result.cost) if isinstance(result.cost, int) else f"{result.cost:.10g}"),
        ("state", state if len(state) <= _MOST_STATE_CHARACTERS else state[:_MOST_STATE_CHARACTERS] + " ..."),
        ("stop reason", result.stop_reason),
        ("work", f"{result.proposals:,} proposals in {result.seconds:.3g} s"),
        ("engine", result.engine),
        ("seed", str(result.seed)),
    ]
    if solver := result.diagnostics.get("solver"):
        rows.append(("solver", solver))
    if (agree := result.diagnostics.get("runs_agree")) is not None:
        rows.append(("runs", f"{result.diagnostics['runs']}, which {'agree' if agree else 'disagree'}"))
    return rows


def _tables(result: Any) -> list[Table]:
    """A user's solver may have figures of its own under the same keys. Only those of a constrained model are shown."""
    if "feasible_share" not in result.diagnostics:
        return []
    moves = result.diagnostics.get("moves")
    rows = [{"name": name} | figures for name, figures in moves.items()] if isinstance(moves, dict) else []
    hardest = result.diagnostics["hardest_constraints"]
    return [Table("Moves", rows, _MOVE_COLUMNS), Table("Constraints", hardest, _CONSTRAINT_COLUMNS)]


def as_text(result: Any) -> str:
    """Return the result as aligned lines."""
    summary = [line.rstrip() for line in aligned(_summary(result), left=(0, 1))]
    return "\n".join(summary + [line for table in _tables(result) for line in table.lines()])
