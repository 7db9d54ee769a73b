//! Dates and times read as their writer showed them, in whatever calendar and zone it stored them.

use bucket_e2e::*;

use crate::writers::check;
use crate::{define, store};

/// `julian` gives the days from 1970 of a date in the Julian calendar, by counting its years.
const DAYS: &str = r"
def julian(year, month, day):
    in_year = (date(2000 + (year % 4 > 0), month, day) - date(1999 + (year % 4 > 0), 12, 31)).days
    return 365 * (year - 1) + (year - 1) // 4 + in_year - 719165
gregorian = lambda *parts: (date(*parts) - date(1970, 1, 1)).days
HOUR, DAY = 3600, 86400
spark = lambda **keys: {'org.apache.spark.' + key: value for key, value in keys.items()}
";

/// Files of one value: the Julian 1000-01-01, or noon in UTC of that day.
const ONE_VALUE: &str = r"
def day(name, keys, **more): parquet(name, page(ints(julian(1000, 1, 1))), kind=1, logical=thrift(f6=thrift()), keys=keys, **more)
def int96(name, keys, days=julian(1000, 1, 1), seconds=12 * HOUR, **more):
    parquet(name, page(struct.pack('<qi', seconds * 10**9, days + 2440588)), kind=3, keys=keys, **more)
def int64(name, keys, is_instant=1):
    logical = thrift(f8=thrift(f1=is_instant, f2=thrift(f1=thrift())))
    parquet(name, page(struct.pack('<q', (julian(1000, 1, 1) * DAY + 12 * HOUR) * 1000)), kind=2, logical=logical, keys=keys)
";

const MOVED: (&str, &str) = ("date", "1000-01-01");
const KEPT: (&str, &str) = ("date", "1000-01-06");
const MOVED_TIME: (&str, &str) = ("timestamp", "1000-01-01 12:00:00");
const KEPT_TIME: (&str, &str) = ("timestamp", "1000-01-06 12:00:00");

#[test]
fn sparks_version_and_keys_tell_its_calendar() {
    let program = r"
for at, keys in enumerate([
    spark(version='2.4.8'), spark(version='3.0.1'), spark(version='3.1.0'), spark(version='10.0.0'), {},
    spark(version='3.5.3', legacyDateTime=''), spark(version='3.5.3', legacyINT96=''),
]):
    day('day%d' % at, keys), int64('int64%d' % at, keys), int96('int96%d' % at, keys)
int64('wall', spark(version='3.5.3', legacyDateTime=''), is_instant=0)
schema = {'org.apache.spark.sql.parquet.row.metadata': '{}'}
day('unversioned', schema, creator='parquet-mr version 1.8.3 (build aef7230)')
day('imitated', schema, creator='parquet-mr version 1.12.2 (build 77e30c8)')";
    #[rustfmt::skip]
    let expected = [
        MOVED, MOVED_TIME, MOVED_TIME,
        KEPT, KEPT_TIME, MOVED_TIME,
        KEPT, KEPT_TIME, KEPT_TIME,
        KEPT, KEPT_TIME, KEPT_TIME,
        KEPT, KEPT_TIME, KEPT_TIME,
        MOVED, MOVED_TIME, KEPT_TIME,
        KEPT, KEPT_TIME, MOVED_TIME,
        KEPT_TIME, MOVED, KEPT,
    ];
    check(&format!("{DAYS}{ONE_VALUE}{program}"), &expected);
}

#[test]
fn hive_shows_int96_in_its_zone() {
    let program = r"
pacific = {'writer.time.zone': 'America/Los_Angeles'}
summer = dict(days=gregorian(2022, 5, 11), seconds=2 * HOUR)
for name in 'time', 'instant', 'text': int96(name, pacific, **summer)
int96('midnight', {'writer.time.zone': 'Asia/Tokyo'}, gregorian(2022, 5, 9), 15 * HOUR)
int96('mean_time', pacific)
int96('standard_time', pacific | {'writer.zone.conversion.legacy': 'true'})
int96('trino', {'writer.time.zone': '+01:00'}, creator='parquet-mr-trino version 480 (build n/a)')
int64('wall', pacific, is_instant=0)
day('hive_3', pacific)
for flag in 'true', 'false': day(flag, pacific | {'writer.date.proleptic': flag})
mars = {'writer.time.zone': 'Mars/Olympus'}
day('needless', mars), int96('unknown', mars)";
    check(
        &format!("{DAYS}{ONE_VALUE}{program}"),
        &[
            ("timestamp", "2022-05-10 19:00:00"),
            ("timestamptz", "2022-05-11 02:00:00+00"),
            ("text", "2022-05-10 19:00:00"),
            ("date", "2022-05-10"),
            ("timestamp", "1000-01-01 04:07:02"),
            ("timestamp", "1000-01-01 04:00:00"),
            ("timestamp", "1000-01-06 13:00:00"),
            KEPT_TIME,
            KEPT,
            KEPT,
            MOVED,
            KEPT,
            ("timestamp", "error: unknown time zone \"Mars/Olympus\""),
        ],
    );
}

