//! Adding rows to the end of one object.

use bucket_e2e::*;

use crate::{COLUMNS, HUGE, LARGE, csv_table, writable};

#[test]
fn appending_ends_the_last_line_and_keeps_the_codec() {
    let t = Fixture::new();
    let append = |name: &str, options: &str| {
        csv_table(
            &t,
            "",
            &format!("file_name '{name}', write_mode 'append', header 'true'{options}"),
        );
        t.try_run("INSERT INTO w VALUES (2)")
    };
    t.put("open", "id,v\n1,a");
    t.put("empty", "");
    t.put("a.gz", gzip("id,v\n1,a"));
    for name in ["open", "empty", "new", "a.gz"] {
        append(name, "").unwrap();
    }
    assert_eq!(t.get_text("open"), "id,v\n1,a\n2,\n");
    assert_eq!([t.get_text("empty"), t.get_text("new")], ["id,v\n2,\n"; 2]);
    assert_eq!(gunzip(t.get("a.gz")), b"id,v\n1,a\n2,\n");

    t.put("packed", gzip("1,a\n"));
    t.put("cut.gz", &gzip("1,a\n")[..12]);
    t.put("wide", b"\xff\xfe1\0");
    append("packed", "").unwrap_err().has("compression");
    append("open", ", compression 'zstd'")
        .unwrap_err()
        .has("compression");
    append("cut.gz", "").unwrap_err().has("cut off");
    append("wide", "").unwrap_err().has("another encoding");
}

#[test]
fn appending_to_an_object_without_a_record_loses_no_row_to_the_header() {
    let t = Fixture::new();
    let fixed = "id int OPTIONS (width '4'), v text OPTIONS (width '4')";
    let utf8: &[&[u8]] = &[b"\xef\xbb\xbf", b"\n", b"\xef\xbb\xbf\r\n\r\n"];
    for (columns, options, objects) in [
        (COLUMNS, "format 'csv'", utf8),
        (COLUMNS, "format 'text', bom 'true'", utf8),
        (fixed, "format 'fixed'", utf8),
        ("id int", "format 'csv'", &utf8[..2]),
        ("id int OPTIONS (width '4')", "format 'fixed'", &utf8[..2]),
        (COLUMNS, "eol '##'", &[b"####"]),
        (COLUMNS, "encoding 'UTF-16'", &[b"\xff\xfe", b"\n\0"]),
        (COLUMNS, "compression 'gzip'", &[&gzip("\n")]),
    ] {
        let options = format!("header 'true', {options}");
        let appending = format!("file_name 'x', write_mode 'append', {options}");
        writable(&t, "w", columns, "", &appending);
        t.table("r", columns, "x", &options);
        for object in objects {
            t.put("x", object);
            t.run("INSERT INTO w VALUES (1), (2)");
            t.run("INSERT INTO w VALUES (3)");
            let rows = t.lines("SELECT id FROM r");
            assert_eq!(rows, ["1", "2", "3"], "{columns}: {options}: {object:?}");
        }
        t.run("DROP FOREIGN TABLE w, r");
    }
}

#[test]
fn appending_refuses_an_object_that_it_would_spoil() {
    let t = Fixture::new();
    let refused = |options: &str| {
        let before = t.get("x");
        let options = format!("file_name 'x', write_mode 'append', {options}");
        writable(&t, "a", COLUMNS, "", &options);
        let error = t.error("INSERT INTO a VALUES (2)");
        t.run("DROP FOREIGN TABLE a");
        assert_eq!(t.get("x"), before, "{options}");
        error
    };
    for array in ["[{\"id\": 1}]\n", "\u{feff}\r\n [\n]"] {
        t.put("x", array);
        refused("format 'json'").has("JSON array");
        t.put("x", gzip(array));
        refused("format 'json', compression 'gzip'").has("JSON array");
    }
    refused("compression 'none'").has("compression");
    t.put("x", "1,a\n");
    refused("encoding 'UTF-16'").has("not text");
    for other in [
        "format 'parquet'",
        "format 'orc'",
        "format 'sequencefile'",
        "encoding 'UTF-16'",
    ] {
        let options = format!("file_name 'x', write_mode 'overwrite', {other}");
        writable(&t, "w", COLUMNS, "", &options);
        t.run("INSERT INTO w VALUES (1); DROP FOREIGN TABLE w");
        refused("format 'csv'").has("not text");
    }
}

#[test]
fn appending_works_in_every_codec_and_across_parts() {
    let t = Fixture::new();
    for codec in [
        "deflate",
        "bzip2",
        "zstd",
        "xz",
        "lz4",
        "hadoop-lz4",
        "snappy",
        "hadoop-snappy",
    ] {
        let (prefix, compression) = (format!("{codec}/"), format!("compression '{codec}'"));
        csv_table(
            &t,
            &prefix,
            &format!("file_name 'x', write_mode 'append', {compression}"),
        );
        t.run("INSERT INTO w VALUES (1)");
        t.run("INSERT INTO w VALUES (2)");
        t.table(
            "r",
            COLUMNS,
            &prefix,
            &format!("format 'csv', {compression}"),
        );
        assert_eq!(
            t.lines("SELECT id FROM r; DROP FOREIGN TABLE r"),
            ["1", "2"],
            "{codec}"
        );
    }
    let older = t.copy_out(&format!("COPY ({HUGE}) TO STDOUT (FORMAT csv)"));
    t.put("big", &older);
    csv_table(&t, "", "file_name 'big', write_mode 'append'");
    t.run("INSERT INTO w VALUES (0)");
    assert!(t.get("big") == [&older[..], b"0,\n"].concat());
}

