//! The options of tables and columns.

use super::*;

fn with_location(text: &str) -> Vec<(String, String)> {
    let mut all = options(text);
    if !text.contains("location") && !text.contains("foldername") {
        all.extend(options("location=s3://b/p/"));
    }
    all
}

fn define(text: &str, columns: &[(&str, ColumnType, &str)]) -> Result<TableDefinition> {
    let column = |(name, ty, own): &(&str, ColumnType, &str)| {
        (Column::new(name, ty.clone(), "its type"), options(own))
    };
    TableDefinition::parse(
        format::all(),
        &with_location(text),
        columns.iter().map(column).collect(),
        &NOW,
    )
}

fn table(text: &str) -> TableDefinition {
    define(text, &[]).unwrap()
}

#[test]
fn both_greenplum_spellings_mean_the_same() {
    let greenplum = table(
        "format=csv; delimiter=,; null=; escape=\"; quote=\"; location_uris=s3://b/p; execute_on=ALL_SEGMENTS; \
         reject_limit=5; reject_limit_type=percentage; log_errors=enable; encoding=UTF8; is_writable=false",
    );
    let cloudberry = table(
        "delimiter=,; encoding=6; escape=\"; execute_on=SEGMENT_ID:1; format=csv; format_type=c; is_writable=false; \
         location_uris=s3://b/p; log_errors=t; null=; quote=\"; reject_limit=5; reject_limit_type=p",
    );
    assert_eq!(greenplum, cloudberry);
    assert_eq!(greenplum.rejects.limit, Some(RejectLimit::Percentage(5)));
    assert_eq!(greenplum.rejects.log_errors, LogErrors::Enable);
    assert!(
        table("format_type=t; is_writable=true; log_errors=f")
            .write
            .is_some()
    );
}

#[test]
fn greenplum_6_spells_a_persistent_log_as_an_option() {
    let log = |text: &str| {
        table(&format!("reject_limit=2; log_errors=t; {text}"))
            .rejects
            .log_errors
    };
    assert_eq!(log("error_log_persistent=true"), LogErrors::Persistently);
    assert_eq!(log("error_log_persistent=false"), LogErrors::Enable);
}

#[test]
fn characters_have_spellings() {
    let spellings = [
        ("\\t", "\t"),
        ("\\u001", "\u{1}"),
        ("\\u0001", "\u{1}"),
        ("0x08", "\u{8}"),
        ("SPACE", " "),
        ("$^&", "$^&"),
        ("，", "，"),
    ];
    for (written, meant) in spellings {
        assert_eq!(
            table(&format!("DELIMITER={written}"))
                .text
                .delimiter
                .unwrap(),
            meant
        );
    }
    for written in ["CRLF", "crlf", "0x0D0A", "\\r\\n", "\r\n"] {
        assert_eq!(
            table(&format!("newline={written}; eol=\r\n"))
                .text
                .eol
                .unwrap(),
            "\r\n"
        );
    }
    assert_eq!(table("delimiter=OFF").text.delimiter, None);
    assert_eq!(table("format=txt").text.delimiter.unwrap(), ",");
    assert_eq!(table("escape=OFF"), table("noescaping=on"));
    assert_eq!(table("format=csv; quote='").text.escape, Some(b'\''));
}

#[test]
fn encodings_have_postgresqls_names() {
    let names = [
        ("utf-8", "UTF8"),
        ("Windows-1252", "WIN1252"),
        ("ISO-8859-15", "LATIN9"),
        ("37", "GBK"),
        ("Shift_JIS", "SJIS"),
    ];
    for (written, own) in names {
        let found = FileEncoding::from_name(written);
        assert!(
            matches!(found, Some(FileEncoding::Postgres(e)) if e.name() == own),
            "{written}"
        );
    }
    assert_eq!(FileEncoding::from_name("utf-16"), Some(FileEncoding::Utf16));
    assert_eq!(FileEncoding::from_name("42"), None);
    assert_eq!(table("format=orc; encoding=utf8").format.name(), "orc");
    assert_refused(
        define("format=orc; encoding=GBK", &[]),
        "does not apply",
        "GBK",
    );
}

#[test]
fn exports_have_defaults() {
    let write = |text: &str| table(&format!("write_only=on; {text}")).write.unwrap();
    assert_eq!(
        (write("").mode, write("").max_file_size),
        (WriteMode::Append, 1 << 30)
    );
    assert_eq!(write("max_file_size=1.5 MB").max_file_size, 3 << 19);
    assert_eq!(write("write_mode=OVERRIDE").mode, WriteMode::Overwrite);
    let named = write("file_name=@{dateformat(\"yyyyMMdd\")}@.csv");
    assert_eq!(
        (named.mode, named.file_name.unwrap().as_str()),
        (WriteMode::Error, "20240301.csv")
    );
}

