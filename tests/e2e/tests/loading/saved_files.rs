//! One table, saved in the many ways that people and programs save it, describes to the same rows.

mod random;

use bucket_e2e::*;

use crate::{columns, create_described};

const CLEAN: &str = "id,city,zip,total,day
1,Köln,01067,1234.50,2024-01-31
2,New York,10001,-7.25,2024-02-01
3,,00501,,
4,Oslo,99950,0.10,2023-12-05
";
const COLUMNS: &str = "id bigint, city text, zip text, total numeric, day date";
const ROWS: &str = "VALUES (1, 'Köln', '01067', 1234.50, date '2024-01-31'),
    (2, 'New York', '10001', -7.25, '2024-02-01'), (3, NULL, '00501', NULL, NULL),
    (4, 'Oslo', '99950', 0.10, '2023-12-05')";

fn check(forms: &[(&str, &dyn AsRef<[u8]>)]) {
    let t = Fixture::new();
    for (name, content) in forms {
        t.put(&format!("{name}/data"), content);
        let statement = create_described(&t, &format!("{name}/"), "{}");
        println!("{statement}");
        assert_eq!(columns(&t, "t"), COLUMNS, "{name}");
        t.assert_same("SELECT id, nullif(city, ''), zip, total, day FROM t", ROWS);
    }
}

/// Each line of the clean file, with its number from 0, rewritten from its fields.
fn rewritten(line: impl Fn(usize, Vec<&str>) -> String) -> String {
    let lines = CLEAN.lines().enumerate();
    lines
        .map(|(number, text)| line(number, text.split(',').collect()) + "\n")
        .collect()
}

fn with_dates(spell: impl Fn(&str, &str, &str) -> String) -> String {
    ["2024-01-31", "2024-02-01", "2023-12-05"]
        .iter()
        .fold(CLEAN.replace(',', ";"), |text, day| {
            text.replace(day, &spell(&day[..4], &day[5..7], &day[8..]))
        })
}

fn with_nulls(marker: &str) -> String {
    CLEAN.replace("3,,00501,,", &format!("3,{marker},00501,{marker},{marker}"))
}

#[test]
fn delimiters_and_quotes() {
    check(&[
        ("comma", &CLEAN),
        ("semicolon", &CLEAN.replace(',', ";")),
        ("tab", &CLEAN.replace(',', "\t")),
        ("bar", &CLEAN.replace(',', "|")),
        ("hive", &with_nulls("\\N").replace(',', "\u{1}")),
        ("long", &CLEAN.replace(',', "|+|")),
        ("copy", &with_nulls("\\N").replace(',', "\t")),
        (
            "quoted",
            &rewritten(|_, fields| format!("\"{}\"", fields.join("\",\""))),
        ),
        (
            "apostrophes",
            &rewritten(|_, fields| format!("'{}'", fields.join("','"))),
        ),
        ("spaced", &CLEAN.replace(',', ", ")),
        (
            "padded",
            &rewritten(|_, fields| {
                Vec::from_iter(fields.iter().map(|it| format!("{it:10}"))).join("|")
            }),
        ),
        ("closed", &CLEAN.replace('\n', ",\n")),
        (
            "rows_closed",
            &rewritten(|number, fields| fields.join(",") + if number > 0 { "," } else { "" }),
        ),
    ]);
}

#[test]
fn line_ends_marks_and_codecs() {
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    check(&[
        ("crlf", &CLEAN.replace('\n', "\r\n")),
        ("cr", &CLEAN.replace('\n', "\r")),
        ("unended", &CLEAN.trim_end()),
        ("mark", &format!("\u{feff}{CLEAN}")),
        (
            "utf16",
            &Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)),
        ),
        ("gzip", &gzip(CLEAN)),
        ("empty_lines", &CLEAN.replace('\n', "\n\n")),
        (
            "empty_rows",
            &(CLEAN.replace("\n2,", "\n,,,,\n2,") + ",,,,\n,,,,\n"),
        ),
    ]);
}

