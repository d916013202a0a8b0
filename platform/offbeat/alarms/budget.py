"""The false-alarm budget, in the user's terms."""

import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

from offbeat.errors import InputError

DEFAULT_EVENTS_PER_ROW = 0.5 / 10_000
SPANS = {"hour": "1h", "day": "1D", "week": "7D", "month": "30D", "year": "365D"}


@dataclass(frozen=True)
class Budget:
    """So many false events in so many rows, or in a span of time."""

    events: float = DEFAULT_EVENTS_PER_ROW
    per: int | pd.Timedelta = 1

    @classmethod
    def parse(cls, budget: str | float | None) -> Self:
        """From `2` (per 10,000 rows), `1/50000` or `1/week`."""
        if budget is None:
            return cls()
        count, _, unit = re.sub(r"\s+per\s+", "/", str(budget).lower()).partition("/")
        try:
            events, unit = float(count), unit.strip().removesuffix("s")
            per = pd.Timedelta(SPANS[unit]) if unit in SPANS else int(re.sub(r"[, ]|row$", "", unit) or 10_000)
            if 0 < events < float("inf") and (unit in SPANS or per > 0):
                return cls(events, per)
        except ValueError:
            pass
        raise InputError(
            f"Cannot read the budget {budget!r}. Give false events per 10,000 rows, as in 0.5, "
            f"or per {', '.join(SPANS)}, as in 1/week."
        )

    @property
    def rates(self) -> tuple[float, float]:
        """Events per row and per second. One of them is 0."""
        if isinstance(self.per, int):
            return self.events / self.per, 0.0
        return 0.0, self.events / self.per.total_seconds()

    def at_steps(self, seconds: float) -> float:
        """Events per row, where rows are so many seconds apart."""
        per_row, per_second = self.rates
        return per_row + per_second * seconds

    def per_row(self, step: pd.Timedelta | None) -> float:
        if step is None and not isinstance(self.per, int):
            raise InputError("A budget in time needs timestamps. Give it per 10,000 rows, or name them with --time.")
        return self.at_steps(0 if step is None else step.total_seconds())
