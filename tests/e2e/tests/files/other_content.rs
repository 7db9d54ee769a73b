//! An object of another kind is never read as lines of text.

use bucket_e2e::*;

use crate::shape;

#[test]
fn a_text_format_refuses_other_kinds_of_file() {
    let t = Fixture::new();
    let written = |code: &str| {
        python(
            &format!(
                "import io, sys, zipfile, pyarrow as pa, pyarrow.orc, pyarrow.parquet\nout = io.BytesIO()\n{code}\nsys.stdout.buffer.write(out.getvalue())"
            ),
            "",
        )
    };
    let contents = [
        (
            written(
                "with zipfile.ZipFile(out, 'w') as zip: zip.writestr('[Content_Types].xml', '1')",
            ),
            "workbook",
        ),
        (
            written("pa.parquet.write_table(pa.table({'a': [1]}), out)"),
            "Parquet",
        ),
        (
            written("pa.orc.write_table(pa.table({'a': [1]}), out)"),
            "ORC",
        ),
        (
            written("pa.orc.write_table(pa.table({'a': [1]}), out, compression='zlib')"),
            "ORC",
        ),
        (gzip(gzip("1\n")), "gzip"),
    ];
    for (columns, options) in [
        ("a text", "format 'csv', header 'true'"),
        ("a text", "format 'text', compatible_illegal_chars 'true'"),
        ("a text OPTIONS (width '1')", "format 'fixed'"),
        ("a text", "format 'json'"),
    ] {
        for (content, kind) in &contents {
            shape(&t, columns, options)
                .failure(content)
                .is("22P04")
                .has(kind);
        }
    }
}

#[test]
fn text_that_merely_starts_like_one_is_read() {
    let t = Fixture::new();
    let table = shape(&t, "a text, b text", r"delimiter '\u0001'");
    for start in ["Obj", "ORC", "PAR1", "PK"] {
        assert_eq!(
            table.read(format!("{start}\x01x\n")),
            [format!("{start}|x")]
        );
    }
    let page = "<html><body>Not found</body></html>";
    shape(&t, "a text, b text", "format 'csv', header 'true'")
        .failure(page)
        .has("web page");
    assert_eq!(shape(&t, "line text", "format 'text'").read(page), [page]);
}

#[test]
fn the_default_format_does_not_read_an_object_named_for_another() {
    let t = Fixture::new();
    for name in ["a.csv", "b.JSONL.gz", "c.ndjson"] {
        t.put(
            name,
            if name.ends_with("gz") {
                gzip("x\n")
            } else {
                b"x\n".into()
            },
        );
        t.table("t", "line text", name, "reject_limit 'unlimited'");
        t.error("TABLE t")
            .is("22P04")
            .has(name)
            .has("format 'text'");
        t.run(&format!(
            "ALTER FOREIGN TABLE t OPTIONS (SET location 'obs://$BUCKET/{name}')"
        ));
        assert_eq!(t.value("TABLE t"), "x");
        t.notice("in format \"text\"").has("WARNING");
        t.run("DROP FOREIGN TABLE t");
    }
}
