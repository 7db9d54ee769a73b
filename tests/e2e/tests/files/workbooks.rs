//! Workbooks that openpyxl writes, and two that LibreOffice saved.

use std::collections::HashMap;

use bucket_e2e::*;
use bucket_rig::peers::{Reply, Web};

use crate::shape;

/// `book(rows, …)` has one sheet with these rows, and `edited` changes the bytes of a part.
const PRELUDE: &str = r#"
import io, zipfile, openpyxl
from datetime import date, datetime, time, timedelta
def saved(wb):
    out = io.BytesIO()
    wb.save(out)
    return out.getvalue()
def book(rows, change=lambda wb, sheet: None, top=1, left=1):
    wb = openpyxl.Workbook()
    for r, row in enumerate(rows, top):
        for c, value in enumerate(row, left):
            value, shown = value if isinstance(value, tuple) else (value, None)
            cell = wb.active.cell(r, c, value)
            if shown: cell.number_format = shown
    change(wb, wb.active)
    return saved(wb)
def zipped(parts, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, 'w', method) as archive:
        for name, content in parts.items(): archive.writestr(name, content)
    return out.getvalue()
def edited(content, old, new, part='xl/worksheets/sheet1.xml', method=zipfile.ZIP_DEFLATED):
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part], parts[part]
    return zipped(parts | {part: parts[part].replace(old, new)}, method)
def ods(rows):
    return zipped({'content.xml': f'<d><body><spreadsheet><table name="a">{rows}</table></spreadsheet></body></d>'})
"#;

const XLS: &[u8] = include_bytes!("workbooks/libreoffice.xls");
const ODS: &[u8] = include_bytes!("workbooks/libreoffice.ods");

fn books(program: &str) -> HashMap<String, Vec<u8>> {
    python_files(&format!("{PRELUDE}{program}"))
        .into_iter()
        .collect()
}

#[test]
fn each_kind_of_cell_gives_its_value() {
    let t = Fixture::new();
    let books = books(
        r#"
moments = [[date(2024, 2, 29), datetime(1999, 12, 31, 23, 59, 59, 250000), time(7, 5), timedelta(hours=36, seconds=1)],
           [date(1904, 1, 2), datetime(2024, 3, 1), time(0, 0), timedelta(minutes=-90)]]
put('1900', book(moments))
put('1904', book(moments, lambda wb, _: setattr(wb, 'epoch', openpyxl.utils.datetime.CALENDAR_MAC_1904)))
put('iso', book(moments, lambda wb, _: setattr(wb, 'iso_dates', True)))
put('early', book([[date(1900, 2, 28)], [(60, 'yyyy-mm-dd')], [date(1900, 3, 1)], [date(1850, 1, 1)]]))
values = [1e21, 1.5, 1e-7, 12.0, (-3, 'USD 0.00'), (0.25, '0%'), (2134, '00000'), (21341234, '00000\\-0000'), '007', True,
          (5, '0 "days"'), 'a "b",\nc', ' é_x000D_<&> ', '#1']
content = edited(book([[it] for it in values]), b'<v>1.5<', b'<v>1.1000000000000001<')
put('values', content)
put('indented', edited(content, b'<c ', b'\n  <c\n'))
"#,
    );
    let moments = shape(
        &t,
        "a date, b timestamp, c time, d interval",
        "format 'xlsx', strict 'true'",
    );
    for name in ["1900", "1904", "iso"] {
        let expected = [
            "2024-02-29|1999-12-31 23:59:59.25|07:05:00|36:00:01",
            "1904-01-02|2024-03-01 00:00:00|00:00:00|-01:30:00",
        ];
        assert_eq!(moments.read(&books[name]), expected, "{name}");
    }
    let (good, bad) = shape(&t, "a date", "format 'xlsx'").sift("rownum", &books["early"]);
    assert_eq!(good, ["1900-02-28", "1900-03-01", "1850-01-01"]);
    assert_eq!(bad, ["2"]);
    for name in ["values", "indented"] {
        assert_eq!(
            (shape(&t, "a text", "format 'xlsx'").read(&books[name])).join("|"),
            "1000000000000000000000|1.1|0.0000001|12|-3|0.25|02134|021341234|007|true|5|a \"b\",\nc| é\r<&> |#1"
        );
    }
}