#[test]
fn absurd_options_are_refused_at_once() {
    let cases = [
        (
            format!("location={}", "|".repeat(20_000)),
            "at most 10000 locations",
        ),
        (
            format!("location=s3://b/{}", "k".repeat(5000)),
            "longer than 4096 bytes",
        ),
        (format!("null={}", "x".repeat(5 << 20)), "4 MB in all"),
    ];
    for (text, expected) in cases {
        assert_refused(
            validate(format::all(), Scope::Table, &with_location(&text), true),
            expected,
            expected,
        );
    }
}

#[test]
fn the_validator_refuses() {
    let cases = [
        ("delimeter=,", "Perhaps you meant the option \"delimiter\""),
        ("xyzzy=1", "Valid options in this context"),
        ("endpoint=x", "Set it on the server"),
        ("position=(0,1)", "Set it on the column"),
        ("format=cvs", "Perhaps you meant \"csv\""),
        ("format=carbondata", "not supported yet"),
        ("format=text; format_type=c", "disagree"),
        ("write_only=true; is_writable=false", "disagree"),
        ("escape=!; noescaping=true", "disagree"),
        (
            "location=cos://cos.r.myqcloud.com/b compressType=gzip; compression=none",
            "compressType",
        ),
        ("location=s3://h.example/b region=a; region=b", "disagree"),
        (
            "location=cos://cos.r.myqcloud.com/b https=true; encrypt=off",
            "disagree",
        ),
        ("header=o", "Valid values are true, false, match, by_name"),
        ("chunksize=7", "from 8 to 512"),
        ("quote='", "does not apply to format \"text\""),
        ("format=parquet; delimiter=,", "does not apply to format"),
        (
            "format=csv; force_mapping=false",
            "does not apply to format",
        ),
        ("format=csv; force_quote=*", "read-only table"),
        ("write_only=true; reject_limit=1", "write-only table"),
        ("write_only=true; header=match", "write-only table"),
        ("delimiter=", "1 to 10 bytes"),
        ("delimiter=,,,,,,,,,,,", "1 to 10 bytes"),
        ("delimiter=\\n", "newline"),
        ("delimiter=|a", "cannot hold a letter"),
        ("delimiter=\\", "backslash"),
        ("delimiter=|; null=|", "delimiter must not appear in null"),
        (
            "format=csv; delimiter=\"",
            "quote must not appear in delimiter",
        ),
        ("format=csv; null=\"", "quote must not appear in null"),
        ("format=csv; quote=«", "one ASCII character"),
        ("format=csv; quote=off; escape=\\", "quote 'off'"),
        ("null=a\nb", "newline"),
        ("eol=|; delimiter=|", "eol must not appear in delimiter"),
        ("eol=#; null=#", "eol must not appear in null"),
        ("eol=END", "eol cannot hold"),
        (
            "compatible_illegal_chars=true; delimiter=space",
            "cannot be a space",
        ),
        ("compatible_illegal_chars=true; null=?", "cannot be a space"),
        ("thousands_separator=.", "must differ"),
        ("encoding=klingon", "encoding's name"),
        ("reject_limit=-1", "number of rows"),
        ("reject_limit=1; reject_limit_type=rows", "2 or more"),
        ("reject_limit=101; reject_limit_type=p", "1 to 100"),
        ("log_into=err", "needs the option \"reject_limit\""),
        ("reject_limit=1; log_into=a.b.c", "table's name"),
        ("error_log_persistent=true", "needs log_errors"),
        ("log_errors=p; error_log_persistent=false", "disagree"),
        (
            "write_only=true; format=binary; max_file_size=1MB",
            "does not apply to format",
        ),
        ("shard=0/2", "i/n"),
        ("file_filter=a,,b", "empty pattern"),
        ("exact=true", "names an object"),
        ("execute_on=MARS", "ALL_SEGMENTS"),
        ("format=custom", "needs the option \"formatter\""),
        ("format=custom; formatter=fixedwidth_out", "read-only table"),
        (
            "format=custom; formatter=fixedwidth_in; a=wide",
            "invalid option \"a\"",
        ),
        ("access_key=a", "must both be given"),
        (
            "write_only=true; location=s3://b/a|s3://b/c",
            "one location",
        ),
        ("write_only=true; location=s3://b/*", "glob"),
        (
            "write_only=true; location=s3://b; write_mode=overwrite",
            "whole bucket",
        ),
        (
            "write_only=true; location=s3://b/a; manifest=true",
            "ends in",
        ),
        ("write_only=true; file_name=a/../b", "segment"),
        ("write_only=true; file_name=_a.csv", "would skip"),
        (
            "write_only=true; file_name=a; max_file_size=1MB",
            "together",
        ),
        (
            "write_only=true; file_name=a; format=orc; write_mode=append",
            "cannot append",
        ),
        (
            "write_only=true; format=parquet; compression=xz",
            "Its codecs are",
        ),
        ("write_only=true; compression_level=1", "has levels"),
        (
            "write_only=true; compression=gzip; compression_level=10",
            "0 to 9",
        ),
        (
            "write_only=true; bom=true; encoding=GBK",
            "no byte order mark",
        ),
    ];
    for (text, expected) in cases {
        assert_refused(
            validate(format::all(), Scope::Table, &with_location(text), true),
            expected,
            text,
        );
    }
    assert_refused(
        validate(format::all(), Scope::Table, &[], true),
        "\"location\" is required",
        "",
    );
}

