from datetime import time

import pandas as pd
import pytest

from actlang import InputError, read


def order_of(times, **options):
    """The positions of `times`, as `read` orders them."""
    actions = [str(at) for at in range(len(times))]
    table = pd.DataFrame({"episode": "e", "action": actions, "time": times})
    return [int(action) for action in read(table, **options)[0]]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("9", "10"),
        ("1700000000000000001", "1700000000000000002"),
        ("9.5", "1e1"),
        ("9,5", "10,25"),
        ("999.5", "1,000.25"),
        ("2021-03-01 10:00:00+02:00", "2021-03-01 09:00:00+00:00"),
        ("2021-03-01 10:00:00 +0200", "2021-03-01 09:00:00 -0100"),
        ("2021-03-01T10:00:00.000000001Z", "2021-03-01T10:00:00.000000002Z"),
        ("2021-03-01 11:00 AM", "2021-03-01 01:00 PM"),
        ("3/1/2021 12:30 am", "3/1/2021 1:00 am"),
        ("28/02/2021 09:00", "01/03/2021 09:00"),
        ("12/31/20 23:59", "1/1/21 0:00"),
        ("31.12.2020", "2021-01-01"),
        ("Sep 30, 2021 9:00", "Friday, October 1st 2021 at 8:00"),
        ("30-Sep-21", "01-Oct-21"),
        ("30/Sep/2021:13:55:36 -0700", "01/Oct/2021:01:00:00 -0700"),
        ("Thu Sep 30 10:00:00 2021", "Fri Oct 1 09:00:00 2021"),
        ("9:59:59", "10:00:00"),
        (pd.Timestamp("2021-03-01 10:00"), pd.Timestamp("2021-03-01 10:00:00.000000001")),
        (pd.Timestamp("2021-03-01", tz="UTC"), pd.Timestamp("2021-03-02", tz="UTC")),
        (pd.Timestamp(1, tz="Europe/Paris"), pd.Timestamp(2, tz="Europe/Paris")),
        ("2021-03-01 10:00:00.000000001 +0200", "2021-03-01 10:00:00.000000002 +0200"),
        ("2021-03-01 10:00:00.000000001 Europe/Paris", "2021-03-01T09:00:00.000000002Z"),
        ("2024-03-31 00:50:00 GMT", "2024-03-31 02:10:00 BST"),
        ("2024-10-27 02:50:00 CEST", "2024-10-27 02:10:00 CET"),
        ("11/03/2024 1:50 AM PDT", "11/03/2024 1:10 AM PST"),
        ("Sun Nov 3 01:50:00 EDT 2024", "Sun Nov 3 01:10:00 EST 2024"),
        ("2024-01-01 09:00 IST", "2024-01-01 10:00 IST"),
        ("2024-10-27 02:50:00 +0200 CEST", "2024-10-27 02:10:00 +0100 CET"),
        (pd.Timedelta(seconds=9), pd.Timedelta(seconds=10)),
    ],
)
def test_spellings_of_time(earlier, later):
    assert order_of([later, earlier]) == [1, 0]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["03/04/2021", "04/03/2021"], "day first or month first"),
        (["999", "1.234"], "decimal point or decimal comma"),
        (["23:59:00", "00:01:00"], "midnight"),
        ([time(23, 59), time(0, 1)], "midnight"),
        (pd.to_datetime(["23:59", "00:01"], format="%H:%M"), "midnight"),
        (["20:00", "23:30", "06:00", "12:00"], "midnight"),
        (["2024-01-01 09:00 IST", "2024-01-01 10:00 GMT"], "'IST' is unknown"),
        (["13/01/2021", "01/13/2021"], "mixes"),
    ],
)
def test_ambiguous_times_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        order_of(times)


def test_a_format_settles_an_ambiguous_date():
    dates = ["03/04/2021", "04/03/2021"]
    assert order_of(dates, time_format="%d/%m/%Y") == [1, 0]
    assert order_of(dates, time_format="%m/%d/%Y") == order_of(dates, time=False) == [0, 1]


def test_a_format_is_held_to_the_same_checks():
    assert order_of(["1.3.24 02:10 BST", "1.3.24 00:50 GMT"], time_format="%d.%m.%y %H:%M %Z") == [
        1,
        0,
    ]
    with pytest.raises(InputError, match="midnight"):
        order_of(["23h59", "00h01"], time_format="%Hh%M")


def test_a_date_column_completes_clock_times(write):
    log = write("log.csv", "episode,date,time,action\ne,2021-01-02,00:01,b\ne,2021-01-01,23:59,a\n")
    assert list(read(log)) == [["a", "b"]]