#[test]
fn templates_separators_and_the_null_string_are_for_what_was_typed_as_text() {
    let t = Fixture::new();
    let books = books(
        "put('a', book([[date(2024, 2, 1), 1.234, 20240131], ['01/02/2024', '1.234,5', '20240131'], [' n/a ', None, 'n/a']]))",
    );
    let table = shape(
        &t,
        "a date, b numeric, c date OPTIONS (date_format 'YYYYMMDD')",
        "format 'xlsx', date_format 'DD/MM/YYYY', decimal_separator ',', thousands_separator '.', null 'n/a', trim 'true'",
    );
    let name = table.table("", &books["a"]);
    assert_eq!(
        t.lines(&format!("SELECT t::text FROM {name} t")),
        [
            "(2024-02-01,1.234,2024-01-31)",
            "(2024-02-01,1234.5,2024-01-31)",
            "(,,)"
        ]
    );
}

#[test]
fn titles_headers_and_footers_follow_the_rules_of_csv() {
    let t = Fixture::new();
    let books = books(
        r#"
rows = [['Id', 'Full\nName'], [1, 'a'], [], [2]]
put('plain', book(rows))
put('margin', book(rows, top=3, left=3))
put('bare', book(rows[1:], left=2))
put('report', book([['A\ntitle'], [], *rows, ['Total', 3]], lambda _, s: s.merge_cells('B1:C1'), left=2))
put('swapped', book([['full_name', 'id'], ['a', 1]]))
put('narrow', book([['id'], [1]]))
put('narrow with a margin', book([['Nr'], [1]], left=2))
put('no last', book([rows[0], [1], [2]], left=2))
put('no first', book([rows[0], [None, 'a'], [None, 'b', 'stray']]))
put('widening', book([rows[0], *[[1, 'a']] * 1100, [2, 'b', 'remark']]))
put('late', book([[None, 'id', 'full_name'], *[[None, 1, 'a']] * 1000, ['note', 1, 'a']]))
"#,
    );
    let with = |options| shape(&t, "id int, full_name text", options);
    let ids = |options, book: &str| {
        let name = with(options).table("", &books[book]);
        t.lines(&format!("SELECT t::text FROM {name} t")).concat()
    };
    for (options, book) in [
        ("format 'xlsx', header 'true'", "plain"),
        ("format 'xlsx', header 'true'", "margin"),
        ("format 'xlsx', header 'match'", "margin"),
        ("format 'xlsx', header 'by_name', strict 'true'", "margin"),
        ("format 'xlsx'", "bare"),
        ("format 'xlsx', skip_lines '3', skip_footer '1'", "report"),
        (
            "format 'xlsx', header 'by_name', skip_footer '1', footer 'total'",
            "report",
        ),
    ] {
        assert_eq!(ids(options, book), "(1,a)(2,)", "{options} {book}");
    }
    let headed = with("format 'xlsx', header 'true'");
    headed.failure(&books["swapped"]).has("another order");
    headed.failure(&books["narrow"]).has("has 1 columns");
    headed
        .failure(&books["narrow with a margin"])
        .has("has 1 columns");
    assert_eq!(ids("format 'xlsx', skip_lines '1'", "no last"), "(1,)(2,)");
    assert_eq!(
        ids(
            "format 'xlsx', skip_lines '1', reject_limit '1'",
            "no first"
        ),
        "(,a)"
    );
    with("format 'xlsx', skip_lines '2'")
        .failure(&books["no last"])
        .has("first_column to 'A' or 'B'");
    assert_eq!(
        ids("format 'xlsx', skip_lines '2', first_column 'b'", "no last"),
        "(2,)"
    );
    for (book, count) in [("bare", "2"), ("widening", "1101")] {
        t.put(&format!("{book}.xlsx"), &books[book]);
        t.run(&t.value(&format!(
            "SELECT bucket_fdw.describe('lake', 's3://$BUCKET/{book}.xlsx')"
        )));
        assert_eq!(t.value(&format!("SELECT count({book}) FROM {book}")), count);
    }
    headed.failure(&books["bare"]).has("has no header");
    headed.error(&books["late"]).has("extra data").has("1002");
    (with("format 'xlsx'").error(&books["plain"])).has("header 'true'");
    with("format 'xlsx', header 'true', skip_footer '1'")
        .failure(&books["plain"])
        .has("reads as a row");
}

