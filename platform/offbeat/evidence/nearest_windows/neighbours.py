"""Distances to the nearest references. One product of a query and a reference serves two kinds of distance."""

from typing import Any

import numpy as np

from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats, Ints

BLOCKS = 64
"""References are grouped into stretches of time, and a query's own stretches are left out."""
MOST_GROUPS = 16
MOST_FEATURES = 128
FAR = np.float32(1e30)

QUERIES = 128
TILE = np.dtype(
    [
        ("queries", "f4", (MOST_FEATURES // 8, 8, QUERIES)),
        ("gains", "f4", QUERIES),
        ("products", "f4", (3, QUERIES)),
        ("nearest", "f4", (MOST_GROUPS, 2, QUERIES)),  # squared distances, less the query's own squared norm
    ]
)
"""Some queries side by side, for SIMD. Three references of eight features at a time then fit in the registers."""
CACHE_LINE = 64


def spread_evenly(count: int, most: int) -> Ints:
    """Up to `most` of `count` positions, in a number that divides into blocks."""
    size = min(count, most)
    size -= size % min(size, BLOCKS)
    even = np.arange(size, dtype=np.float64)
    # The jitter keeps the positions from falling in step with a period.
    return ((even + (even * 0.618033988749895) % 1) * (count / size)).astype(np.int64)


def overlapping(queries: Ints, references: Ints, width: int) -> Ints:
    """(references, 2): the first and the stop of the queries that overlap its block. Both are rising first rows."""
    blocks = references.reshape(min(BLOCKS, len(references)), -1)
    bounds = queries.searchsorted(blocks[:, 0] - width, "right"), queries.searchsorted(blocks[:, -1] + width)
    return np.stack(bounds, 1).repeat(blocks.shape[1], 0)


def nearest_distances(
    queries: Floats, references: Floats, query_gains: Floats, reference_gains: Floats, left_out: Ints, groups: int
) -> Floats:
    """(2, batch, queries): between the vectors as they are, and with each multiplied by its gain.

    Vectors are float32 (batch, count, features), with a multiple of 8 features. `left_out` is as `overlapping` gives
    it. A distance is the mean, over `groups` interleaved sets of blocks, of that to the nearest reference in each.
    Several groups average neighbours from different periods, so a repeated anomaly still scores high.
    """
    count = references.shape[1]
    groups = groups if count >= BLOCKS else 1  # with few blocks, all of a group might be left out
    group_of = np.arange(count) // max(count // BLOCKS, 1) % groups
    norms = np.einsum("brf,brf->br", references, references)
    room, found = np.zeros(TILE.itemsize + CACHE_LINE, np.uint8), np.empty((2, *queries.shape[:2]), np.float32)
    tile = room[-room.ctypes.data % CACHE_LINE :][: TILE.itemsize].view(TILE)
    _search(queries, query_gains, references, reference_gains, norms, left_out, group_of, groups, tile, found)
    return found


@compiled
def _eight(x: Floats) -> Any:
    return x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]


@compiled
def _dot(x: Any, y: Any) -> float:
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2] + x[3] * y[3] + x[4] * y[4] + x[5] * y[5] + x[6] * y[6] + x[7] * y[7]


@compiled
def _multiply(tile: Record, lanes: int, references: Floats, first: int) -> None:
    """The queries' products with three references. Past the end, the last one stands in."""
    products, second, third = tile.products, min(first + 1, len(references) - 1), min(first + 2, len(references) - 1)
    for part in range(references.shape[1] // 8):
        own, queries, kept = references[:, 8 * part :], tile.queries[part], np.float32(part > 0)
        a, b, c = _eight(own[first]), _eight(own[second]), _eight(own[third])
        for lane in range(lanes):
            query = _eight(queries[:, lane])
            products[0, lane] = kept * products[0, lane] + _dot(a, query)
            products[1, lane] = kept * products[1, lane] + _dot(b, query)
            products[2, lane] = kept * products[2, lane] + _dot(c, query)


@compiled
def _keep_nearest(products: Floats, gains: Floats, norm: float, gain: float, plain: Floats, scaled: Floats) -> None:
    """Of one reference, with this squared norm and this gain."""
    scaled_norm, twice_gain = norm * gain * gain, gain + gain
    for lane in range(len(products)):
        product = products[lane]
        plain[lane] = min(plain[lane], norm - (product + product))
        scaled[lane] = min(scaled[lane], scaled_norm - twice_gain * product * gains[lane])


@kernel
def _search(
    queries: Floats,
    query_gains: Floats,
    references: Floats,
    reference_gains: Floats,
    norms: Floats,
    left_out: Ints,
    group_of: Ints,
    groups: int,
    tiles: Record,
    found: Floats,
) -> None:
    tile, (batch, count, features) = tiles[0], queries.shape
    for member in range(batch):
        for start in range(0, count, QUERIES):
            size, own = min(QUERIES, count - start), queries[member, start:]
            lanes = -(-size // 32) * 32  # whole vectors are quicker than a scalar tail
            tile.nearest[:groups] = FAR
            for lane in range(size):
                tile.gains[lane] = query_gains[member, start + lane]
                for feature in range(features):
                    tile.queries[feature >> 3, feature & 7, lane] = own[lane, feature]

            for first in range(0, references.shape[1], 3):
                _multiply(tile, lanes, references[member], first)
                for index in range(first, min(first + 3, references.shape[1])):
                    products, nearest = tile.products[index - first][:lanes], tile.nearest[group_of[index]]
                    for lane in range(max(left_out[index, 0] - start, 0), min(left_out[index, 1] - start, size)):
                        products[lane] = -FAR
                    norm, gain = norms[member, index], reference_gains[member, index]
                    _keep_nearest(products, tile.gains, norm, gain, nearest[0], nearest[1])

            for lane in range(size):
                square = plain = scaled = 0.0
                for feature in range(features):
                    square += own[lane, feature] ** 2
                for group in range(groups):
                    plain += np.sqrt(max(square + tile.nearest[group, 0, lane], 0.0))
                    scaled += np.sqrt(max(square * tile.gains[lane] ** 2 + tile.nearest[group, 1, lane], 0.0))
                found[0, member, start + lane], found[1, member, start + lane] = plain / groups, scaled / groups
