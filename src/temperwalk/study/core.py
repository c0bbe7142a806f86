"""The one path of every runner: trials are dispatched, saved in the journal as they arrive, and turned into tables."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any, TypedDict, Unpack

from temperwalk import plots
from temperwalk.dispatch import WorkerLost, dispatch
from temperwalk.extras import require
from temperwalk.files import is_stream
from temperwalk.plots.canvas import check_plot_path, picture_bytes
from temperwalk.study.design import Design
from temperwalk.study.environment import environment
from temperwalk.study.executors import open_executor
from temperwalk.study.journal import VERSION, Journal
from temperwalk.study.outputs import FilePath, Outputs, open_outputs
from temperwalk.study.results import Study
from temperwalk.study.rows import grouped, summary_row, trial_rows
from temperwalk.study.trials import Trial, failed
from temperwalk.tables import Row, check_json_path, check_table_path, plain, table_bytes
from temperwalk.validation.scalars import whole_number

logger = logging.getLogger("temperwalk")

PATH_OPTIONS = ("output", "trials_output", "out", "plot", "journal")
_PATH_CHECKS = {
    "output": check_table_path,
    "trials_output": check_table_path,
    "out": check_json_path,
    "plot": check_plot_path,
}
_REFRESH_SECONDS = 0.5  # While a study runs, its table of trials is written again at most this often.
_REFRESH_SHARE = 0.02  # A long table is written less often, so that writing takes at most this share of the time.


class StudyOptions(TypedDict, total=False):
    """The keywords that `compare`, `validate` and `run_deadlines` all take.

    Attributes
    ----------
    output, trials_output : path
        CSV or xlsx files for the summary and the trials.
    out : path
        A JSON file for the list of trials.
    plot : path
        A .png, .pdf or .svg file for `plots.gap_against_budget`.
    journal : path
        Where trials are saved and resumed from. By default it lies beside the first output, if there is one.
    fresh : bool
        Move existing files aside, and start again.
    jobs : int
        Run on this many local processes.
    scheduler : str
        Run on the Dask cluster at this address.
    executor : concurrent.futures.Executor
        Run on this, which stays open.
    progress : bool
        Draw a progress bar on standard error.
    """

    output: FilePath | None
    trials_output: FilePath | None
    out: FilePath | None
    plot: FilePath | None
    journal: FilePath | None
    fresh: bool
    jobs: int | None
    scheduler: str | None
    executor: Executor | None
    progress: bool


def run_study(design: Design, **options: Unpack[StudyOptions]) -> Study:
    """Run the trials that the journal lacks, and write the files that were asked for."""
    _check(options)
    paths: dict[str, Any] = {role: options.get(role) for role in PATH_OPTIONS}
    journal = Journal(design.settings())
    total = len(design.trials)
    with open_outputs(paths, journal, options.get("fresh", False)) as outputs:
        path = outputs.paths.get("journal")
        pending = [row for row in range(total) if row not in journal.outcomes]
        resumed = total - len(pending)
        if not pending:
            logger.warning("All %d trials are already in %s. To measure again, add --fresh (fresh=True).", total, path)
        elif resumed:
            logger.warning("Resuming: %d of %d trials are already in %s", resumed, total, path)
        try:
            if pending:
                _run_trials(design, sorted(pending, key=design.turn_of), outputs, options)
        except KeyboardInterrupt:
            if journal.outcomes and path:
                message = "%d of %d trials are saved in %s. Run the same study again, without --fresh, to resume."
                logger.warning(message, len(journal.outcomes), total, path)
                _refresh_table(design, outputs)
            raise
        return _report(design, outputs, resumed)


def _check(options: StudyOptions) -> None:
    if unknown := options.keys() - StudyOptions.__annotations__.keys():
        raise TypeError(f"there is no option {min(unknown)!r}")
    if sum(options.get(name) is not None for name in ("jobs", "scheduler", "executor")) > 1:
        raise ValueError("give only one of jobs, scheduler and executor")
    if options.get("jobs") is not None:
        whole_number("jobs", options["jobs"], 1)
    for name, check in _PATH_CHECKS.items():
        if isinstance(path := options.get(name), str | os.PathLike):
            check(name, path)


def _run_trials(design: Design, rows: list[int], outputs: Outputs, options: StudyOptions) -> None:
    journal = outputs.journal
    jobs = [(instance.model, trial) for instance, trial in map(design.trials.__getitem__, rows)]
    next_refresh = time.monotonic() + _REFRESH_SECONDS
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(open_executor(options.get("jobs"), options.get("scheduler")))
        results = stack.enter_context(
            contextlib.closing(dispatch(_on_worker, jobs, executor or options.get("executor")))
        )
        if options.get("progress"):
            tqdm = require("tqdm", "progress").tqdm
            bar = tqdm(results, total=len(design.trials), initial=len(journal.outcomes), unit="trial", leave=False)
            results = stack.enter_context(bar)
        for index, result in results:
            outcome, machine = (failed(str(result)), None) if isinstance(result, WorkerLost) else result
            if machine and machine not in journal.environments:
                journal.add(environment=machine)
            journal.add(trial=rows[index], outcome=outcome)
            if (started := time.monotonic()) > next_refresh:
                _refresh_table(design, outputs)
                next_refresh = started + max(_REFRESH_SECONDS, (time.monotonic() - started) / _REFRESH_SHARE)


def _on_worker(model: Any, trial: Trial) -> tuple[Row, dict[str, Any]]:
    return trial.procedure.run(model, trial), environment()


def _refresh_table(design: Design, outputs: Outputs) -> None:
    """Write the trials so far, if that is possible. The final write reports any failure."""
    if (path := outputs.paths.get("trials_output")) and not is_stream(path):
        with contextlib.suppress(OSError):
            outputs.replace(path, table_bytes(path, trial_rows(design, outputs.journal.outcomes), design.trial_columns))


def _report(design: Design, outputs: Outputs, resumed: int) -> Study:
    journal = outputs.journal
    rows = trial_rows(design, journal.outcomes)
    study = Study(
        runner=design.runner,
        trials=_with_columns(rows, design.trial_columns),
        summary=_with_columns(map(summary_row, grouped(rows)), design.summary_columns),
        record={"version": VERSION, **journal.settings, "target": design.target, "environments": journal.environments},
        resumed=resumed,
        files=outputs.paths,
        unwritten=outputs.unwritten,
    )
    _warn_about(study)
    outputs.write("trials_output", lambda path: table_bytes(path, study.trials, design.trial_columns))
    outputs.write("output", lambda path: table_bytes(path, study.summary, design.summary_columns))
    outputs.write("out", lambda _: json.dumps(plain(study.trials)).encode() + b"\n")
    outputs.write("record", lambda _: json.dumps(study.record, indent=2).encode() + b"\n")
    outputs.write("plot", lambda path: picture_bytes(plots.gap_against_budget(study), path))
    return study


def _with_columns(rows: Iterable[Row], columns: tuple[str, ...]) -> list[Row]:
    return [{column: row.get(column) for column in columns} for row in rows]


def _warn_about(study: Study) -> None:
    if errors := [trial for trial in study.trials if trial["error"]]:
        first = "{method_id} on {dataset} with seed {seed}: {error!r}".format_map(errors[0])
        logger.warning("%d of %d trials failed. The first was %s", len(errors), len(study.trials), first)
    if slow := [trial for trial in study.trials if trial["compile_seconds"] is None and trial.get("runtime_seconds")]:
        first = "{method_id} on {dataset} with seed {seed}".format_map(slow[0])
        logger.warning("The runtime of %d of the trials includes compiling. The first was %s", len(slow), first)
    if len(machines := study.record["environments"]) > 1:
        names = [name for name in machines[0] if any(other.get(name) != machines[0][name] for other in machines)]
        logger.warning("The trials ran on machines that differ in %s, so compare times with care", ", ".join(names))
