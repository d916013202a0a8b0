"""One training step, shared by `fit`, Ray Train and Ray Tune."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor, nn

from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.hardware import autocast

Batch: TypeAlias = Mapping[str, Tensor]

WARM_UP_SHARE = 0.04
DECAY_SHARE = 0.6
MAX_GRADIENT_NORM = 1.0


class Network(nn.Module, ABC):
    """A detector's weights and losses. It knows nothing of optimisers or distribution."""

    def parts(self) -> dict[str, nn.Module]:
        """The modules that each get an optimiser, in the order they are updated."""
        return {"network": self}

    @abstractmethod
    def losses(self, part: str, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Named, weighted terms whose sum `part` minimises. `progress` runs from 0 to 1 over training."""


class Trainer:
    """Steps a network. Inside a `torch.distributed` group, gradients are averaged over the workers."""

    def __init__(self, network: Network, config: DetectorConfig, device: torch.device) -> None:
        self.network = network.to(device)
        self.config = config
        self.device = device
        self.steps_done = 0
        self.optimisers = {
            name: torch.optim.AdamW(
                part.parameters(), config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay, fused=True
            )
            for name, part in network.parts().items()
        }

    def step(self, batch: Batch) -> dict[str, float]:
        """Update each part once, and return the loss terms."""
        self.network.train()
        progress = self.steps_done / self.config.steps
        warm_up = (self.steps_done + 1) / (WARM_UP_SHARE * self.config.steps)
        figures = {}
        for name, optimiser in self.optimisers.items():
            (group,) = optimiser.param_groups
            group["lr"] = self.config.learning_rate * min(warm_up, 1, (1 - progress) / DECAY_SHARE)
            terms = self._losses(name, batch, progress)
            optimiser.zero_grad()
            torch.stack(list(terms.values())).sum().backward(inputs=group["params"])
            if dist.is_initialized() and dist.get_world_size() > 1:
                _average_gradients(group["params"])
            nn.utils.clip_grad_norm_(group["params"], MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
            figures |= {term: loss.item() for term, loss in terms.items()}
        self.steps_done += 1
        return figures

    @torch.no_grad()
    def validate(self, batch: Batch) -> dict[str, float]:
        """The loss terms on held-back windows."""
        self.network.eval()
        return {term: loss.item() for name in self.optimisers for term, loss in self._losses(name, batch, 1).items()}

    def state_dict(self) -> dict[str, Any]:
        optimisers = {name: optimiser.state_dict() for name, optimiser in self.optimisers.items()}
        return {"network": self.network.state_dict(), "optimisers": optimisers, "steps_done": self.steps_done}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.steps_done = state["steps_done"]

    def _losses(self, part: str, batch: Batch, progress: float) -> dict[str, Tensor]:
        with autocast(self.config.precision, self.device):
            return self.network.losses(part, {name: value.to(self.device) for name, value in batch.items()}, progress)


def _average_gradients(parameters: list[Tensor]) -> None:
    # One flat all-reduce, rather than DDP, which trips on unused bottlenecks and on a GAN's two backward passes.
    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
    dist.all_reduce(flat)
    flat /= dist.get_world_size()
    for parameter, gradient in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = gradient.view_as(parameter)