#[test]
fn an_object_with_another_layout_is_refused() {
    let t = Fixture::new();
    let append = |columns: &str, options: &str, older: &[u8]| {
        t.put("x", older);
        let appending = format!("file_name 'x', write_mode 'append', {options}");
        t.run("DROP FOREIGN TABLE IF EXISTS w");
        writable(&t, "w", columns, "", &appending);
        let outcome = t.try_run("INSERT INTO w VALUES (2, 'b')");
        assert_eq!(t.get("x") == older, outcome.is_err());
        outcome
    };
    let fixed = "id int OPTIONS (width '3'), v text OPTIONS (width '7')";
    let (csv, headed) = ("format 'csv'", "format 'csv', header 'true'");
    let (plain_fixed, headed_fixed) = ("format 'fixed'", "format 'fixed', header 'true'");
    let late = ["1,a\n".repeat(1000), "2,private,c\n".to_owned()].concat();
    let refused: [(_, _, &[u8], _); 23] = [
        (COLUMNS, headed, b"v,id\nprivate,1\n", "another header"),
        (COLUMNS, headed, b"id,private\n", "another header"),
        (COLUMNS, headed, b"1,private\n", "another header"),
        (COLUMNS, csv, b"id,v\n1,private\n", "has a header"),
        ("id text, v text", csv, b"v,id\n", "has a header"),
        (COLUMNS, headed, b"id;v\n1;private\n", "delimiter"),
        (COLUMNS, csv, b"1,5;private\n2;b\n", "delimiter"),
        (COLUMNS, "format 'text'", b"1,private\n", "delimiter"),
        (COLUMNS, headed, b"id,v,private\n", "line 1 has 3"),
        (COLUMNS, csv, late.as_bytes(), "line 1001 has 3"),
        (
            COLUMNS,
            "format 'csv', compression 'gzip'",
            &gzip("1\n"),
            "line 1 has 1",
        ),
        (COLUMNS, csv, b"1,\"private\n", "quoted field"),
        (COLUMNS, csv, b"1,private\xe9\n", "encoding"),
        (COLUMNS, csv, b"{\"id\":1,\"v\":\"private\"}\n", "JSON"),
        (COLUMNS, r"format 'csv', eol E'\n'", b"1,a\r\n", "line ends"),
        (COLUMNS, r"format 'csv', eol E'\r\n'", b"1,a\n", "line ends"),
        (COLUMNS, "format 'csv', eol '##'", b"1,a\nb", "line ends"),
        (COLUMNS, "format 'json'", b"1,private\n", "JSON Lines"),
        (
            COLUMNS,
            "format 'json'",
            b"{\"private\":1}\n",
            "other fields",
        ),
        (fixed, plain_fixed, b"1  private extra\n", "width"),
        (fixed, plain_fixed, b"1\n", "width"),
        (fixed, plain_fixed, b"id v      \n", "has a header"),
        (fixed, headed_fixed, b"v  id     \n", "another header"),
    ];
    for (columns, options, older, cause) in refused {
        let error = append(columns, options, older).expect_err(cause);
        error
            .is("22P04")
            .has(cause)
            .has(&t.url("x"))
            .lacks("private");
    }
    // The first megabyte of this ends inside a record, and inside a character.
    let long = format!("1,\"a{}\"\n", "é".repeat(600_000));
    let taken: [(_, _, &[u8]); 7] = [
        (COLUMNS, headed, b"\"ID\", V\r\n\r\n1,\"a,\nb\"\r\n"),
        ("id text, v text", csv, b"id,v\n"),
        (COLUMNS, csv, long.as_bytes()),
        (COLUMNS, "format 'text'", b"1\ta\\\tb\n\\.\n"),
        (COLUMNS, "format 'csv', encoding 'LATIN1'", b"1,\xe9\n"),
        (COLUMNS, "format 'json'", b"{\"other\": 1, \"ID\": 1}\n"),
        (fixed, headed_fixed, b"ID V      \n1  a      \n"),
    ];
    for (columns, options, older) in taken {
        append(columns, options, older).unwrap();
    }
}

#[test]
fn the_content_type_and_metadata_are_kept() {
    let t = Fixture::new();
    let curl = |arguments: &str, input: &[u8]| {
        let command = t.expand(&format!(
            "curl -fsS --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 -u $ACCESS_KEY:$SECRET_KEY \
             -H x-amz-content-sha256:UNSIGNED-PAYLOAD {arguments} $ENDPOINT/$BUCKET/x.csv"
        ));
        String::from_utf8(pipe(&command, input)).unwrap()
    };
    let kept = [
        "content-type: text/csv",
        "content-encoding: gzip",
        "cache-control: no-cache",
        "x-amz-meta-vendor: acme",
    ];
    let headers = kept.map(|header| format!("-H '{header}'")).join(" ");
    curl(&format!("-X PUT --data-binary @- {headers}"), &gzip("0,\n"));
    let options =
        "file_name 'x.csv', write_mode 'append', compression 'gzip', compression_level '0'";
    csv_table(&t, "", options);
    for rows in ["VALUES (1)", LARGE] {
        t.run(&format!("INSERT INTO w {rows}"));
        let head = curl("--head", b"").to_lowercase();
        assert!(kept.iter().all(|header| head.contains(header)), "{head}");
    }
    for exact in ["true", "false"] {
        t.table(
            "r",
            COLUMNS,
            "x.csv",
            &format!("format 'csv', exact '{exact}'"),
        );
        assert_eq!(
            t.value("SELECT count(*) FROM r; DROP FOREIGN TABLE r"),
            "22"
        );
    }
}
