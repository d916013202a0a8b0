"""Parts of small networks, for compiled code that runs them one row at a time. All is float32."""

import numpy as np

from offbeat.compilation import compiled
from offbeat.data.arrays import Floats

ONE = np.float32(1)
TANH = np.array([[1, 28], [378, 3150], [17_325, 62_370], [135_135, 135_135]], np.float32)
TANH_REACH = np.float32(4.97)


@compiled
def add_product(biases: Floats, inputs: Floats, weights: Floats, outputs: Floats) -> None:
    """`outputs = biases + inputs @ weights`, for an even number of inputs."""
    for column in range(len(outputs)):
        outputs[column] = biases[column]
    for row in range(0, len(inputs), 2):
        first, second = inputs[row], inputs[row + 1]
        for column in range(len(outputs)):
            outputs[column] += first * weights[row, column] + second * weights[row + 1, column]


@compiled
def asinh(value: float) -> float:
    """Several times quicker than the library's, and as exact as a network needs."""
    size = np.float32(abs(value))
    return np.copysign(np.log(size + np.sqrt(size * size + ONE)), np.float32(value))


@compiled
def tanh(value: float) -> np.float32:
    """A continued fraction, within 1e-4. Unlike the library's, it lets a loop use SIMD."""
    x = min(max(np.float32(value), -TANH_REACH), TANH_REACH)
    above = below = np.float32(0)
    for power in range(len(TANH)):
        above, below = above * x * x + TANH[power, 0], below * x * x + TANH[power, 1]
    return x * above / below


@compiled
def sigmoid(value: float) -> float:
    half = np.float32(0.5)
    return half + half * tanh(half * value)