#[test]
fn greenplums_other_sources_restore_but_do_not_work() {
    let cases = [
        ("location=pxf://a?PROFILE=b", "PXF profile \"b\""),
        ("location_uris=demoprot://a; strange=1", "demoprot://"),
        ("format=custom; formatter=mine", "formatter \"mine\""),
    ];
    for (text, cause) in cases {
        let notices = validate(format::all(), Scope::Table, &with_location(text), false).unwrap();
        assert!(notices[0].message.contains(cause), "{notices:?}");
        assert_refused(define(text, &[]), cause, text);
    }
    let misspelled = options("location_uris=demoprot://a; secret_acess_key=x");
    assert_refused(
        validate(format::all(), Scope::Table, &misspelled, true),
        "invalid option",
        "",
    );
}

#[test]
fn widths_become_positions() {
    let text = |name| (name, ColumnType::Text, "");
    let positions = |table: TableDefinition| -> Vec<_> {
        let positions = table
            .columns
            .iter()
            .filter_map(|column| column.options.position);
        positions
            .map(|position| (position.offset, position.length))
            .collect()
    };
    let formatter = "format=custom; formatter=fixedwidth_in; region=4; name=20; null=0; location_uris=s3://b/p; location=2";
    let table = define(formatter, &[text("name"), text("region"), text("location")]).unwrap();
    assert_eq!(
        (table.region.as_deref(), table.text.null.as_str()),
        (None, "0")
    );
    assert_eq!(positions(table), [(0, 20), (20, 4), (24, 2)]);

    let mixed = [
        ("a", ColumnType::Text, "position=( 2, 3 )"),
        ("k", ColumnType::Text, "meta=key"),
        ("b", ColumnType::Text, "width=4"),
    ];
    assert_eq!(
        positions(define("format=fixed", &mixed).unwrap()),
        [(2, 3), (5, 4)]
    );
}

#[test]
fn table_options_reach_their_columns() {
    let columns = [
        ("A", ColumnType::Date, ""),
        ("b", ColumnType::Date, "date_format=YYYYMMDD"),
        ("c,d", ColumnType::Timestamp { precision: 0 }, ""),
    ];
    let text = "format=csv; date_format=DD.MM.YYYY; timestamp_format=YYYYMMDDHH24MISS; force_not_null=A, B; force_null=\"c,d\"";
    let found: Vec<_> = (define(text, &columns).unwrap().columns.into_iter())
        .map(|column| column.options)
        .map(|own| {
            (
                own.date_template.unwrap().text,
                own.force_not_null,
                own.force_null,
            )
        })
        .collect();
    let expected = [
        ("DD.MM.YYYY", true, false),
        ("YYYYMMDD", true, false),
        ("YYYYMMDDHH24MISS", false, true),
    ];
    assert_eq!(found, expected.map(|(text, a, b)| (text.to_owned(), a, b)));
}

#[test]
fn json_paths_have_steps() {
    let steps = |path: &str| {
        let table = define(
            "format=json",
            &[("a", ColumnType::Text, &format!("path={path}"))],
        );
        table.map(|mut table| table.columns.remove(0).options.json_path.unwrap())
    };
    let key = |key: &str| PathStep::Key(key.to_owned());
    assert_eq!(steps("$").unwrap(), []);
    assert_eq!(
        steps("a.b[0]").unwrap(),
        [key("a"), key("b"), PathStep::Index(0)]
    );
    assert_eq!(steps("$.\"x.y\".$id").unwrap(), [key("x.y"), key("$id")]);
    for path in ["", "a..b", "a[", "a[-1]", "a[0]b"] {
        assert_refused(steps(path), "must be a path", path);
    }
}

#[test]
fn rules_that_need_the_columns_are_checked_on_use() {
    let cases = [
        ("delimiter=off", "", "one column"),
        (
            "format=csv; force_null=z",
            "",
            "column \"z\" named by option \"force_null\"",
        ),
        ("format=csv", "path=a", "does not apply to format"),
        ("format=csv", "name=A", "without column names"),
        (
            "format=csv",
            "date_format=YYYYMMDD",
            "does not apply to type",
        ),
        ("format=csv", "meta=key; partition=true", "together"),
        ("format=fixed", "", "has no position"),
        ("format=binary", "", "one bytea column"),
        ("write_only=true", "meta=size", "write-only"),
        (
            "write_only=true; file_name=x",
            "partition=true",
            "partition columns",
        ),
    ];
    for (text, own, expected) in cases {
        let columns = [("a", ColumnType::Text, own), ("b", ColumnType::Text, "")];
        assert_refused(define(text, &columns), expected, text);
    }
}
