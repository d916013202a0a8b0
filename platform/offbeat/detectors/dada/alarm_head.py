"""The alarm head: a small network that says whether a row's residuals call for an alarm."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from offbeat.data.arrays import Floats
from offbeat.detectors.training import Batch, Network
from offbeat.evidence.residuals import FEATURES
from offbeat.settings import SettingsGroup, setting, switch

WIDTHS = (64, 24)
MEMBERS = 3
"""Trained side by side from different weights. Their mean varies less from seed to seed."""
CENTRE = 1.5


class AlarmHeadSettings(SettingsGroup):
    """A learned head can miss what is plain, so a deviation far beyond the channel's own records alarms regardless."""

    enabled: bool = switch(True, "Without it, alarms rest on the shape alone.")
    line: float = setting(-0.45, -1000, 1000, "The logit from which a row is an alarm.")
    plain_days: int = setting(8, 0, 10, "A deviation can be plain once the calendar refers to this many days.")
    plain_row: float = setting(9.0, 0.01, 1e9, "In spreads: a single row that is plain.")
    plain_row_records: float = setting(3.0, 0.01, 1e9, "It must also be this many times its third highest record.")
    plain_mean: float = setting(6.0, 0.01, 1e9, "In spreads: a mean of recent rows that is plain.")
    plain_mean_records: float = setting(2.5, 0.01, 1e9, "It must also be this many times its third highest record.")
    plain_abrupt: float = setting(12.0, 0.01, 1e9, "In spreads, and in usual errors: a step that is always plain.")
    plain_abrupt_records: float = setting(4.0, 0.01, 1e9, "It must also be this many times its third highest record.")
    plain_flat: float = setting(40.0, 1, 1e9, "A run of equal values is plain at this many times the longest so far.")
    plain_unexplained: float = setting(0.6, 0, 1, "The share of either that other days or hours must not explain.")
    plain_weight: float = setting(4.0, 0.01, 1000, "The verdict is this times the logarithm of how plain a row is.")
    certain_weight: float = setting(8.0, 0.01, 1000, "The same once it is plain, so that it alarms without a calendar.")


class HeadTrainingSettings(SettingsGroup):
    """How `offbeat pretrain` trains the alarm head."""

    steps: int = setting(5000, 1, 10**8, "Optimiser steps.")
    batch_size: int = setting(480, 2, 10**6, "Bags per step, over all workers. A fifth are incidents.")
    learning_rate: float = setting(5e-3, 1e-9, 10, "At its peak.")
    weight_decay: float = setting(0.05, 0, 10, "AdamW's.")
    noise: float = setting(0.2, 0, 10, "Added to the features.")
    generated_series: int = setting(3000, 20, 10**7, "How many the generator makes.")
    generated_share: float = setting(0.45, 0.01, 0.8, "Their share of the examples. Labelled domains share the rest.")
    coarser_share: float = setting(0.1, 0, 0.19, "But for this share, of labelled series averaged to coarser steps.")
    false_cost: float = setting(0.35, 0, 1000, "Of a false alarm, in missed incidents.")
    generated_false_cost: float = setting(1.4, 0, 1000, "The same in generated series, whose labels are complete.")
    most_incidents: int = setting(30, 1, 10**9, "A series with more incidents counts as if it had this many.")


class AlarmHead(Network):
    def __init__(self, noise: float = 0) -> None:
        """In training, `noise` of this size is added to the features."""
        super().__init__()
        self.noise = noise
        sizes = (FEATURES, *WIDTHS, 1)
        layers = list(pairwise(sizes))
        self.weights = nn.ParameterList((2 * torch.rand(MEMBERS, *layer) - 1) / layer[0] ** 0.5 for layer in layers)
        self.biases = nn.ParameterList(torch.zeros(MEMBERS, 1, outputs) for _, outputs in layers)

    def forward(self, features: Tensor) -> Tensor:
        """Each member's logits (members, rows), for features (rows, features) that `compress` has been applied to."""
        hidden = features.expand(MEMBERS, -1, -1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, hidden.relu() if depth else hidden, weight)
        return hidden[..., 0]

    def losses(self, part: str, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Some row of an incident's bag must alarm, and no row of a normal one may."""
        bags = batch["bags"].float()
        if self.training:
            bags = bags + self.noise * torch.randn(len(bags), 1, FEATURES, device=bags.device)
        logits = self(bags.flatten(0, 1)).unflatten(1, bags.shape[:2]).float().logsumexp(2)
        is_incident, weights = batch["is_incident"], batch["weights"]
        losses = weights * functional.softplus(torch.where(is_incident, -logits, logits)).mean(0)
        return {"missed": losses[is_incident].sum(), "false": losses[~is_incident].sum()}


def compress(features: Floats) -> Floats:
    return np.arcsinh(features) - CENTRE
