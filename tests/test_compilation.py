from pathlib import Path

from offbeat import compilation
from offbeat.data import gaps
from offbeat.detectors.dada import verdicts
from offbeat.evidence import rings
from offbeat.streams import repair


def watched(module):
    return compilation._imported_from(Path(module.__file__), set())


def test_a_kernel_is_compiled_again_when_a_distant_helper_or_constant_changes():
    assert Path(rings.__file__) in watched(verdicts)
    assert Path(gaps.__file__) in watched(repair)
    assert Path(verdicts.__file__) not in watched(repair)