#[test]
fn errors_and_formulas_without_a_value_are_bad_rows_that_can_be_replayed() {
    let t = Fixture::new();
    let books = books(
        r#"
content = book([['name', 'n'], ['two\nlines', '=1+1'], [], ['b', '#DIV/0!'], ['c', '=2+2'], ['d', 'x'], ['e', '=3+3'], ['#N/A', 7]])
content = edited(content, b'1+1</f><v />', b'1+1</f><v>2</v>')
put('a', edited(content, b'3+3</f><v />', b'3+3</f><v>0</v>'))
"#,
    );
    t.put("in/a.xlsx", &books["a"]);
    let options = "format 'xlsx', header 'by_name', reject_limit '9', log_into 'err'";
    t.table("source", "n int, name text", "in/", options);
    t.run("CREATE TABLE target (n int, name text); SELECT bucket_fdw.load('source', 'target')");
    assert_eq!(t.lines("TABLE target"), ["2|two\nlines"]);
    assert_eq!(
        t.lines("SELECT rownum, rawrecord FROM err ORDER BY 1"),
        [
            "4|\"b\",#DIV/0!",
            "5|\"c\",#UNCOMPUTED!",
            "6|\"d\",\"x\"",
            "7|\"e\",#UNCOMPUTED!",
            "8|#N/A,7"
        ]
    );
    t.run(
        "UPDATE err SET rawrecord = replace(replace(rawrecord, '#DIV/0!', '3'), 'x', '5');
         ALTER FOREIGN TABLE source OPTIONS (null '#N/A')",
    );
    assert_eq!(
        t.value("SELECT * FROM bucket_fdw.replay('source', 'target')"),
        "3|0|2"
    );
    assert_eq!(
        t.value("SELECT string_agg(concat(n, name), ' ' ORDER BY n) FROM target WHERE n > 2"),
        "3b 5d 7"
    );
}

#[test]
fn a_sheet_must_be_chosen_if_several_hold_data() {
    let t = Fixture::new();
    let books = books(
        r#"
def second(wb, _):
    sheet = wb.create_sheet('Second')
    sheet['A1'], sheet.sheet_state = 2, 'hidden'
put('two', book([[1]], second))
put('one', book([[1]], lambda wb, _: wb.create_sheet('Blank', 0).cell(5, 5).__setattr__('number_format', '0.0')))
"#,
    );
    let with = |options| shape(&t, "a int", options);
    assert_eq!(with("format 'xlsx'").read(&books["one"]), ["1"]);
    assert_eq!(with("format 'xlsx'").read(gzip(&books["one"])), ["1"]);
    (with("format 'xlsx'").failure(&books["two"])).has("\"Sheet\" (1), \"Second\" (2, hidden)");
    for options in ["format 'xlsx', sheet 'second'", "format 'xlsx', sheet '2'"] {
        assert_eq!(with(options).read(&books["two"]), ["2"]);
    }
    (with("format 'xlsx', sheet '3'").failure(&books["two"]))
        .is("42704")
        .has("Second");
    (with("format 'csv'").failure(&books["two"])).has("format 'xlsx'");
    t.error(&t.table_sql("t", "a int", "in/", "format 'csv', sheet '1'"))
        .has("sheet");
}

#[test]
fn libreoffices_xls_and_ods_are_read() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "zip text, region text, day date, at timestamp, clock time, took interval, double numeric, paid boolean, note text",
        "format 'xlsx', sheet 'Orders', header 'by_name'",
    );
    for content in [XLS, ODS] {
        let (good, bad) = table.sift("rownum, detail ~ 'DIV/0'", content);
        assert_eq!(
            good,
            [
                "02134|North|2024-03-01|2024-03-01 10:30:05|07:15:00|36:05:00|2.2|t|a  \"b\",\nc",
                "90210|NULL|1999-12-31|2024-03-02 00:00:00|23:59:59|00:01:00|2000000000000000000000|f|NULL"
            ]
        );
        assert_eq!(bad, ["7|t"]);
        (shape(&t, "a text", "format 'ods'").failure(content)).has("\"Lists\" (2, hidden)");
    }
}

