"""Solves and studies on a real Dask cluster on loopback."""

import csv
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import temperwalk as tw
from temperwalk import study
from temperwalk.cli import main
from temperwalk.dispatch import WorkerLost, dispatch
from temperwalk.study import executors
from tests.dispatch.support import (
    SOLVERS,
    FatalSpins,
    Noted,
    NotedSpins,
    Problem,
    die,
    die_on_seven,
    eventually,
    meet,
    note,
    notes,
    outcome,
    weigh_calls,
)
from tests.toys import Spins, random_terms

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


@pytest.fixture(scope="module")
def cluster():
    # Without a dashboard the scheduler still serves HTTP, by default on a fixed port.
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),  # So every death reaches our own code.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),  # Or one that dies twice may stay dead.
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


def timeless(rows):
    """Drop the columns that a clock affects."""
    clocks = "seconds", "time_to", "tts"
    return [{key: value for key, value in row.items() if not any(word in key for word in clocks)} for row in rows]


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_problem_goes_to_each_worker_once(client, tmp_path, monkeypatch):
    executor, problem = client.get_executor(), Problem(tmp_path / "log", size=1_500_000)
    sizes = weigh_calls(monkeypatch, executor)
    pids = {str(pid) for _, pid in dispatch(meet, [(problem, tmp_path)] * 100, executor)}
    assert sorted(notes(problem.log)) == sorted(pids)
    assert sum(size > problem.bulk.nbytes for size in sizes) == len(pids) == 2


def test_a_single_run_stays_on_the_worker_that_has_its_model(client, tmp_path):
    model = NotedSpins(tmp_path / "log")
    tw.ParallelTempering(model, runs=1, engine="python", executor=client).solve(time_limit=0.5)
    assert len(notes(model.log)) == 1


def test_the_callers_choice_of_workers_stands(client):
    address = max(client.nthreads())
    where = dispatch(lambda *_: distributed.get_worker().address, [(0, 0)] * 20, client.get_executor(workers=[address]))
    assert dict(where) == dict.fromkeys(range(20), address)


@pytest.mark.parametrize(("kind", "limits"), [*((kind, {"max_sweeps": 40}) for kind in SOLVERS), ("tempering", {})])
def test_a_solve_of_a_users_model_is_the_serial_one(kind, limits, client, tmp_path):
    model, executor = NotedSpins(tmp_path / "log"), client.get_executor() if limits else client
    here, there = (SOLVERS[kind](model, runs=3, engine="python", executor=where) for where in (None, executor))
    assert outcome(there.solve(top=3, **limits)) == outcome(here.solve(top=3, **limits))
    assert len(set(notes(model.log))) == len(notes(model.log)) == 2


def test_a_class_that_workers_cannot_import_goes_by_value(client):
    class Tilted(Spins):
        def cost(self, state):
            return super().cost(state) + 1

    here, there = (tw.SimulatedAnnealing(Tilted(), engine="python", executor=where) for where in (None, client))
    assert outcome(there.solve(max_sweeps=50)) == outcome(here.solve(max_sweeps=50))


def test_validation_is_the_serial_one(client):
    options = {"methods": ["anneal", "parallel-tempering"], "asset_counts": [4, 6], "seeds": [0, 1], "engine": "python"}
    options |= {"instance_seeds": [1], "local_restarts": 1}
    here, there = study.validate(**options), study.validate(executor=client, **options)
    assert timeless(there.trials) == timeless(here.trials)
    assert timeless(there.summary) == timeless(here.summary)


class NotedPortfolio(Noted, tw.ExactKPortfolioModel):
    pass


def portfolio(kind=tw.ExactKPortfolioModel):
    factors, mu = random_terms(10)
    return kind(mu, factors @ factors.T / 10, 1.0, 3)


def random_pick(model, request):
    return model.random_state(np.random.default_rng(request.seed)).x


