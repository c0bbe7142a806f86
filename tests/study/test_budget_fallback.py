import os

import numpy as np
import pytest

from temperwalk import ExactKPortfolioModel, FallbackWarning
from temperwalk.study import run_budgeted


def test_a_broken_numba_is_reported_once_by_the_parent(tmp_path, monkeypatch, capfd):
    (tmp_path / "numba.py").write_text("raise ImportError('a library is damaged')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    model = ExactKPortfolioModel(np.linspace(0, 0.2, 200), np.eye(200), k=20, lam=1)
    with pytest.warns(FallbackWarning, match="damaged") as caught:
        for seed in range(2):
            run_budgeted(model, "parallel-tempering", 3, seed)
    assert len(caught) == 1
    assert "damaged" not in capfd.readouterr().err
