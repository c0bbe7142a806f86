"""The traversal of objects, and the copies and digests that are built on it."""

import threading
import types

import numpy as np

import temperwalk as tw
from temperwalk.engine import private_copy
from temperwalk.engine.fingerprints import digests
from temperwalk.engine.graph import walk


def test_a_walk_reaches_each_path_nearest_first_and_ends_on_cycles():
    shared = [7]
    root = types.SimpleNamespace(first=shared, second={"key": shared}, items={3})
    root.me = root
    paths = [".".join(map(str, path)) for path, _ in walk(root)]
    assert paths == ["", "first", "second", "items", "me", "first.0", "second.key", "items.3"]


def test_a_private_copy_shares_only_what_no_thread_writes_to():
    fixed = np.broadcast_to(1.0, 3)
    root = types.SimpleNamespace(held=[{"fixed": fixed, "scratch": np.zeros(2)}], lock=threading.Lock())
    copied = private_copy(root)
    assert copied.lock is root.lock
    assert copied.held[0]["fixed"] is fixed
    assert not np.shares_memory(copied.held[0]["scratch"], root.held[0]["scratch"])


def test_a_built_in_models_fingerprint_is_what_the_caller_stated():
    model = tw.QuboModel(np.eye(3))
    model.fee = 2.0
    assert sorted(digests(model, "model")) == ["model", "model.fee", "model.labels", "model.linear", "model.q"]
