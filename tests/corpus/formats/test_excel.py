from datetime import datetime

import openpyxl
import pytest

from actlang import InputError, read

ROWS = [
    ["Export of May"],
    [],
    [None, "Case ID", "Activity", "Time"],
    [None, 7, 12.5, datetime(2024, 5, 2, 9, 30, 0, 500_000)],
    [None, 7, 3, datetime(2024, 5, 2)],
    [None, "007", 'say "hi",\nthen go', datetime(2024, 5, 1, 8)],
]
EPISODES = [["3", "12.5"], ['say "hi",\nthen go']]


@pytest.fixture
def workbook(tmp_path):
    def save(far_cell=None, merged=None, **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if far_cell:
            sheet[far_cell] = "x"
        if merged:
            sheet.merge_cells(merged)
        book.save(tmp_path / "log.xlsx")
        return tmp_path / "log.xlsx"

    return save


def test_the_sheet_with_a_log_is_found_and_the_others_are_named(workbook):
    corpus = read(path := workbook(Cover=[["Made by", "Sales"]], May=ROWS))
    assert (list(corpus), list(corpus.episode_ids)) == (EPISODES, ["7", "007"])
    assert list(corpus.source["left_out"]) == [f"{path}[Cover]"]


def test_several_sheets_of_logs_must_be_chosen_from(workbook):
    path = workbook(May=ROWS, June=[ROWS[2], [None, 8, "go", datetime(2024, 6, 1)]])
    with pytest.raises(InputError, match="'May', 'June'"):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read(path, sheet="Jun")
    assert list(read(path, sheet=["May", "June"])) == [*EPISODES, ["go"]]


def test_a_merged_cell_holds_for_its_rows(workbook):
    assert list(read(workbook(May=ROWS, merged="B4:B5"))) == EPISODES


def test_a_stray_cell_far_away_takes_no_memory(workbook):
    with pytest.raises(InputError, match="past the limit"):
        read(workbook(May=ROWS, far_cell="XFD1048576"))
