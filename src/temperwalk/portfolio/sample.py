"""A caller's prices or returns, checked and in date order."""

from typing import Any

import attrs
import numpy as np

from temperwalk.extras import require
from temperwalk.models.coefficients import check_size
from temperwalk.portfolio.calendar import in_date_order, is_intraday, within
from temperwalk.series import as_fractions, check_prices, date_text


@attrs.define(eq=False)
class Sample:
    """Prices or returns with NaN for gaps, and an account of what has been taken out."""

    kind: str
    values: np.ndarray
    dates: Any
    assets: Any
    dropped_rows: dict[str, int] = attrs.Factory(dict)
    dropped_assets: dict[Any, str] = attrs.Factory(dict)
    partial_assets: dict[Any, str] = attrs.Factory(dict)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def drop_rows(self, unwanted: Any, reason: str) -> None:
        if unwanted.any():
            self.dropped_rows[reason] = self.dropped_rows.get(reason, 0) + int(unwanted.sum())
            self.values, self.dates = self.values[~unwanted], self.dates[~unwanted]
        if len(self.dates) < (least := 3 if self.kind == "prices" else 2):
            why = "".join(f"; {count} were left out: {reason}" for reason, count in self.dropped_rows.items())
            raise ValueError(f"a covariance needs at least {least} dates, but there are {len(self.dates)}{why}")

    def drop_assets(self, reasons: dict[int, str]) -> np.ndarray:
        """Take out the assets at these positions, and return a mask of the rest."""
        self.dropped_assets |= {self.assets[i]: reason for i, reason in reasons.items()}
        kept = ~np.isin(np.arange(len(self.assets)), list(reasons))
        if not kept.any():
            why = "; ".join(f"{name!r}: {reason}" for name, reason in list(self.dropped_assets.items())[:3])
            raise ValueError(f"no asset has a usable history ({why})")
        if reasons:
            self.values, self.assets = self.values[:, kept], self.assets[kept]
        return kept

    def date(self, row: Any) -> str:
        return date_text(self.dates[row])


def make_sample(kind: str, table: Any, units: str | None, start: Any, end: Any) -> Sample:
    """Check a table of `kind`, "prices" or "returns", and keep its dates from `start` to `end`."""
    pd = require("pandas", "data")
    try:
        frame = pd.DataFrame(table)
        frame = pd.DataFrame(frame.to_numpy(dtype=float, na_value=np.nan), frame.index, frame.columns, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{kind} must be a table of numbers, with any dates in its index: {error}") from None
    if isinstance(table, pd.DataFrame) and any(dtype.kind == "M" for dtype in table.dtypes):
        raise ValueError(f"the dates of {kind} must be its index, not a column; use set_index")
    if frame.columns.nlevels > 1:
        raise ValueError(f"{kind} must have one column for each asset; select one field, as in frame['Close']")
    if frame.columns.has_duplicates:
        raise ValueError(f"{frame.columns[frame.columns.duplicated()][0]!r} appears more than once in {kind}")
    check_size(kind, frame.shape[1])
    frame = in_date_order(frame, kind)
    sample = Sample(kind, frame.to_numpy(copy=True), frame.index, frame.columns)
    sample.drop_rows(~within(sample.dates, start, end), "outside the date range")
    sample.drop_rows(~sample.known.any(axis=1), f"no {kind}")

    def locate(row: int, column: int) -> str:
        return f"{sample.assets[column]!r} on {sample.date(row)}"

    if kind == "prices":
        check_prices(sample.values, locate)
        _one_price_a_day(sample)
    else:
        sample.values = as_fractions(sample.values, sample.dates, units, locate)[0]
    return sample


def _one_price_a_day(sample: Sample) -> None:
    """Line up daily prices that carry different times of day, keeping each asset's last."""
    if sample.dates.dtype.kind != "M" or (days := sample.dates.normalize()).is_unique:
        return
    if not is_intraday(sample.dates, sample.known):
        sample.values = require("pandas", "data").DataFrame(sample.values).groupby(days).ffill().to_numpy(copy=True)
        sample.dates = days
        sample.drop_rows(days.duplicated(keep="last"), "merged with a later time on the same day")