#[test]
fn javas_orc_is_julian_unless_it_shows_otherwise() {
    let program = r"
def day(name, *more, version=6, days=julian(1000, 1, 1)):
    orc_file(name, {1: length(signed(days))}, [proto((1, 15))], script=[(6, version), (8000, b'ORC')], more=more)
key = lambda name: (5, proto((1, name), (2, b'1')))
day('java'), day('declared', (11, 1)), day('proleptic', (11, 2)), day('c++', (9, 1)), day('presto', key(b'presto.writer.version'))
first = gregorian(1, 1, 1)
dates, times = (7, proto((7, proto((1, signed(first)))))), (7, proto((9, proto((3, signed(first * DAY * 1000))))))
day('hive_3', dates, days=first), day('hive_3_times', times)
day('hive_2', dates, days=first, version=4), day('spark', dates, key(b'org.apache.spark.version'), days=first)";
    let (first, third) = (("date", "0001-01-01"), ("date", "0001-01-03"));
    check(
        &format!("{DAYS}{program}"),
        &[MOVED, MOVED, KEPT, KEPT, KEPT, first, KEPT, third, third],
    );
}

/// What Spark stores of each text in Los Angeles, where its older calendar has standard time until
/// 1900. Each row is a row group.
const SPARK_FILES: &str = r"
shown = [(1, 1, 1, 0), (1000, 1, 1, 12), (1582, 10, 4, 23), (1582, 10, 15, 0), (1850, 7, 1, 0), (1899, 12, 31, 15), (2024, 1, 1, 0)]
days = [(julian if parts < (1582, 10, 15) else gregorian)(*parts[:3]) for parts in shown]
seconds = [day * DAY + (parts[3] + 8) * HOUR for day, parts in zip(days, shown)]
keys = spark(version='3.5.3', legacyDateTime='', legacyINT96='', timeZone='America/Los_Angeles')
for name, unit, per_second in ('millis', 'ms', 10**3), ('micros', 'us', 10**6), ('int96', 'us', 10**6):
    d, at = pa.array(days + [None], pa.date32()), pa.array([s * per_second for s in seconds] + [None], pa.timestamp(unit, 'UTC'))
    starts = range(len(d) + 1)
    table = pa.table({
        'shown': ['%04d-%02d-%02d %02d:00' % parts for parts in shown] + [None], 'd': d, 'at': at,
        'list': pa.ListArray.from_arrays(starts, at),
        'nest': pa.StructArray.from_arrays([pa.MapArray.from_arrays(starts, ['k'] * len(d), d)], ['m']),
    })
    save(name + '.parquet', table.replace_schema_metadata(keys), row_group_size=1, use_deprecated_int96_timestamps=name == 'int96')
";

#[test]
fn sparks_early_times_are_found_at_any_depth_and_by_any_condition() {
    let t = Fixture::new();
    t.run("SET TimeZone = 'America/Los_Angeles'");
    let columns = "shown text, d date, at timestamptz, list timestamptz[], nest jsonb";
    for key in store(&t, &format!("{DAYS}{SPARK_FILES}")) {
        define(&t, &key, columns, "");
        t.assert_same(
            "SELECT d, at, list[1], nest #>> '{m,k}' FROM t",
            "SELECT shown::date, shown::timestamptz, shown::timestamptz, left(shown, 10) FROM t",
        );
        for shown in t.lines("SELECT shown FROM t WHERE shown IS NOT NULL") {
            let query = format!("SELECT shown FROM t WHERE d = '{shown}' AND at = '{shown}'");
            assert_eq!(t.lines(&query), [shown], "{key}");
        }
    }
}

#[test]
fn a_julian_leap_day_hides_no_row() {
    let t = Fixture::new();
    let program = "hours = [julian(1000, 2, 29) * 24 + hour for hour in (20, 23, 25)]
table = pa.table({'at': pa.array([hour * HOUR * 1000 for hour in hours], pa.timestamp('ms', 'UTC'))})
save('a.parquet', table.replace_schema_metadata(spark(version='2.4.8')))";
    store(&t, &format!("{DAYS}{program}"));
    define(&t, "a.parquet", "at timestamp", "");
    for hour in [20, 23, 1] {
        let query = format!("SELECT count(*) FROM t WHERE at = '1000-03-01 {hour}:00'");
        assert_eq!(t.value(&query), "1");
    }
}
