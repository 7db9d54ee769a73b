//! One small table, saved in the ways that people and spreadsheets save it.

use bucket_e2e::*;

use crate::{encode, shape};

const COLUMNS: &str = "id int OPTIONS (name 'Order No.'), name text, day date, total numeric";
const SHEET: [[&str; 4]; 4] = [
    ["Order No.", "Name", "Day", "Total"],
    ["1", "Zoë, Ann; Bo", "2024-01-31", "12.50"],
    ["2", "3\" pipe", "2024-02-01", ""],
    ["3", "", "2024-02-02", "7"],
];
const ROWS: [&str; 3] = [
    "1|Zoë, Ann; Bo|2024-01-31|12.50",
    "2|3\" pipe|2024-02-01|NULL",
    "3|NULL|2024-02-02|7",
];

type Sheet = Vec<Vec<String>>;
type Edit = fn(&mut Sheet);

fn line(fields: &[&str]) -> Vec<String> {
    fields.iter().map(|&field| field.to_owned()).collect()
}

fn each_field(sheet: &mut Sheet, edit: fn(&str) -> String) {
    sheet
        .iter_mut()
        .flatten()
        .for_each(|field| *field = edit(field));
}

const EDITS: [(&str, Edit); 14] = [
    ("as it is", |_| {}),
    ("reordered", |sheet| {
        sheet.iter_mut().for_each(|row| row.reverse())
    }),
    ("one more column", |sheet| {
        sheet
            .iter_mut()
            .for_each(|row| row.insert(1, "Note".into()))
    }),
    ("an empty first column", |sheet| {
        sheet
            .iter_mut()
            .for_each(|row| row.insert(0, String::new()))
    }),
    ("a title", |sheet| {
        drop(sheet.splice(..0, [line(&["\"Sales: total by day"]), line(&[])]))
    }),
    ("a title in a cell", |sheet| {
        drop(sheet.splice(..0, [line(&["Total", "", "", ""]), line(&[""; 4])]))
    }),
    ("blank lines", |sheet| {
        drop(sheet.splice(2..2, [line(&[]), line(&["  "])]))
    }),
    ("rows of separators", |sheet| {
        sheet.extend([line(&[""; 4]), line(&[" "; 6]), line(&[""; 2])])
    }),
    ("padded", |sheet| {
        each_field(sheet, |field| format!("  {field} "))
    }),
    ("a trailing separator", |sheet| {
        sheet.iter_mut().for_each(|row| row.push(String::new()))
    }),
    ("a trailing separator in the header", |sheet| {
        sheet[0].push(String::new())
    }),
    ("a trailing separator in the rows", |sheet| {
        sheet[1..]
            .iter_mut()
            .for_each(|row| row.push(String::new()))
    }),
    ("capitals", |sheet| {
        sheet[0]
            .iter_mut()
            .for_each(|name| *name = name.to_uppercase())
    }),
    ("no-break spaces around names", |sheet| {
        sheet[0].iter_mut().for_each(|name| name.push('\u{a0}'))
    }),
];

fn save(edit: Edit, is_csv: bool, delimiter: &str, eol: &str) -> String {
    let mut sheet: Sheet = SHEET.iter().map(|row| line(row)).collect();
    for field in sheet
        .iter_mut()
        .flatten()
        .filter(|field| field.contains(delimiter))
    {
        *field = if is_csv {
            format!("\"{field}\"")
        } else {
            field.replace(delimiter, &format!("\\{delimiter}"))
        };
    }
    edit(&mut sheet);
    sheet.iter().map(|row| row.join(delimiter) + eol).collect()
}

#[test]
fn by_name_and_trim_read_every_form_alike() {
    let t = Fixture::new();
    for (is_csv, format) in [(true, "format 'csv'"), (false, "format 'text', null ''")] {
        let mut forms = Vec::new();
        for (name, edit) in EDITS {
            for (delimiter, eol) in [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\r\n")] {
                forms.push((
                    format!("{name} {delimiter}"),
                    save(edit, is_csv, delimiter, eol).into_bytes(),
                ));
            }
        }
        let plain = save(EDITS[0].1, is_csv, ";", "\r\n");
        forms.push(("no last line end".into(), plain.trim_end().into()));
        forms.push((
            "a byte order mark".into(),
            format!("\u{feff}{plain}").into(),
        ));
        forms.push((
            "Excel's separator line".into(),
            format!("sep=;\r\n{plain}").into(),
        ));
        forms.push(("UTF-16".into(), encode(&plain, "UTF-16")));
        for (number, (_, content)) in forms.iter().enumerate() {
            t.put(&format!("{is_csv}/{number:03}"), content);
        }
        let columns = format!("{COLUMNS}, key text OPTIONS (meta 'key')");
        t.table(
            "sheets",
            &columns,
            &format!("{is_csv}/"),
            &format!("{format}, header 'by_name', trim 'true'"),
        );
        let rows = t.lines("SELECT id, name, day, total FROM sheets");
        for ((name, _), rows) in forms.iter().zip(rows.chunks(ROWS.len())) {
            assert_eq!(rows, ROWS, "{format}, {name}");
        }
        assert_eq!(rows.len(), forms.len() * ROWS.len());
        t.run("DROP FOREIGN TABLE sheets");
    }
}

#[test]
fn what_cannot_be_read_alike_is_an_error() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, v text",
        "format 'csv', header 'by_name', trim 'true'",
    );
    table
        .error("id,value\n1,a\n")
        .has("column \"v\"")
        .has("\"value\"")
        .has("option name");
    table.error("id,v,v\n1,a,b\n").has("more than once");
    table
        .error("id,v\n1,a\n2,b,c\n")
        .has("extra data")
        .has("line 3");
    table
        .error("id,v\n1,a,\n2,b,c\n")
        .has("extra data")
        .has("line 3");
    table
        .error(format!("{}id,v\n1,a\n", "title\n".repeat(50)))
        .has("first 50 lines");
    assert_eq!(
        table.read(format!("{}id,v\n1,a\n", "title\n".repeat(49))),
        ["1|a"]
    );
}

#[test]
fn quoted_names_in_text_point_to_csv() {
    let t = Fixture::new();
    let table = shape(&t, "id int, v text", "header 'by_name'");
    table.error("\"id\";\"v\"\n1;a\n").has("format 'csv'");
}

#[test]
fn a_stray_delimiter_in_the_first_row_is_no_trailing_separator() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, name text, note text",
        "format 'csv', header 'by_name'",
    );
    for end in ["\n", ",\n"] {
        let rows = ["1,Smith, John,", "2,Ann,x", "3,Bo,"].map(|row| format!("{row}{end}"));
        let (good, bad) = table.sift("rownum", format!("id,name,note\n{}", rows.concat()));
        assert_eq!(good, ["2|Ann|x", "3|Bo|NULL"]);
        assert_eq!(bad, ["2"]);
    }
}

#[test]
fn the_first_rows_vote_alike_however_they_arrive() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "id int, name text, note text",
        "format 'csv', header 'by_name'",
    );
    // A scan's first range ends after the first row.
    let start = "\nid,name,note\n1,Smith, John,\n";
    let title = "x".repeat((256 << 10) - start.len());
    let (good, bad) = table.sift("rownum", format!("{title}{start}2,Ann,x\n3,Bo,\n"));
    assert_eq!(good, ["2|Ann|x", "3|Bo|NULL"]);
    assert_eq!(bad, ["3"]);
}