def test_a_comparison_sends_a_users_model_once_and_outlives_a_worker(client, tmp_path):
    def fatal_pick(model, request):
        if request.seed == 30:
            die(deaths, 1)
        return random_pick(model, request)

    model, deaths = portfolio(NotedPortfolio), tmp_path / "deaths"
    model.log = str(tmp_path / "log")
    there = study.compare(model, [study.Method("pick", "Pick", fatal_pick)], seeds=range(60), executor=client)
    assert len(notes(deaths)) == 1
    assert 2 <= len(set(notes(model.log))) == len(notes(model.log)) <= 3
    here = study.compare(model, [study.Method("pick", "Pick", fatal_pick)], seeds=range(60))
    assert timeless(there.trials) == timeless(here.trials)
    assert not any(trial["error"] for trial in there.trials)


def test_deadline_trials_run_on_workers(client):
    methods, columns = [study.Method("pick", "Pick", random_pick)], ("seed", "status", "candidate", "objective")
    here, there = (study.run_deadlines(portfolio(), methods, [60], [0, 1], executor=where) for where in (None, client))
    assert [[row[c] for c in columns] for row in there.trials] == [[row[c] for c in columns] for row in here.trials]
    assert all(row["feasible"] for row in there.trials)


def command(folder, *flags):
    words = "compare --asset-counts 4,5 --seeds 0-2 --methods anneal --local-restarts 1 --engine python"
    arguments = [sys.executable, "-m", "temperwalk", *words.split(), "--trials-output", folder / "trials.csv", *flags]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=120)


def test_the_command_gives_one_table_wherever_it_runs(client, tmp_path):
    tables = []
    for name, flags in {"here": [], "jobs": ["--jobs", "2"], "dask": ["--scheduler", client.scheduler.address]}.items():
        with distributed.get_task_stream(client) as tasks:
            done = command(tmp_path / name, *flags)
        assert (done.returncode, done.stderr, bool(tasks.data)) == (0, "", name == "dask")
        tables.append(timeless(csv.DictReader((tmp_path / name / "trials.csv").read_text().splitlines())))
    assert len(tables[0]) == 6
    assert tables[0] == tables[1] == tables[2]


@pytest.fixture
def unserved():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port, "tcp://{}:{}".format(*port.getsockname())


@pytest.mark.parametrize("accepts", [False, True])
def test_the_command_names_a_scheduler_that_does_not_answer(accepts, unserved, monkeypatch, capsys):
    port, address = unserved
    if accepts:
        port.listen()
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    assert main(["validate", "--scheduler", address]) == 2
    assert capsys.readouterr().err == f"temperwalk: error: no Dask scheduler answered at {address} within 0.2 s\n"


def test_jobs_and_a_scheduler_do_not_go_together(unserved):
    with pytest.raises(ValueError, match="not both"), executors.open_executor(2, unserved[1]):
        pass


def test_a_solve_outlives_a_worker(client, tmp_path):
    model = FatalSpins(tmp_path / "log", 1)
    here, there = (tw.ParallelTempering(model, runs=2, engine="python", executor=where) for where in (None, client))
    result = there.solve(max_sweeps=100)
    assert notes(model.log)
    assert outcome(result) == outcome(here.solve(max_sweeps=100))


def test_only_a_job_that_keeps_killing_workers_is_lost(client, tmp_path):
    setting = str(tmp_path / "log"), 100
    results = dict(dispatch(die_on_seven, [(setting, number) for number in range(20)], client))
    assert isinstance(results.pop(7), WorkerLost)
    assert results == {number: number for number in range(20) if number != 7}


def test_jobs_go_on_when_all_workers_have_died_at_once(cluster, client, tmp_path, monkeypatch):
    def job(log, number):
        if len(notes(log)) < 2:
            note(log)
            eventually(lambda: len(notes(log)) == 2)
            os._exit(1)
        return number

    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 3)  # the default, with which Dask holds on to the tasks
    log = str(tmp_path / "log")
    assert dict(dispatch(job, [(log, number) for number in range(4)], client)) == {0: 0, 1: 1, 2: 2, 3: 3}


def test_a_closed_client_is_refused(client):
    client.close()
    with pytest.raises(ConnectionError, match="client is closed"):
        list(dispatch(max, [(1, 2)], client))
