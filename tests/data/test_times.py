"""Times however they are spelled or spread over columns, and columns that only restate them."""

from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports import OTHER, TIMES, VALUES, assert_holds, lines, load, said
from offbeat import InputError
from offbeat.data.times import parse_times

SPELLINGS = [
    *("%d %m %Y %H:%M", "%m %d %Y %H:%M", "%Y %m %d %H:%M", "%Y/%m/%d %H:%M", "%Y.%m.%d %H:%M", "%d-%m-%Y %H:%M"),
    *("%-d.%-m.%Y %-H:%M", "%d.%m.%y %H:%M", "%d.%m.%Y, %H:%M:%S", "%d.%m.%Y %H.%M", "%d.%m.%Y %H:%M Uhr"),
    *("%-m/%-d/%Y %-I:%M %p", "%m/%d/%y %I:%M:%S %P", "%-m/%-d/%Y, %-I:%M:%S\N{NARROW NO-BREAK SPACE}%p"),
    *("%y-%m-%d %H:%M", "%y/%m/%d %H:%M", "%d/%m/%Y %Hh%M", "%a %d/%m/%Y %H:%M", "%Y-%m-%d %I:%M %p"),
    *("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d %H:%M", "%Y%m%d_%H%M%S", "%Y%m%d-%H%M", "%Y%m%dT%H%M%SZ"),
    *("%Y-%m-%d %H", "%Y-%m-%d_%H-%M-%S", "%Y-%m-%d %H:%M:%S,000", "%Y-%m-%d %H:%M:%S.000000000", "%Y年%m月%d日 %H:%M"),
    *("%b %-d, %Y %-I:%M %p", "%d %B %Y %H:%M", "%d-%b-%y %H:%M:%S", "%d%b%Y:%H:%M:%S", "%a %b %e %H:%M:%S %Y"),
    *("%d/%b/%Y:%H:%M:%S +0000", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S +0000 UTC"),
    *("%Y-%m-%d %H:%M CET", "%a %b %d %H:%M:%S EST %Y", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59", "%b %d, %Y @ %H:%M:%S.000"),
    *("%d-%^b-%Y %H:%M:%S", "%d-%b-%y %I.%M.%S.000000 %p", "%Y-%m-%d-%H.%M.%S.000000", "%Y:%m:%d %H:%M:%S", "[%F %T]"),
    *(
        "%d. %m. %Y %H:%M",
        "%Y/%-m/%-d(%a) %H:%M",
        "%Y年%-m月%-d日%H時",
        "%H:%M %d/%m/%Y",
        "%I:%M %p %m/%d/%Y",
        "%F %Hh%Mm",
    ),
    *("%F %H:%M-%H:59", "%FT%H:00Z/%FT%H:59Z", "%F %T MSK", "%A, %B %-dth, %Y at %-I %p"),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", ["time", "Messung"])
def test_every_spelling_gives_the_same_times(spelling, name):
    assert_holds(*load(lines(f"{name};power\n", lambda t, v: f"{t:{spelling}};{v}")[:-1]).series)


@pytest.mark.parametrize(
    "spelling",
    [
        "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)",
        "%FT%T+01:00[Europe/Berlin]",
        "%F %T UTC+01:00",
        "%F %T+01",
    ],
)
def test_an_offset_keeps_its_sign(spelling):
    (series,) = load(lines("time,x\n", lambda t, v: f"{t:{spelling}},{v}"), timezone="Europe/Berlin").series
    assert_holds(series)


@pytest.mark.parametrize(
    "halves", [("{}a", "{}p"), ("{} a. m.", "{} p. m."), ("오전 {}", "오후 {}"), ("上午{}", "下午{}"), ("{}AM", "{}PM")]
)
def test_the_afternoon_is_never_taken_for_the_morning(halves):
    content = lines("time,x\n", lambda t, v: f"{t:%F} {halves[t.hour >= 12].format(f'{t:%-I:%M}')},{v}")
    assert_holds(*load(content).series)


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: f"{t:%y%m%d%H%M}",
        lambda t: f"{t:%y%m%d%H%M%S}",
        lambda t: (t.to_pydatetime() - datetime(1, 1, 1)) // timedelta(microseconds=1) * 10,
        lambda t: (t.to_pydatetime() - datetime(1601, 1, 1)) // timedelta(microseconds=1) * 10,
    ],
    ids=["no century", "no century, with seconds", ".NET ticks", "FILETIME"],
)
def test_other_numbers_are_not_taken_for_unix_times(spell):
    assert_holds(*load(lines("time,x\n", lambda t, v: f"{spell(t)},{v}")).series)


def test_londons_two_abbreviations_are_local_times():
    times = pd.date_range("2026-03-27", periods=120, freq="h", tz="Europe/London")
    (series,) = load(lines("time,x\n", "{t:%F %T %Z},{v}", times=times), timezone="Europe/London").series
    assert series.times.tolist() == times.tolist()


def test_a_subtotal_that_names_its_day_is_no_row():
    assert_holds(*load(lines("time,x\n", "{t:%d/%m/%Y %H:%M},{v}") + "Total 14/03/2026,12000\n").series)


@given(st.text("0123456789-/.:, TZWQMAPamr+()年", max_size=30))
def test_any_text_is_a_time_or_refused(cell):
    with suppress(InputError):
        assert len(parse_times(pd.Series([cell, f"10 Mar 2026 {cell}", f"{cell} 15:00"], name="time"))) == 3


def hour_ending(time, mark):
    before = time - pd.Timedelta("1h")
    return f"{before:%Y-%m-%d}{mark}{before.hour + 1:02}"


SPREAD = {
    "Date,Hour": "{t:%Y-%m-%d},{t:%H}",
    "Hour,Day": "{t.hour},{t:%d/%m/%Y}",
    "Date,Hour of day": "{t:%Y%m%d},{t.hour}",
    "Date,HR": "{t:%Y-%m-%d} 00:00:00,{t.hour}",
    "Date,hour": "{t:%Y-%m-%d},{t:%-I %p}",
    "Date,Time": "{t:%Y%m%d},{t:%H%M}",
    "date,time": "{t:%d%m%Y},{t:%H%M%S}",
    "DATE,TIME": "{t:%y%m%d},{t:%H:%M}",
    "Date,Hour (UTC)": "{t:%F,%H}",
    "OPR_DT,OPR_HR": "{t:%F,%H}",
    "Date,Heure": "{t:%F,%H}h",
    "Date,Settlement Period": lambda t: f"{t:%F},{t.hour + 1}",
    "Datum,Stunde": "{t:%d.%m.%Y},{t.hour}",
    "Day,Interval": "{t:%F},{t:%H}:00 - {t:%H}:59",
    "Date,Hour,Minute": "{t:%F},{t.hour},0",
    "Year,Month,Day,Hour": "{t.year},{t.month},{t.day},{t.hour}",
    "year,month,day,time": "{t.year},{t:%B},{t.day},{t:%H:%M}",
    "YY,MM,DD,hh,mm": "{t:%Y,%m,%d,%H,%M}",
    "YEAR,DOY,HR": "{t.year},{t.day_of_year},{t.hour}",
    "Date,Hour Ending": lambda t: hour_ending(t, ","),
    "Date,Clock": lambda t: hour_ending(t, ",") + ":00",
    "Date Time": lambda t: hour_ending(t, " ") + ":00",
    "Date,Zeit": lambda t: f"{(t - pd.Timestamp('1899-12-30')).days},{t.hour / 24:.8f}",
    "Date,Hora": lambda t: f"{t:%F,%I:%M} {'ap'[t.hour // 12]}. m.",
    "Date,시간": lambda t: f"{t:%F},{['오전', '오후'][t.hour // 12]} {t:%-I:%M:%S}",
    "Date,Time,AM/PM": "{t:%F,%I:%M,%p}",
    "Date,Time (UTC)": "{t:%F,%T}Z",
    "Date,Time (local)": "{t:%F,%T}-05:00",
    "Date,time": "{t:%F},1899-12-30 {t:%T}",
    "Day,Hour": lambda t: f"{t:%F,%H} - {t.hour + 1:02}",
    "clock,ns": lambda t: f"{t.value // 10**9},{t.hour * 7919}",
    "time.seconds,time.nanos": lambda t: f"{t.value // 10**9},{t.hour * 7919}",
    "Messung": lambda t: t.value // 10**6,
    "created_at": lambda t: t.value // 10**9,
}


@pytest.mark.parametrize("header", SPREAD)
def test_a_time_may_be_spread_over_columns(header):
    spell = SPREAD[header] if callable(SPREAD[header]) else lambda t: SPREAD[header].format(t=t)
    assert_holds(*load(lines(f"{header},x\n", lambda t, v: f"{spell(t)},{v}")).series)


@pytest.mark.parametrize("header", ["Date,Hour", "Year,Month,Day,Hour", "Date,Time"])
def test_long_reports_sorted_by_value(header):
    row = SPREAD[header] + ",{v}"
    rows = (lines("", "mail," + row) + lines("", "search," + row, OTHER)).splitlines()
    table = load(f"Source,{header},Visits\n" + "\n".join(sorted(rows, key=lambda row: -float(row.split(",")[-1]))))
    assert [one.name for one in table.series] == ["mail", "search"]
    assert_holds(table.series[0])
    assert_holds(table.series[1], OTHER)


@pytest.mark.parametrize(
    ("header", "row", "step", "name"),
    [
        *(("month", spelling, "MS", "month") for spelling in ("{t:%Y-%m}", "{t:%b %Y}", "{t:%Y%m}", "{t:%m/%Y}")),
        ("period", "{t:%YM%m}", "MS", "month"),
        ("date", "{t:%F}", "ME", "month"),
        ("year,month", "{t.year},{t:%b}", "MS", "month"),
        ("period", "{t.year}-Q{t.quarter}", "QS", "3 months"),
        ("period", "Q{t.quarter} {t.year}", "QS", "3 months"),
        ("year,quarter", "{t.year},Q{t.quarter}", "QS", "3 months"),
        ("Year", "{t.year}", "YS", "year"),
        ("week", "{t:%G-W%V}", "W-MON", "7 d"),
        ("year,week", "{t:%G,%V}", "W-MON", "7 d"),
        ("date", "{t:%F}", "30D", "30 d"),
    ],
)
def test_coarse_steps_are_read_and_named(header, row, step, name):
    times = pd.date_range("1990", periods=len(VALUES), freq=step)
    table = load(lines(f"{header},x\n", row + ",{v}", times=times))
    assert_holds(*table.series, times=times)
    assert f"every {name}." in said(table)


RESTATED = {
    "year,month,day,hour,weekday,week": lambda t: f"{t:%Y,%m,%d,%H,%w,%V}",
    "pickup_hour,order_day": lambda t: f"{t.hour},{t.day}",
    "date_key,partition": lambda t: f"{t:%Y%m%d,%Y%m%d%H}",
    "end_time,ingested": lambda t: f"{t.value // 10**6 + 5000},{t.value / 1e9 + 0.5}",
    "due date,billed": lambda t: f"{46_000 + t.day},{t:%d.%m.%Y}",
    "order_id,userId,Serial Number,PID": lambda t: ",".join([str(t.value // 10**9 * 7919 % 100_003)] * 4),
    "trace_id": lambda t: f"{t.day}e{t.hour}" if t.hour % 2 else f"{t.hour}ab",
    "address": lambda t: f"{t.hour % 3 + 1} {['High', 'Low', 'Mill'][t.hour % 3]} St",
}


@pytest.mark.parametrize("header", RESTATED)
def test_dates_date_parts_and_ids_are_not_channels(header):
    assert_holds(*load(lines(f"time,{header},x\n", lambda t, v: f"{t},{RESTATED[header](t)},{v}")).series)


def test_measurements_with_similar_names_are_channels():
    rng = np.random.default_rng(0)
    counts = {name: rng.integers(1, 12, 120) for name in ("min", "max", "hr", "hours", "per_hour", "paid", "NO", "kW")}
    columns = counts | {
        "Id": VALUES,
        "cpu_time": rng.integers(10**9, 3 * 10**9, 120),
        "bytes": 20_260_290 + counts["hr"],
    }
    days = pd.date_range("2026", periods=120)
    assert load(pd.DataFrame({"date": days} | columns).to_csv(index=False)).series[0].channels == tuple(columns)


@pytest.mark.parametrize("option", ["channels", "fitted_channels"])
def test_a_user_or_a_fitted_model_may_ask_for_a_date_part(option):
    content = lines("time,hour,unit_id,x\n", "{t},{t.hour},{t.day},{v}")
    assert load(content, **{option: ["hour", "unit_id", "x"]}).series[0].channels == ("hour", "unit_id", "x")


def test_one_time_in_another_zone_is_refused():
    with pytest.raises(InputError, match=r"zone|offset"):
        load(lines("time,x\n", "{t:%F %I:%M %p},{v}") + "2026-03-15 01:00 AM Z 0,5\n2026-03-15 2 AM +01:00,5\n")


@pytest.mark.parametrize("midnight", [pd.Timedelta(0), pd.Timestamp("1899-12-30")])
def test_a_frames_time_of_day_may_be_typed(midnight):
    days = TIMES.normalize()
    assert_holds(*load(pd.DataFrame({"date": days, "time": midnight + (TIMES - days), "x": VALUES})).series)


@pytest.mark.parametrize("save", [pd.DataFrame.copy, pd.DataFrame.to_csv])
def test_a_column_for_each_date_is_refused(save):
    with pytest.raises(InputError, match="Transpose"):
        load(save(pd.DataFrame([VALUES] * 40, [f"host {number}" for number in range(40)], TIMES)))


def test_a_duration_beside_daily_dates_is_not_their_clock():
    days = pd.date_range("2026", periods=120)
    assert_holds(*load(lines("Date,Visit length,x\n", "{t:%F},00:02:{t:%d},{v}", times=days)).series, times=days)


@pytest.mark.parametrize("spelling", ["%b %e %H:%M:%S", "%m/%d %H:%M", "%d.%m. %H:%M", "%d %b %H:%M", "%a %b %d %H:%M"])
@pytest.mark.parametrize("name", ["time", "logged"])
def test_times_without_a_year_are_refused(spelling, name):
    with pytest.raises(InputError, match="have no year"):
        load(lines(f"{name},x\n", lambda t, v: f"{t:{spelling}},{v}"))


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-13-03 00:00", "2026-02-30 00:00", "Mar 3 00:00", "31/31/2026 00:00", "31 Feb 26 00:00"),
        *("2026-03-15 25:00", "2026-03-15 15:00 AM", "2026-03-15 3:00 nachm.", "15 marraskuuta 2026"),
    ],
)
def test_an_impossible_date_is_never_taken_for_another(cell):
    with pytest.raises(InputError, match="as a time, in row 121"):
        load(lines("time,x\n", "{t},{v}") + f"{cell},5\n")


@pytest.mark.parametrize("spelling", ["%d %m %Y %H:%M", "%d-%m-%y %H:%M"])
def test_ambiguous_dates_name_the_option(spelling):
    with pytest.raises(InputError, match="--dates"):
        load(lines("time,x\n", lambda t, v: f"{t:{spelling}},{v}", times=TIMES[:60]))
