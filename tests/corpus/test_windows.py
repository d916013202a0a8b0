from collections import Counter

import numpy as np
import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st

from offbeat.corpus.injection import inject_stretches
from offbeat.corpus.segments import cut_segments
from offbeat.corpus.shards import Corpus, write_shards
from offbeat.corpus.synthetic import generate
from offbeat.corpus.windows import training_windows
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.feed import Segments, WindowFeed
from samples import sines


@given(st.integers(0, 2**32), st.sampled_from([32, 100, 1024]))
def test_windows_are_finite_and_unlabelled_ones_are_untouched(seed, length):
    windows = training_windows(list(cut_segments(sines(300)[:, 0])), 8, length, np.random.default_rng(seed))
    assert all(np.isfinite(part).all() and part.shape == (8, length) for part in windows.values())
    unlabelled = ~windows["label"].any(1)
    assert np.array_equal(windows["clean"][unlabelled], windows["dirty"][unlabelled])


@given(st.integers(0, 2**32))
def test_injected_stretches_change_only_labelled_rows(seed):
    rng = np.random.default_rng(seed)
    clean, period = generate(rng, 500)
    dirty, label = inject_stretches(rng, clean, period)
    assert np.array_equal(dirty[~label], clean[~label])


def test_constant_and_gappy_stretches_make_no_segment():
    assert not list(cut_segments(np.ones(1000)))
    assert not list(cut_segments(np.where(np.arange(1000) < 300, np.nan, sines(1000)[:, 0])))


def test_domains_are_drawn_equally_and_no_series_is_in_both_splits(tmp_path):
    large = write_shards(tmp_path, "large", ((f"s{n}", sines(5000, seed=n, period=20)[:, 0]) for n in range(40)))
    small = write_shards(tmp_path, "small", [("only", sines(600, period=50)[:, 0])])
    corpus = Corpus(str(tmp_path), (*large, *small))
    assert Counter(segment.period for segment in corpus.draw("train", 100, np.random.default_rng(0))) == {
        20: 50,
        50: 50,
    }
    train, validation = (
        set(pq.read_table(tmp_path / split)["series_id"].to_pylist()) for split in ("train", "validation")
    )
    assert validation
    assert not train & validation


def test_a_feed_resumes_where_it_stopped_and_never_repeats():
    feed = WindowFeed(Segments(), DadaConfig.from_preset("debug"))
    batches = [batch["dirty"] for batch in feed.batches(4, 0, 0)]
    assert np.array_equal(next(feed.batches(4, 7, 0))["dirty"], batches[7])
    assert len({batch.tobytes() for batch in [*batches, next(feed.batches(4, 0, 1))["dirty"]]}) == 11
