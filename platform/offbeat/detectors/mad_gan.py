"""MAD-GAN (Li et al., ICANN 2019): a window is anomalous if the generator cannot make it and the critic doubts it."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from offbeat.data.arrays import Floats
from offbeat.detectors.config import PLAIN
from offbeat.detectors.trained.network import WindowNetwork
from offbeat.detectors.trained.windowed import WindowConfig, Windowed
from offbeat.detectors.training import Batch
from offbeat.settings import SettingsGroup, setting


class InversionSettings(SettingsGroup):
    """The descent towards the generated window that is nearest to a real one."""

    distance: Literal["rounded", "l1"] = Field(
        default="rounded",
        description="l1 descends on and scores the sum of |x|. rounded descends on a rounded |x|, and scores the RMS.",
    )
    rounding: float = setting(
        0.25, 1e-6, 100, "Rounds the corner of |x|, over which a fixed step would hop back and forth."
    )
    momentum: float = setting(0.5, 0, 0.99, "The share of each step that carries into the next.")
    retry_above: float = setting(
        0.5, 0, 100, "A window whose mean residual stays above this is tried again from the opposite start; 0 is off."
    )


class MadGanConfig(WindowConfig):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": {},
        "paper": {
            "window": 30,
            "hidden": 100,
            "latent": 15,
            "inversion_steps": 50,
            "inversion.distance": "l1",
            "inversion.retry_above": 0,
            "smoothing": 1,
            **PLAIN,
        },
        "debug": {"window": 16, "hidden": 8, "inversion_steps": 3, "steps": 10, "rounds": 2},
    }
    search_space: ClassVar[dict[str, Any]] = {
        "window": [8, 16, 32, 64],
        "hidden": [16, 32, 64],
        "latent": [2, 4, 8, 15],
        "residual_share": [0.7, 0.9, 1.0],
        "learning_rate": {"low": 3e-4, "high": 1e-2, "log": True},
    }

    window: int = Field(24, ge=4, le=2048)
    hidden: int = Field(32, ge=1)
    latent: int = Field(4, ge=1, description="Latent values per row.")
    residual_share: float = Field(0.9, ge=0, le=1, description="The paper's lambda: the residual's share of the score.")
    inversion_steps: int = Field(12, ge=1)
    inversion_rate: float = Field(0.2, gt=0)
    tolerance: float = Field(0.02, ge=0, description="The mean residual at which a window's inversion stops.")
    steps: int = Field(1200, ge=1)
    patience: int = Field(8, ge=0)
    learning_rate: float = Field(6e-3, gt=0)
    inversion: InversionSettings = InversionSettings()


class Recurrent(nn.Module):
    """An LSTM with a linear output at every row."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.lstm, self.output = nn.LSTM(inputs, hidden, batch_first=True), nn.Linear(hidden, outputs)

    def train(self, mode: bool = True) -> Self:
        """Inversion needs a backward pass, which cuDNN allows only in training mode. It has no other effect here."""
        super().train(mode)
        self.lstm.train()
        return self

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.lstm(rows)[0]).to(rows.dtype)


class MadGanNetwork(WindowNetwork):
    start: Tensor
    stream_dtype = torch.float64  # inversion magnifies rounding a thousandfold, and chunking would show
    betas = (0.5, 0.99)  # more momentum makes the two players circle each other

    def __init__(self, config: MadGanConfig, channels: int) -> None:
        super().__init__()
        self.config, self.window = config, config.window
        self.generator = Recurrent(config.latent, config.hidden, channels)
        self.discriminator = Recurrent(channels, config.hidden, 1)
        # Every inversion starts here, so no window's score depends on the others in its batch.
        self.register_buffer("start", torch.randn(config.window, config.latent))

    def parts(self) -> dict[str, nn.Module]:
        return {"discriminator": self.discriminator, "generator": self.generator}

    def losses(self, part: str, batch: Batch, progress: float) -> dict[str, Tensor]:
        real = batch["windows"]
        with torch.set_grad_enabled(part == "generator"):
            fake = self.generator(torch.randn(len(real), *self.start.shape, device=real.device))
        if part == "generator":
            return {part: functional.softplus(-self.discriminator(fake)).mean()}
        believed, doubted = self.discriminator(torch.cat([real, fake])).chunk(2)
        return {part: functional.softplus(-believed).mean() + functional.softplus(doubted).mean()}

    def validation_loss(self, batch: Batch) -> Tensor:
        """A GAN's own losses say little of its quality; how well it can remake unseen windows does."""
        return self.errors(batch["windows"])[0].mean()

    def invert(self, windows: Tensor) -> Tensor:
        """The generated windows nearest to these, found for the whole batch at once."""
        nearest = self._descend(windows, self.start)
        # A normal window in opposite phase to the start sits on a saddle, and would be a false positive.
        residual, limit = _mean_residual(nearest, windows), self.config.inversion.retry_above
        if limit and (stuck := residual.flatten() > limit).any():
            again = self._descend(windows[stuck], -self.start)
            nearest[stuck] = again.where(_mean_residual(again, windows[stuck]) < residual[stuck], nearest[stuck])
        return nearest

    def _descend(self, windows: Tensor, start: Tensor) -> Tensor:
        with torch.inference_mode(False), torch.enable_grad():
            windows, latent = windows.clone(), start.expand(len(windows), -1, -1).clone()
            velocity, settings = torch.zeros_like(latent), self.config.inversion
            for _ in range(self.config.inversion_steps):
                residual = self.generator(latent.requires_grad_()) - windows
                if not (unsettled := residual.abs().mean((1, 2), keepdim=True) > self.config.tolerance).any():
                    break
                sizes = residual.abs() if settings.distance == "l1" else (residual.square() + settings.rounding).sqrt()
                distance = sizes.sum() / windows.shape[2] ** 0.5
                velocity = settings.momentum * velocity + torch.autograd.grad(distance, latent)[0]
                latent = latent.detach() - self.config.inversion_rate * velocity * unsettled
        return self.generator(latent.detach())

    def errors(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        return (self.invert(windows) - windows).abs(), functional.softplus(-self.discriminator(windows))[..., 0]


def _mean_residual(generated: Tensor, windows: Tensor) -> Tensor:
    return (generated - windows).abs().mean((1, 2), keepdim=True)


class MadGan(Windowed[MadGanConfig, MadGanNetwork]):
    name = "mad-gan"
    config_type = MadGanConfig

    def build_network(self) -> MadGanNetwork:
        return MadGanNetwork(self.config, self.channel_count or 1)

    @property
    def min_fit_rows(self) -> int:
        return 3 * self.config.window

    def combine(self, errors: Floats, aside: Floats, running: Any) -> tuple[Floats, Floats]:
        errors, share = np.nan_to_num(errors), self.config.residual_share
        residual = errors.sum(-1) if self.config.inversion.distance == "l1" else np.sqrt(np.square(errors).mean(-1))
        return share * residual + (1 - share) * aside, errors
