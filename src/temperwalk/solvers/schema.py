"""The tags under which a checkpoint stores the built-in solvers' runs and stages."""

from temperwalk.runtime.checkpoints.schema import stored_as
from temperwalk.solvers.annealing import Anneal, AnnealingRun
from temperwalk.solvers.generations import Generation, PopulationRun
from temperwalk.solvers.pilot import PilotRun
from temperwalk.solvers.tempering.ladder import ExchangeStatistics, Ladder
from temperwalk.solvers.tempering.polish import Polish
from temperwalk.solvers.tempering.rounds import TemperingRun

stored_as(
    PilotRun,
    "pilot",
    **{name: f"_{name}" for name in ("tries", "moves", "mean_move", "blocks", "quiet_blocks", "last_cost")},
)
stored_as(TemperingRun, "tempering_run")
stored_as(Ladder, "ladder")
stored_as(ExchangeStatistics, "exchanges")
stored_as(Polish, "polish")
stored_as(AnnealingRun, "annealing_run")
stored_as(Anneal, "anneal")
stored_as(PopulationRun, "population_run")
stored_as(Generation, "generation")
