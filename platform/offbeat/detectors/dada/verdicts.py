"""Each row's verdict, from the alarm head. Its layers are compiled here, since a stream may bring one row at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Floats
from offbeat.detectors.dada.alarm_head import CENTRE, MEMBERS, WIDTHS, AlarmHead, AlarmHeadSettings
from offbeat.evidence.dense import add_product, asinh
from offbeat.evidence.pieces import Fields
from offbeat.evidence.residuals import (
    AUTOREGRESSION,
    FEATURES,
    FLATNESS,
    HISTORY,
    LOCAL,
    MEAN,
    ROOM,
    SEASONAL,
    ResidualSettings,
    over_recent,
    over_third_record,
    size,
    step,
)
from offbeat.settings import as_record

QUIET = -20.0
"""The verdict on a row that is not notable."""

FIRST, SECOND = WIDTHS
MEMBER = np.dtype(
    [
        ("weights_0", "f4", (FEATURES, FIRST)),
        ("weights_1", "f4", (FIRST, SECOND)),
        ("weights_2", "f4", (SECOND, 1)),
        ("biases_0", "f4", FIRST),
        ("biases_1", "f4", SECOND),
        ("biases_2", "f4", 1),
    ]
)
LAYERS = np.dtype(
    [("features", "f4", FEATURES), ("inputs", "f4", FEATURES), ("first", "f4", FIRST), ("second", "f4", SECOND)]
)


@dataclass(frozen=True)
class HeadJudge:
    head: AlarmHead
    settings: AlarmHeadSettings
    residual_settings: ResidualSettings

    def initial(self, channels: int) -> Fields:
        return {"residuals": np.zeros(channels, HISTORY)}

    def bind(self, states: Record, ticks: Record, details: Record, outlooks: Record) -> Call:
        constants = self._members, as_record(self.settings), as_record(self.residual_settings)
        room = np.zeros(1, ROOM), np.empty(1, LAYERS)
        return _judge.bind(states["residuals"], ticks, details, *constants, *room, outlooks)

    @cached_property
    def _members(self) -> Record:
        members = np.empty(MEMBERS, MEMBER)
        for name, tensor in self.head.state_dict().items():
            field = members[name.replace(".", "_")]
            field[:] = tensor.cpu().numpy().reshape(field.shape)
        return members


@compiled
def _logit(members: Record, layers: Record) -> float:
    """The mean of `AlarmHead`'s members, for `layers.features`."""
    inputs, first, second, total = layers.inputs, layers.first, layers.second, 0.0
    for index in range(FEATURES):
        inputs[index] = asinh(layers.features[index]) - CENTRE
    for member in members:
        add_product(member.biases_0, inputs, member.weights_0, first)
        for index in range(FIRST):
            first[index] = max(first[index], np.float32(0))
        add_product(member.biases_1, first, member.weights_1, second)
        total += member.biases_2[0]
        for index in range(SECOND):
            total += max(second[index], 0.0) * member.weights_2[index, 0]
    return total / len(members)


@compiled
def _plainness(features: Floats, detail: Record, settings: Record) -> float:
    """Above 1 where a deviation is plain."""
    unexplained = min(detail.hour_off, detail.beyond_most_days) / (settings.plain_unexplained + 1e-9)
    abrupt = min(
        min(size(features, LOCAL), unexplained, over_recent(features, AUTOREGRESSION)) / settings.plain_abrupt,
        over_third_record(features, LOCAL) / settings.plain_abrupt_records,
    )
    frozen = features[FLATNESS] / settings.plain_flat
    if detail.days < settings.plain_days:  # without a known week, only these two can be plain
        return max(abrupt, frozen)
    row = min(
        min(size(features, SEASONAL), unexplained) / settings.plain_row,
        over_third_record(features, SEASONAL) / settings.plain_row_records,
    )
    mean = min(
        min(size(features, MEAN), unexplained) / settings.plain_mean,
        over_third_record(features, MEAN) / settings.plain_mean_records,
    )
    return max(row, mean, abrupt, frozen)


@kernel
def _judge(
    histories: Record,
    ticks: Record,
    details: Record,
    members: Record,
    head_records: Record,
    residual_records: Record,
    rooms: Record,
    all_layers: Record,
    outlooks: Record,
) -> None:
    settings, residual_settings, layers = head_records[0], residual_records[0], all_layers[0]
    for stream in range(details.shape[0]):
        for channel in range(details.shape[1]):
            history = histories[stream, channel]
            for row in range(details.shape[2]):
                detail, outlook = details[stream, channel, row], outlooks[stream, channel, row]
                if np.isnan(detail.value):
                    continue
                if step(history, ticks[stream, row], detail, residual_settings, rooms[0], layers.features):
                    plain = np.log(_plainness(layers.features, detail, settings) + 1e-9)
                    plain *= settings.certain_weight if plain > 0 else settings.plain_weight
                    outlook.verdict = max(_logit(members, layers) - settings.line, plain)
                elif detail.known >= residual_settings.warm_up_rows:
                    outlook.verdict = QUIET
