"""Runs a method of a small object on either engine, without the cost of compiling a whole solver."""

from temperwalk.engine import Engine


def run(root, engine, *chunks):
    """Call ``root.advance`` once for each chunk, as one job, and return the name of the engine that ran."""
    job = Engine(engine, type(root), expected_steps=1e9)
    binding = job.bind(root, "advance")
    for steps in chunks or [1]:
        binding.prepare()
        binding(steps)
    return job.name
