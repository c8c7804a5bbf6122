import csv
import io

import pandas as pd
import pyarrow as pa
import pytest

from corewatt.analysis.tables import csv_header, csv_lines, write_csv


def written(frame):
    file = io.StringIO(newline="")
    write_csv(frame, file)
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "  =1"])
def test_text_that_a_spreadsheet_would_run_is_marked_as_text(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text, None], dtype=dtype), "n": [1, 2]})
    assert written(frame) == [[f"'{text}", "n"], [f"'{text}", "1"], ["", "2"]]
    assert frame.iloc[0, 0] == text


def test_negative_numbers_and_ordinary_text_are_left_alone():
    frame = pd.DataFrame({"slope": [-0.72, None], "mixed": [-1, 'a,"b"\nc=d']}, index=[7, 7])
    assert written(frame) == [["slope", "mixed"], ["-0.72", "-1"], ["", 'a,"b"\nc=d']]


def test_a_file_is_utf_8_with_plain_line_ends(tmp_path):
    write_csv(pd.DataFrame({"label": ["推論"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == "label\n推論\n".encode()


def test_a_long_table_is_spelled_as_a_short_one_is():
    frame = pd.DataFrame(
        {
            "=text": ['a,"b"\r\nc', " =1", "\x1b[2J", "", None, "推論"],
            "real, signed": [15.0, -0.0, 0.1 + 0.2, -3.0, None, float("inf")],
            "whole": pd.array([2**60 + 1, -1, 0, 0, None, 7], "Int64"),
            "flag": [True, False, None, True, True, True],
        }
    )
    write_csv(frame, short := io.StringIO(newline=""))
    rows = pa.Table.from_pandas(frame)
    assert (csv_header(rows.column_names) + csv_lines(rows).to_pybytes()).decode() == short.getvalue()
