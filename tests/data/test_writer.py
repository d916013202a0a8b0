import numpy as np
import pandas as pd
import pytest

from offbeat import InputError
from offbeat.data import storage
from offbeat.data.writer import TABLE_SUFFIXES, check_destination, write_table


def test_text_in_csv_cannot_run_as_a_formula(tmp_path):
    write_table(
        pd.DataFrame({"=name": ["=1+1", "@x", " +cmd", "-5", "ok"], "score": -np.arange(5.0)}), tmp_path / "out.csv"
    )
    back = pd.read_csv(tmp_path / "out.csv")
    assert back["'=name"].tolist() == ["'=1+1", "'@x", "' +cmd", "-5", "ok"]
    assert back.score.tolist() == [0, -1, -2, -3, -4]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail_halfway():
        with storage.writing(tmp_path / "out.csv") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_input_cannot_be_overwritten_even_through_a_link(tmp_path):
    (tmp_path / "in.csv").write_text("x")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "in.csv")
    for name in ("in.csv", "link.csv"):
        with pytest.raises(InputError, match="would overwrite"):
            check_destination(tmp_path / name, [tmp_path / "in.csv"], TABLE_SUFFIXES)


def test_a_uris_query_does_not_change_the_format(tmp_path):
    write_table(pd.DataFrame({"score": [1.0]}), f"{(tmp_path / 'scores.parquet').as_uri()}?use_mmap")
    assert pd.read_parquet(tmp_path / "scores.parquet").score.tolist() == [1.0]
