from offbeat.alarms.spot import Tail
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.network import DadaNetwork


class Dada(Detector):
    name = "dada"
    config_type = DadaConfig
    min_rows = min_fit_rows = 32

    def build_network(self):
        return DadaNetwork(self.config)

    def finish_pretraining(self):
        self.calibration = Tail(1, 0, 1, 0.001)

    def prepare(self, values): ...
    def feed(self, values): ...
    def calibrate(self, values): ...
    def evidence(self, values): ...
