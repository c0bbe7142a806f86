import numpy as np
import pytest

from temperwalk.readers import read_prices

pd = pytest.importorskip("pandas")


@pytest.mark.parametrize("varying", [False, True])
def test_a_bid_and_an_ask_are_not_two_assets(tmp_path, varying):
    rng = np.random.default_rng(0)
    bid = (100 * np.exp(rng.normal(0, 0.02, 60).cumsum())).round(2)
    ask = (bid + (rng.uniform(0.05, 0.3, 60) if varying else 0.1)).round(2)
    dates = pd.bdate_range("2020-01-01", periods=60, name="Datum")
    pd.DataFrame({"Geld": bid, "Brief": ask}, dates).to_csv(path := tmp_path / "AAA.csv")
    with pytest.raises(ValueError, match="bid and ask"):
        read_prices(path)
    assert read_prices(path, column="Geld")["AAA"].tolist() == bid.tolist()
    assert list(read_prices(path, wide=True)) == ["Geld", "Brief"]
