"""The tags under which a checkpoint stores the built-in solvers' runs and stages."""

from temperwalk.runtime.checkpoints.schema import stored_as
from temperwalk.runtime.run import Run, Stage
from temperwalk.solvers.annealing import Anneal, AnnealingRun
from temperwalk.solvers.oscillation import OscillatingRun
from temperwalk.solvers.population import Generation, PopulationRun
from temperwalk.solvers.tabu import TabuWalk
from temperwalk.solvers.tempering.exchange import ExchangeStatistics
from temperwalk.solvers.tempering.polish import Polish, PolishedRun
from temperwalk.solvers.tempering.rounds import Ladder, TemperingRun
from temperwalk.solvers.tuning import PilotRun

stored_as(Run, "run")
stored_as(Stage, "stage")
stored_as(TabuWalk, "tabu_walk")
stored_as(
    PilotRun,
    "pilot",
    **{name: f"_{name}" for name in ("tries", "moves", "mean_move", "blocks", "quiet_blocks", "last_cost")},
)
stored_as(TemperingRun, "tempering_run")
stored_as(PolishedRun, "polished_run")
stored_as(Ladder, "ladder")
stored_as(ExchangeStatistics, "exchanges")
stored_as(Polish, "polish")
stored_as(AnnealingRun, "annealing_run")
stored_as(Anneal, "anneal")
stored_as(PopulationRun, "population_run")
stored_as(Generation, "generation")
stored_as(OscillatingRun, "oscillating_run")
