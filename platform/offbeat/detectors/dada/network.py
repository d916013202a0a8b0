"""DADA's network: patches, an encoder, adaptive bottlenecks, two decoders and a detection head."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.layers import (
    AdaptiveBottlenecks,
    AttentionBlock,
    ConvolutionBlock,
    echo_residuals,
    perceptron,
    reverse_gradient,
)
from offbeat.detectors.training import Batch, Network

Decoder = Callable[[Tensor], Tensor]

FLAT = 1e-5
"""A window that varies by less than this is constant, rather than rounding noise to magnify."""
ECHO_FLOOR = 0.003
BALANCE_WEIGHT = 0.003
RECONSTRUCTION_WEIGHT = 0.02
SHORT_BATCH_SHARE = 0.15
"""Batches cut into quarter-length windows, so that the head also suits short series and streams."""
RECONSTRUCTED_SHARE = 1 / 16
"""Beside a head, only this share of a batch pays for the four passes that reconstruction takes."""


class DadaNetwork(Network):
    """Takes windows (windows, rows) of single channels, of about unit scale, with `rows` a multiple of the patch."""

    def __init__(self, config: DadaConfig) -> None:
        super().__init__()
        self.config = config
        width, patch = config.width, config.patch
        self.orders = 3 if config.score == "head" else 1
        block = AttentionBlock if config.encoder == "attention" else ConvolutionBlock
        self.embedding = perceptron(self.orders * patch, 2 * width, width)
        self.echo_embedding = perceptron(patch, width, width) if config.score == "head" else None
        self.mask_token = nn.Parameter(torch.zeros(width))
        self.encoder = nn.Sequential(*(block(width, depth) for depth in range(config.layers)), nn.LayerNorm(width))
        self.bottlenecks = AdaptiveBottlenecks(width, config.pool, config.top_k)
        self.normal_decoder = perceptron(width, width, patch)
        self.anomaly_decoder = perceptron(width, width, patch) if config.decoders == "dual" else None
        self.head = (
            perceptron(2 * width + (self.orders + 1) * patch, 2 * width, patch) if config.score == "head" else None
        )

    def forward(self, windows: Tensor) -> Tensor:
        """Evidence (windows, rows): the head's probability of an anomaly, or the reconstructions' deviation."""
        patches = self.patches(windows)
        if self.head is not None:
            return self.detect(patches)[0].sigmoid()
        draws = torch.rand(self.config.mask_pairs, patches.shape[1], generator=torch.Generator().manual_seed(0))
        versions = [self.reconstruct(patches, mask, self.normal_decoder)[0] for mask in draws.to(windows.device) < 0.5]
        return torch.stack(versions).std(0) * _spread(windows - windows.mean(1, keepdim=True)).float()

    def patches(self, windows: Tensor) -> Tensor:
        """(windows, patches, features): normalised values and, for the head, their first and second differences."""
        signal = (windows - windows.mean(1, keepdim=True)).float()
        signal = signal / (_spread(signal) + FLAT)
        features = [signal]
        for _ in range(1, self.orders):
            signal = functional.pad(signal.diff(dim=1), (1, 0) if len(features) == 1 else (0, 1))
            features.append(signal / (_spread(signal) + 10 * FLAT))
        patches = torch.cat([feature.unflatten(1, (-1, self.config.patch)) for feature in features], 2)
        return patches if self.head is None else _compress(patches)

    def detect(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (windows, rows) from what the bottlenecks keep and what they drop; and the encoder's tokens."""
        assert self.head is not None
        assert self.echo_embedding is not None
        echo = echo_residuals(patches[..., : self.config.patch])
        echo = _compress(echo / (_spread(echo.flatten(1))[..., None] + ECHO_FLOOR))
        tokens = self.encoder(self.embedding(patches) + self.echo_embedding(echo))
        kept = self.bottlenecks(tokens, self.bottlenecks.route(tokens))
        seen = torch.cat([kept, tokens - kept, patches.to(kept.dtype), echo.to(kept.dtype)], 2)
        return self.head(seen).flatten(1).float(), tokens

    def reconstruct(self, patches: Tensor, mask: Tensor, decoder: Decoder) -> tuple[Tensor, Tensor]:
        """Normalised values (windows, rows), each patch from the pass that did not see it; and the router's gates."""
        embedded, mask = self.embedding(patches), mask[..., None]
        hidden = self.mask_token.to(embedded.dtype)
        tokens = self.encoder(torch.cat([hidden.where(mask, embedded), embedded.where(mask, hidden)]))
        gates = self.bottlenecks.route(tokens)
        masked, complement = self.bottlenecks(tokens, gates).chunk(2)
        return decoder(masked.where(mask, complement)).flatten(1).float(), gates

    def losses(self, part: str, batch: Batch, progress: float) -> dict[str, Tensor]:
        clean, dirty, label = batch["clean"], batch["dirty"], batch["label"]
        if self.head is None:
            return self._dada_losses(clean, dirty, label, progress)
        rows = dirty.shape[1] // 4
        if self.training and rows >= 128 and not rows % self.config.patch and torch.rand(()) < SHORT_BATCH_SHARE:
            clean, dirty, label = (windows.reshape(-1, rows) for windows in (clean, dirty, label))
        logits, tokens = self.detect(self.patches(dirty))
        few = max(1, round(RECONSTRUCTED_SHARE * len(clean)))
        terms = self._dada_losses(clean[:few], dirty[:few], label[:few], progress)
        return {
            "detection": functional.binary_cross_entropy_with_logits(logits, label),
            "normal": RECONSTRUCTION_WEIGHT * terms["normal"],
            "anomaly": RECONSTRUCTION_WEIGHT * terms["anomaly"],
            "balance": BALANCE_WEIGHT * self.bottlenecks.partiality(tokens),
        }

    def validation_loss(self, batch: Batch) -> Tensor:
        return self.losses("network", batch, 1)["normal" if self.head is None else "detection"]

    def _dada_losses(self, clean: Tensor, dirty: Tensor, label: Tensor, progress: float) -> dict[str, Tensor]:
        config = self.config
        strength = config.reversal * progress
        anomaly_decoder = self.anomaly_decoder or self.normal_decoder

        def both_decoders(tokens: Tensor) -> Tensor:
            normal, anomalous = tokens.chunk(2)
            if config.adversary == "reversal":
                anomalous = reverse_gradient(anomalous, strength)
            return torch.cat([self.normal_decoder(normal), anomaly_decoder(anomalous)])

        patches = self.patches(torch.cat([clean, dirty]))
        generator = None if self.training else torch.Generator().manual_seed(0)
        mask = torch.rand(patches.shape[:2], generator=generator).to(patches.device) < 0.5
        rebuilt, gates = self.reconstruct(patches, mask, both_decoders)
        normal_error, anomaly_error = (rebuilt - patches[..., : config.patch].flatten(1)).square().chunk(2)
        direction = -strength if config.adversary == "maximise" else 1
        return {
            "normal": normal_error.mean(),
            "anomaly": direction * (anomaly_error * label).mean(),
            "balance": _imbalance(gates),
        }


def _compress(values: Tensor) -> Tensor:
    return (2 * (values.abs() / 2).log1p()).copysign(values)


def _spread(centred: Tensor) -> Tensor:
    return centred.abs().mean(1, keepdim=True)


def _imbalance(gates: Tensor) -> Tensor:
    """The weighted, squared coefficient of variation of the bottlenecks' use."""
    use = gates.mean(0)
    return BALANCE_WEIGHT * use.var(correction=0) / use.mean().square()
