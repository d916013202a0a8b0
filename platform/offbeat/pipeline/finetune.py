"""Set DADA up for pre-training, and fine-tune its network."""

from collections.abc import Mapping, Sequence
from typing import Any

from offbeat.data.arrays import Floats
from offbeat.data.labels import without_incidents
from offbeat.data.series import Series
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import MIN_ROWS, Segments, WindowFeed
from offbeat.detectors.registry import load
from offbeat.errors import InputError
from offbeat.pipeline.fit import Train
from offbeat.pipeline.objectives import Accuracy
from offbeat.pipeline.validation import Validation

FINETUNING: dict[str, Any] = {"steps": 300, "rounds": 4, "learning_rate": 3e-4, "synthetic_share": 0.5}


def for_pretraining(model: Location | None, keeps_network: bool, preset: str = "default", **settings: Any) -> Dada:
    """A DADA with the smaller parts of `model`, by default the shipped one, and perhaps its network and settings."""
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
    detector.alarm_head, detector.stream_network = base.alarm_head, base.stream_network
    detector.provenance = base.provenance
    return detector


def without_history(base: Detector, config: DadaConfig | None = None) -> Dada:
    """A copy that scores any series, perhaps with other settings."""
    base = _require_dada(base)
    detector = Dada(config or base.config).restore(*base.export())
    detector.channel_count, detector.channels, detector.counters, detector.fitted = None, None, (), {}
    return detector


def for_finetuning(base: Detector, **settings: Any) -> Dada:
    """A copy of a DADA model's weights, without its history, set up for a short and gentle training."""
    base = _require_dada(base)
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
    detector.alarm_head, detector.stream_network = base.alarm_head, base.stream_network
    detector.calibration = base.calibration
    detector.provenance = {"finetuned_from": base.export()[0].tensors_sha256}
    return detector


def finetune(detector: Dada, series: Sequence[Floats], train: Train = Detector.train) -> None:
    """Go on pre-training with windows of these (rows, channels)."""
    if not (source := Segments.of(series)).segments:
        raise InputError(f"Fine-tuning needs a channel with at least {MIN_ROWS} rows that vary.")
    train(detector, WindowFeed(source, detector.config))
    detector.finish_pretraining()


class NetworkTuning:
    """Labelled incidents are left out. A network that is compared is the one that is kept, so it trains only once."""

    def __init__(self, base: Dada, series: Sequence[Series], settings: Mapping[str, Any], holds_back: bool) -> None:
        self._base, self._detector, self._is_trained = base, for_finetuning(base, **settings), False
        try:
            self._validation = Validation.of(series) if holds_back else None
        except InputError as error:
            raise InputError(f"{error} --no-compare fine-tunes without a comparison.") from None
        self._training = self._validation.training if self._validation else list(map(without_incidents, series))
        self.objective = self._validation.description if self._validation else ""

    def untouched_accuracy(self) -> Accuracy:
        assert self._validation is not None
        return self._validation.accuracy(self._base)

    def tuned_accuracy(self, train: Train) -> Accuracy:
        assert self._validation is not None
        return self._validation.accuracy(self.result(train))

    def result(self, train: Train) -> Dada:
        if not self._is_trained:
            finetune(self._detector, [one.values for one in self._training], train)
            self._is_trained = True
        return self._detector


def _require_dada(base: Detector) -> Dada:
    if not isinstance(base, Dada):
        raise InputError(f"Only DADA can be fine-tuned, and this model is {base.name}. Use `offbeat fit`.")
    return base