#[test]
fn describe_names_the_sheet_and_finds_the_table_in_it() {
    let t = Fixture::new();
    let books = books(
        r#"
rows = [[(n, '0000'), date(2024, 3, n), n + 0.125, f'{n},5', timedelta(hours=20 + n), n > 2, 'N/A' if n == 2 else n] for n in range(1, 7)]
head = ['Code', 'Day', 'Unit\nprice', 'Typed', 'Took', 'Paid', 'Count']
put('a', book([['Report'], [], head, *rows, [], ['Total', None, 21.75]], lambda wb, _: wb.create_sheet('Notes').cell(1, 1, 'x'), left=2))
"#,
    );
    t.put("in/a", &books["a"]);
    let sql = t.value("SELECT bucket_fdw.describe('lake', 's3://$BUCKET/in/', 't')");
    t.notice("several sheets").has("Notes");
    for part in ["format 'xlsx'", "sheet 'Sheet'", "header 'by_name'"] {
        assert!(sql.contains(part), "{sql}");
    }
    t.run(&sql);
    assert_eq!(
        t.value("SELECT string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0"),
        "code text, day date, unit_price numeric, typed numeric, took interval, paid boolean, count bigint"
    );
    let rows = t.lines("TABLE t");
    assert_eq!(
        (rows.len(), &*rows[0]),
        (6, "0001|2024-03-01|1.125|1.5|21:00:00|f|1")
    );
    t.put("old/a.xls", XLS);
    assert_eq!(
        t.value(
            "SELECT it->>'zip' FROM bucket_fdw.preview('lake', 's3://$BUCKET/old/', n => 1) it"
        ),
        "02134"
    );
}

#[test]
fn a_stream_is_described_and_read_into_a_database_of_another_encoding() {
    let t = Setup::default().encoding("LATIN1").start();
    let books = books("put('a', book([['id', 'name'], [1, 'é'], [2, 'b']]))");
    let web = Web::start(move |_| Reply::new(200, &*books["a"]).chunked()).unwrap();
    let host = web.host();
    t.run(&format!(
        "CREATE SERVER site FOREIGN DATA WRAPPER bucket_fdw OPTIONS (allowed_hosts '{host}')"
    ));
    let describe = format!("SELECT bucket_fdw.describe('site', 'http://{host}/export', 't')");
    t.run(&t.value(&describe));
    assert_eq!(t.lines("TABLE t"), ["1|é", "2|b"]);
}

#[test]
fn damage_encryption_and_excess_are_refused() {
    let t = Fixture::new();
    let books = books(
        r#"
good = book([[1234]])
put('cut', good[:-30])
put('flipped', edited(good, b'1234', b'1234', method=zipfile.ZIP_STORED).replace(b'1234', b'1235'))
put('unclosed', edited(good, b'</sheetData>', b''))
put('no string', edited(good, b't="n"', b't="s"'))
put('two in one', zipped({'a.xlsx': good, 'b.xlsx': good}))
put('archive', zipped({'a.csv': '1'}))
put('locked', zipped({'content.xml': 'x', 'META-INF/manifest.xml': '<m><f><encryption-data/></f></m>'}))
put('swollen', edited(good, b'<sheetData>', b'<sheetData>' + b' ' * (20 << 20)))
put('long', edited(good, b'1234', b'1' * (2 << 20)))
put('deep', edited(good, b'<sheetData>', b'<sheetData>' + b'<a>' * 100))
put('wide', edited(good, b'r="A1"', b'r="ZZZZ1"'))
put('tall', edited(good, b'row r="1"', b'row r="4000000000"'))
cells = lambda rows, columns: f'<table-row number-rows-repeated="{rows}"><table-cell number-columns-repeated="{columns}" value="1"/></table-row>'
put('repeated', ods(cells(3, 1) + '<table-row number-rows-repeated="9999999999"><table-cell number-columns-repeated="9999999999"/></table-row>'))
put('repeated rows', ods(cells(10**12, 1)))
put('repeated columns', ods(cells(1, 10**12)))
put('repeated both', ods(cells(10**6, 10**4)))
"#,
    );
    let table = shape(&t, "a int", "format 'xlsx'");
    assert_eq!(table.read(&books["two in one"]), ["1234"; 2]);
    assert_eq!(table.read(&books["repeated"]), ["1"; 3]);
    for (name, sqlstate, text) in [
        ("cut", "22P04", "cut off"),
        ("flipped", "22P04", "checksum"),
        ("unclosed", "22P04", "damaged"),
        ("no string", "22P04", "damaged"),
        ("archive", "22P04", "not a workbook"),
        ("locked", "0A000", "encrypted"),
        ("swollen", "54000", "500 times"),
        ("long", "54000", "1 MB"),
        ("deep", "54000", "nested"),
        ("wide", "54000", "16384 columns"),
        ("tall", "54000", "1048576 rows"),
        ("repeated rows", "54000", "1048576 rows"),
        ("repeated columns", "54000", "16384 columns"),
        ("repeated both", "54000", "1 GB"),
    ] {
        table.failure(&books[name]).is(sqlstate).has(text);
    }
    table.failure("1,2\n").has("format 'csv'");
    table.failure(&XLS[..5000]).is("22P04").has("damaged");
}
