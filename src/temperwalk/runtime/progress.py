"""A progress bar on standard error."""

from typing import Any

from temperwalk.extras import require


class ProgressBar:
    """Shows the share done where a limit defines one, with the work so far and the best cost."""

    def __init__(self, bounded: bool) -> None:
        layout = "{percentage:3.0f}%|{bar}| {elapsed} {desc}" if bounded else "searching {elapsed} {desc}"
        self._bar: Any = require("tqdm", "progress").tqdm(total=1.0, bar_format=layout, leave=False, miniters=0)

    def show(self, share: float, proposals: int, cost: float) -> None:
        self._bar.set_description_str(f"{proposals:,} proposals, best {cost:.8g}", refresh=False)
        self._bar.update(min(share, 1.0) - self._bar.n)

    def close(self) -> None:
        self._bar.close()