#[test]
fn titles_and_totals() {
    check(&[
        ("title", &format!("Sales report\n\n{CLEAN}")),
        (
            "title_with_commas",
            &format!("Sales, by city\nMade on 2024-03-01, 10:00\n{CLEAN}"),
        ),
        (
            "sheet_title",
            &format!("Sales report,,,,\nPrinted:,2024-03-01,,,\n,,,,\n{CLEAN}"),
        ),
        ("long_title", &format!("{}{CLEAN}", "# remark\n".repeat(60))),
        ("excel", &format!("sep=;\n{}", CLEAN.replace(',', ";"))),
        ("total", &format!("{CLEAN}Total,,,1227.35,\n")),
        (
            "total_in_text",
            &format!("{CLEAN}\n,Grand Total:,,1227.35,\n\n"),
        ),
        (
            "remarks",
            &format!("{CLEAN}Summe,,,1227.35,\n\nMade by the sales desk\n"),
        ),
        ("psql", &format!("{}(4 rows)\n", CLEAN.replace(',', "|"))),
        (
            "capitals",
            &CLEAN.replace("id,city,zip,total,day", "ID, City ,ZIP,Total,DAY"),
        ),
    ]);
}

#[test]
fn numbers_and_nulls() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    check(&[
        ("decimal_comma", &european),
        ("points", &european.replace("1234,", "1.234,")),
        ("spaces", &european.replace("1234,", "1\u{a0}234,")),
        ("commas", &CLEAN.replace("1234.50", "\"1,234.50\"")),
        ("swiss", &CLEAN.replace("1234.", "1'234.")),
        ("null", &with_nulls("NULL")),
        ("na", &with_nulls("N/A")),
    ]);
}

#[test]
fn dates() {
    let month = |number: &str| match number {
        "01" => "Jan",
        "02" => "Feb",
        _ => "Dec",
    };
    let bare = |number: &str| number.trim_start_matches('0').to_owned();
    check(&[
        ("day_first", &with_dates(|y, m, d| format!("{d}/{m}/{y}"))),
        (
            "month_first",
            &with_dates(|y, m, d| format!("{}/{}/{y}", bare(m), bare(d))),
        ),
        ("dots", &with_dates(|y, m, d| format!("{d}.{m}.{y}"))),
        (
            "short_year",
            &with_dates(|y, m, d| format!("{d}/{m}/{}", &y[2..])),
        ),
        ("slashes", &with_dates(|y, m, d| format!("{y}/{m}/{d}"))),
        (
            "named",
            &with_dates(|y, m, d| format!("{d}-{}-{y}", month(m))),
        ),
        (
            "american",
            &with_dates(|y, m, d| format!("{} {}, {y}", month(m), bare(d))),
        ),
        (
            "chinese",
            &with_dates(|y, m, d| format!("{y}年{}月{}日", bare(m), bare(d))),
        ),
    ]);
}

#[test]
fn aligned_columns() {
    let aligned =
        rewritten(|_, f| format!("{:>3}  {:10}{:7}{:>8}  {}", f[0], f[1], f[2], f[3], f[4]));
    check(&[("aligned", &aligned)]);
}

#[test]
fn quotes_within_values_are_kept() {
    let t = Fixture::new();
    let cases = [
        ("n\tv\n1\t\"Big\" deal\n2\tx\n", ["1|\"Big\" deal", "2|x"]),
        (
            "v,n\n\"A\" or \"B\"?,1\n5\",2\n",
            ["\"A\" or \"B\"?|1", "5\"|2"],
        ),
        ("v,n\n\"a\"\"\",1\n\"b\",2\n", ["a\"|1", "b|2"]),
    ];
    for (content, rows) in cases {
        t.put("in/data", content);
        create_described(&t, "in/", "{}");
        assert_eq!(t.lines("TABLE t"), rows);
    }
}
