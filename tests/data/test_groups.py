import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skfair._data._groups import read_groups

ROWS = np.zeros((4, 1))
LABELS = ["é", "b", "é", "b"]


@pytest.mark.parametrize(
    "column",
    [
        LABELS,
        tuple(LABELS),
        np.array(LABELS),
        np.array(LABELS, object)[:, None],
        pd.Series(LABELS),
        pd.Series(pd.Categorical(LABELS, ["unused", "é", "b"])),
        pd.DataFrame({"g": LABELS}),
        pl.Series(LABELS),
        pl.Series(LABELS, dtype=pl.Enum(["é", "unused", "b"])),
        pl.DataFrame({"g": LABELS}),
        pd.read_csv(
            io.BytesIO('g,x\r\né,1\r\n"b",2\r\né,3\r\nb,4\r\n'.encode("utf-8-sig"))
        )["g"],
    ],
)
def test_every_form_reads_alike(column):
    groups = read_groups(column, ROWS)
    assert groups.labels.tolist() == ["b", "é"]
    assert groups.codes.tolist() == [1, 0, 1, 0]


def test_columns_intersect_and_match_by_name():
    frame = pd.DataFrame({"sex": list("ffmm"), "old": [True, False, True, True]})
    groups = read_groups(frame, ROWS)
    assert groups.labels.tolist() == [("f", False), ("f", True), ("m", True)]
    again = read_groups(
        frame[["old", "sex"]], ROWS, known=groups.labels, known_columns=groups.columns
    )
    assert again.codes.tolist() == groups.codes.tolist() == [1, 0, 2, 2]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["a", None, "b", np.nan], "missing values in rows 1, 3"),
        (["a", " ", "b", "a"], "missing values in rows 1"),
        (pd.array([1, 2, None, 1]), "missing values in rows 2"),
        (pl.Series([1, 2, None, 1]), "missing values in rows 2"),
        ([0.1, 0.25, 0.3, 0.7], "looks continuous"),
        (["a", "b"], "length 2, but the data has 4"),
        ("sex", "column itself, not its name"),
        (["Male", " male", "f", "f"], "' male' and 'Male'"),
        ([1, "1", 2, 2], "differ only"),
        (["\u00e9", "e\u0301", "b", "b"], "Unicode form"),
    ],
)
def test_refusals(column, message):
    with pytest.raises(ValueError, match=message):
        read_groups(column, ROWS)


def test_shuffled_index_is_refused():
    frame = pd.DataFrame({"x": range(4), "g": LABELS})
    with pytest.raises(ValueError, match="row 0 is 3 in one and 0 in the other"):
        read_groups(frame["g"][::-1], frame[["x"]])
