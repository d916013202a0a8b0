"""What a new stream starts with: its model, channels and budget."""

import uuid
from collections.abc import Mapping

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW, Budget
from offbeat.durable.errors import ConflictError
from offbeat.durable.models import Models
from offbeat.durable.options import DEFAULT_OPTIONS, StreamOptions
from offbeat.durable.points import AnyPoints
from offbeat.durable.records import Head
from offbeat.durable.settings import StreamSettings
from offbeat.streams.stores.base import Store


class NewHeads:
    def __init__(self, store: Store, models: Models, settings: StreamSettings) -> None:
        self._store, self._models, self._settings = store, models, settings
        budget = Budget.parse(settings.budget)
        self._is_in_rows = isinstance(budget.per, int)
        self._events_per_row = budget.per_row(None) if self._is_in_rows else DEFAULT_EVENTS_PER_ROW

    def room(self) -> int:
        """For how many more streams."""
        return self._settings.max_streams - self._store.count()

    def with_budget(self, options: StreamOptions) -> StreamOptions:
        """A stream keeps a budget in time among its options, whatever budget the server has later."""
        if options.budget is None and not self._is_in_rows:
            return options.model_copy(update={"budget": self._settings.budget})
        return options

    def for_points(self, stream: str, points: AnyPoints, room: int) -> Head:
        options = self.with_budget(
            StreamOptions.model_construct(**named) if (named := points.named()) else DEFAULT_OPTIONS
        )
        return self.make(stream, points.labels or {}, points.model, options, room, points.width, points.channels)

    def make(
        self,
        stream: str,
        labels: Mapping[str, str],
        model: str | None,
        options: StreamOptions,
        room: int,
        width: int = 1,
        names: list[str] | None = None,
    ) -> Head:
        if room <= 0:
            raise ConflictError(f"The server holds its limit of {self._settings.max_streams:,} streams. Delete some.")
        version, baseline = self._models.choose(name := self._models.resolve(model), stream, labels)
        detector = self._models.detector(version)
        detector.column_order(width, tuple(names or ()) or None)
        options.check_channels(channels := list(detector.channels or names or map(str, range(width))))
        return Head(uuid.uuid4().hex, name, version, channels, self._events_per_row, options=options, baseline=baseline)
