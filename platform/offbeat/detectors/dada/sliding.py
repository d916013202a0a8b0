"""The network's evidence for whole channels, from overlapping windows at several resolutions."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offbeat.data.arrays import Floats
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.hardware import autocast

BATCH_POINTS = 2**14


def network_evidence(network: DadaNetwork, channels: Floats) -> Floats:
    """(channels, rows): the mean over resolutions."""
    values, rows = torch.from_numpy(channels).to(network.mask_token.device), channels.shape[1]
    curves = {
        pooling: _slide(network, functional.avg_pool1d(values, pooling, ceil_mode=True)).cpu().numpy()
        for pooling in network.config.resolutions
        if pooling == 1 or rows // pooling >= max(network.config.sliding.min_pooled_rows, network.config.patch)
    }
    return np.mean([curve.repeat(pooling, 1)[:, :rows] for pooling, curve in curves.items()], 0)


def _slide(network: DadaNetwork, values: Tensor) -> Tensor:
    config, settings, device = network.config, network.config.sliding, values.device
    channels, rows = values.shape
    overlap = min(config.window * settings.overlap_share, settings.max_overlap)
    count = math.ceil((rows - overlap) / (config.window - overlap))
    length = min(config.window, rows - rows % config.patch)
    count = max(count, 1 + (length < rows))
    offsets = torch.arange(length, device=device)
    index = (torch.linspace(0, rows - length, count, device=device).round().long()[:, None] + offsets).flatten()
    windows = values.index_select(1, index).view(-1, length)
    with autocast(config.precision, device):
        size = max(1, BATCH_POINTS // length) * (1 if values.is_cpu else 64)
        evidence = torch.cat([network(batch) for batch in windows.split(size)]).view(channels, -1)
    # A row counts most from the window in whose middle it lies.
    from_edge = torch.minimum(offsets, offsets.flip(0))
    weights = (from_edge + settings.edge_weight).clamp(max=length * settings.taper_share).repeat(count)
    total = torch.zeros_like(values).index_add_(1, index, evidence * weights)
    return total / torch.zeros(rows, device=device).index_add_(0, index, weights)
