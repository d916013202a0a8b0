"""The network for streams: a small LSTM that reads each row's nearest windows, and says if an anomaly is going on."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Flags, Floats
from offbeat.detectors.training import Batch, Network
from offbeat.evidence.dense import add_product, asinh, sigmoid, tanh
from offbeat.evidence.nearest_windows.live_state import WIDTHS
from offbeat.evidence.pieces import Piece
from offbeat.evidence.rings import clip

FEATURES = len(WIDTHS) + 8
HIDDEN = 32
LEVEL_ROWS = 1024
"""The usual level and step follow about this many rows. Changing these three needs new weights."""
LEVEL_LIMIT = 6.0
LARGEST = 1e3

MEMORY = np.dtype(
    [
        ("rows", "i8"),
        ("value", "f8"),
        ("level", "f8"),
        ("spread", "f8"),
        ("step", "f8"),
        ("hidden", "f4", HIDDEN),
        ("cell", "f4", HIDDEN),
    ],
    align=True,
)
WEIGHTS = np.dtype(
    [
        ("gates", "f4", (FEATURES + HIDDEN, 4 * HIDDEN)),
        ("gate_biases", "f4", 4 * HIDDEN),
        ("output", "f4", HIDDEN),
        ("output_bias", "f4"),
    ]
)
ROOM = np.dtype([("inputs", "f4", FEATURES + HIDDEN), ("gates", "f4", 4 * HIDDEN)])


class StreamNetwork(Network):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.output = nn.LSTM(FEATURES, HIDDEN, batch_first=True), nn.Linear(HIDDEN, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Logits (streams, rows), for features (streams, rows, features) from each stream's first row."""
        return self.output(self.lstm(features)[0])[..., 0]

    def losses(self, part: str, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self(batch["features"])
        return {"detection": functional.binary_cross_entropy_with_logits(logits, batch["label"], batch["is_warm"])}

    def as_record(self) -> Record:
        """The weights, as `bind_stream_network` takes them."""
        tensors = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        gates = np.hstack([tensors["lstm.weight_ih_l0"], tensors["lstm.weight_hh_l0"]]).T
        biases = tensors["lstm.bias_ih_l0"] + tensors["lstm.bias_hh_l0"]
        return np.array([(gates, biases, tensors["output.weight"][0], tensors["output.bias"][0])], WEIGHTS)


def bind_stream_network(memories: Record, piece: Piece, found: Record, weights: Record, evidence: Floats) -> Call:
    """Fill `evidence` (streams, channels, rows) with probabilities, given `NOVELTY` records. Gaps are passed over."""
    values = piece.rows[..., -piece.length :]
    return _follow.bind(memories, values, piece.missing, found, weights, np.empty(1, ROOM), evidence)


def describe(values: Floats, found: Record) -> Floats:
    """The features (streams, rows, features) of new streams of one channel, without gaps."""
    features = np.empty((*values.shape, FEATURES), np.float32)
    _describe_all(np.zeros(len(values), MEMORY), values, found, features)
    return features


@compiled
def _describe(memory: Record, value: float, found: Record, features: Floats) -> None:
    """Describe a row, and learn from it."""
    if not memory.rows:
        memory.value = memory.level = value
    offset, step, spread, rows = value - memory.level, value - memory.value, memory.spread, min(memory.rows, LEVEL_ROWS)
    for index in range(len(WIDTHS)):
        features[index] = 0 if np.isnan(found.novelty[index]) else found.novelty[index]
    own = features[len(WIDTHS) :]
    own[0], own[1], own[2] = found.deviation, found.roughness, found.upward_share
    own[3], own[4], own[5:8] = step == 0, 4 * rows / LEVEL_ROWS, 0
    if spread:
        own[5], own[6], own[7] = offset / spread, step / (memory.step + spread / 100), memory.step / spread
    for index in range(FEATURES):
        features[index] = asinh(clip(features[index], LARGEST))

    limit, rate = LEVEL_LIMIT * spread if spread and rows > 8 else np.inf, 1 / max(rows, 1)
    memory.level += rate * clip(offset, limit)
    memory.spread += rate * (min(abs(offset), limit) - spread)
    memory.step += rate * (min(abs(step), limit) - memory.step)
    memory.value, memory.rows = value, memory.rows + 1


@kernel
def _describe_all(memories: Record, values: Floats, found: Record, features: Floats) -> None:
    for stream in range(len(values)):
        for row in range(values.shape[1]):
            _describe(memories[stream], values[stream, row], found[stream, row], features[stream, row])


@compiled
def _step(memory: Record, weights: Record, room: Record) -> float:
    """One step of `StreamNetwork`, on the features in `room.inputs`."""
    hidden, cell, gates, logit = memory.hidden, memory.cell, room.gates, weights.output_bias
    for unit in range(HIDDEN):
        room.inputs[FEATURES + unit] = hidden[unit]
    add_product(weights.gate_biases, room.inputs, weights.gates, gates)
    for unit in range(HIDDEN):
        cell[unit] = sigmoid(gates[HIDDEN + unit]) * cell[unit] + sigmoid(gates[unit]) * tanh(gates[2 * HIDDEN + unit])
    for unit in range(HIDDEN):
        hidden[unit] = sigmoid(gates[3 * HIDDEN + unit]) * tanh(cell[unit])
    for unit in range(HIDDEN):
        logit += weights.output[unit] * hidden[unit]
    return sigmoid(logit)


@kernel
def _follow(
    memories: Record, values: Floats, missing: Flags, found: Record, weights: Record, rooms: Record, evidence: Floats
) -> None:
    room, (streams, channels, rows) = rooms[0], values.shape
    for stream in range(streams):
        for channel in range(channels):
            memory = memories[stream, channel]
            for row in range(rows):
                at = stream, channel, row
                evidence[at] = 0
                if not missing[at]:
                    _describe(memory, values[at], found[at], room.inputs)
                    evidence[at] = _step(memory, weights[0], room)
