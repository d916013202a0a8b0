"""Set DADA up for pre-training, and fine-tune it."""

from collections.abc import Sequence
from typing import Any

from offbeat.data.arrays import Floats
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import MIN_ROWS, Segments, WindowFeed
from offbeat.detectors.registry import load
from offbeat.errors import InputError
from offbeat.pipeline.fit import Train

FINETUNING: dict[str, Any] = {"steps": 300, "rounds": 4, "learning_rate": 3e-4, "synthetic_share": 0.5}


def for_pretraining(model: Location | None, keeps_network: bool, preset: str = "default", **settings: Any) -> Dada:
    """A DADA with the alarm head of `model`, by default the shipped one, and perhaps its network and settings too."""
    if not isinstance(base := load(model), Dada):
        raise InputError(f"Only DADA is pre-trained, and this model is {base.name}. Use `offbeat fit`.")
    if keeps_network and preset != "default":
        raise InputError("The network that is kept brings its own settings. Leave out --preset.")
    detector = Dada(base.config.updated(**settings) if keeps_network else DadaConfig.from_preset(preset, **settings))
    detector.reset_network()
    if keeps_network:
        if changed := sorted(name for name in DadaConfig.architecture if name in settings):
            raise InputError(f"{changed[0]} shapes the network, which is kept. Leave it out.")
        detector.network.load_state_dict(base.network.state_dict())
    detector.alarm_head, detector.provenance = base.alarm_head, base.provenance
    return detector


def for_finetuning(base: Detector, **settings: Any) -> Dada:
    """A copy of a DADA model's weights, without its history, set up for a short and gentle training."""
    if not isinstance(base, Dada):
        raise InputError(f"Only DADA can be fine-tuned, and this model is {base.name}. Use `offbeat fit`.")
    config = base.config.updated(**FINETUNING | settings)
    if changed := sorted(
        name for name in config.architecture - {"pool"} if getattr(config, name) != getattr(base.config, name)
    ):
        raise InputError(f"Fine-tuning cannot change {changed[0]}, which shapes the weights. Use `offbeat pretrain`.")
    detector = Dada(config)
    detector.reset_network()
    weights = base.network.state_dict()
    if config.pool != base.config.pool:  # another pool learns its job from the rest of the network
        weights |= detector.network.bottlenecks.state_dict(prefix="bottlenecks.")
    detector.network.load_state_dict(weights)
    detector.calibration, detector.alarm_head = base.calibration, base.alarm_head
    detector.provenance = {"finetuned_from": base.export()[0].tensors_sha256}
    return detector


def finetune(detector: Dada, series: Sequence[Floats], train: Train = Detector.train) -> None:
    """Go on pre-training with windows of these (rows, channels)."""
    if not (source := Segments.of(series)).segments:
        raise InputError(f"Fine-tuning needs a channel with at least {MIN_ROWS} rows that vary.")
    train(detector, WindowFeed(source, detector.config))
    detector.finish_pretraining()
