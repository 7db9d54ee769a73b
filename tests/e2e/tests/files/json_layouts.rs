//! JSON Lines, values back to back and top-level arrays: whole, broken and large.

use bucket_e2e::*;

use crate::{Shape, encode, shape};

fn table(t: &Fixture) -> Shape<'_> {
    shape(t, "id int, v text", "format 'json'")
}

#[test]
fn every_layout_gives_the_same_rows() {
    let t = Fixture::new();
    let (a, b) = (r#"{"id":1,"v":"}]\"{,\\"}"#, r#"{"x":[{}],"id":2}"#);
    let pretty = |record: &str| record.replace("\"id\"", "\n  \"id\"");
    let layouts = [
        format!("{a}\n{b}\n"),
        format!("\u{feff}\r\n {a} \r\n\r\n\t{b}"),
        format!("{a}\r{b}\r"),
        format!("{a}{b}"),
        format!("{}\n{}", pretty(a), pretty(b)),
        format!("[{a},{b}]"),
        format!("\n[\r\n {} ,\r\n {}\r\n]\r\n\r\n", pretty(a), pretty(b)),
    ];
    for content in &layouts {
        for bytes in [
            content.clone().into_bytes(),
            gzip(content),
            encode(content.trim_start_matches('\u{feff}'), "UTF-16"),
        ] {
            assert_eq!(table(&t).read(bytes), ["1|}]\"{,\\", "2|NULL"], "{content}");
        }
    }
    for empty in ["", " \n", "[]", "[ \n]\n"] {
        assert_eq!(table(&t).read(empty), [""; 0]);
    }
}

#[test]
fn a_broken_line_is_one_bad_row() {
    let t = Fixture::new();
    let broken: [&[u8]; 13] = [
        b"{\"id\":2,",
        b"{\"id\":2,}",
        b"{\"id\":2}}",
        b"{\"id\":2},",
        b"{\"id\":2}{\"id\"",
        b"{\"v\":\"open",
        b"{'id':2}",
        b"{\"id\":02}",
        b"{\"x\":NaN}",
        b"oops",
        b"null",
        b"[1]",
        b"{\"v\":\"\xff\"}",
    ];
    let content = broken
        .map(|line| [b"{\"id\":1}\n", line, b"\n"].concat())
        .concat();
    let (good, bad) = table(&t).sift(
        "rownum, encode(coalesce(rawbytes, convert_to(rawrecord, 'UTF8')), 'hex')",
        content,
    );
    assert_eq!(good, ["1|NULL"; 13]);
    let logged = |(number, line): (usize, &[u8])| {
        format!(
            "{}|{}",
            2 * number + 2,
            line.iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
        )
    };
    assert_eq!(
        bad,
        broken
            .into_iter()
            .enumerate()
            .map(logged)
            .collect::<Vec<_>>()
    );
    table(&t)
        .error("{}\n{\"id\":2 \"v\":3}")
        .is("22P02")
        .has("line 2")
        .has("expected `,` or `}`");
}

#[test]
fn broken_json_in_another_layout_fails_the_statement() {
    let t = Fixture::new();
    for (content, line) in [
        ("{\n\"id\":1}\n{\n\"id\":2,}\n{\"id\":3}", "line 3"),
        ("{\n\"id\":1}\n{\"id\":2\n{\"id\":3}", "line 3"),
        ("{\n\"id\":1}\n{\"v\":\"open\n}", "line 3"),
        ("{\n\"id\":1},\n{\"id\":2}", "line 2"),
        ("[{\"id\":1},\n{\"id\":2},]", "line 2"),
        ("[{\"id\":1}\n{\"id\":2}]", "line 2"),
        ("[{\"id\":1},\n{\"id\"", "line 2"),
        ("[{\"id\":1},\n12x]", "line 2"),
        ("[{\"id\":1}]\n[{\"id\":2}]", "line 2"),
        ("[{\"id\":1},\n{\"id\":2}", "ends before"),
        ("[", "ends before"),
    ] {
        table(&t)
            .failure(content)
            .is("22P02")
            .has("invalid JSON")
            .has(line)
            .has("/data");
    }
    let (good, bad) = table(&t).sift(
        "rownum",
        b"[{\"id\":\"x\"},\n5,\n{\"v\":\"\xff\"},\n{\"id\":4}]",
    );
    assert_eq!(good, ["4|NULL"]);
    assert_eq!(bad, ["1", "2", "3"]);
}

#[test]
fn objects_far_larger_than_a_record_may_be_are_streamed_in_order() {
    const COUNT: usize = 40_000;
    let t = Fixture::new();
    t.run("SET bucket_fdw.max_record_size = '64kB'");
    let table = shape(
        &t,
        "id int, v text, line int OPTIONS (meta 'line')",
        "format 'json'",
    );
    let records: Vec<String> = (1..=COUNT)
        .map(|id| format!(r#"{{"id":{id},"v":"é\"]}}{id}"}}"#))
        .collect();
    for (content, line) in [
        (records.join("\r\n"), "id"),
        (records.concat(), "1"),
        (format!("[{}]", records.join(",")), "1"),
        (format!("[\r\n{}]", records.join(",\r\n")), "id + 1"),
        (records.concat().replace(",\"v", ",\n\"v"), "id"),
    ] {
        let name = table.table("", content);
        let right = t.value(&format!(
            r#"SELECT count(*), count(*) FILTER (WHERE id = n AND v = 'é"]}}' || id AND line = {line})
               FROM (SELECT *, row_number() OVER () AS n FROM {name}) numbered"#
        ));
        assert_eq!(right, format!("{COUNT}|{COUNT}"));
    }
}

#[test]
fn a_line_may_hold_more_records_than_a_batch() {
    let t = Fixture::new();
    let line = "{\"id\":1}".repeat(20_000);
    let (good, bad) = table(&t).sift("rownum", format!("{line}\n{line}oops\n{{\"id\":2}}"));
    assert_eq!((good.len(), good[20_000].as_str()), (20_001, "2|NULL"));
    assert_eq!(bad, ["2"]);
}

#[test]
fn nesting_is_limited() {
    let t = Fixture::new();
    let nested = |depth: usize| {
        format!(
            "{{\"j\":{}{}}}\n",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    let table = shape(&t, "j jsonb", "format 'json'");
    let (good, bad) = table.sift(
        "rownum, sqlstate",
        [1000, 1001, 200_000].map(nested).concat(),
    );
    assert_eq!(good.len(), 1);
    assert_eq!(bad, ["2|54000", "3|54000"]);
    table
        .error(format!("[{}]", nested(1001)))
        .has("more than 1000 levels");
    table.failure("[".repeat(200_000)).has("invalid JSON");
}

#[test]
fn a_mutated_line_is_a_row_only_if_postgresql_reads_it_alike() {
    const SOUND: &[u8] =
        r#"{"v":"a\"\u00e9\ud83d\ude00é","number":-1.5e3,"o":{"p":[true,null,{"v":"\\"}]}}"#
            .as_bytes();
    const BYTES: &[u8] = b"{}[]\",:\\ u0d-e.v\xc3\0";
    let t = Fixture::new();
    let (mut rng, mut content) = (fastrand::Rng::with_seed(7), b"{}\n".to_vec());
    for _ in 0..3000 {
        let mut line = SOUND.to_vec();
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..line.len());
            let inserted = rng.bool().then(|| BYTES[rng.usize(..BYTES.len())]);
            line.splice(at..at + rng.usize(..2), inserted);
        }
        content.extend(line.into_iter().chain(*b"\n"));
    }
    let columns = "v text, p text OPTIONS (path 'o.p[2].v'), whole jsonb OPTIONS (path '$')";
    let name = shape(&t, columns, "format 'json'")
        .table(", reject_limit 'unlimited', log_into 'err'", content);
    t.run(&format!(
        "CREATE TABLE good AS TABLE {name};
         CREATE FUNCTION is_jsonb(line text) RETURNS bool LANGUAGE plpgsql
         AS 'BEGIN PERFORM line::jsonb; RETURN true; EXCEPTION WHEN data_exception THEN RETURN false; END'"
    ));
    t.assert_same(
        // A key that has gained a space still binds.
"SELECT v, p FROM good WHERE whole::text !~ '\" [vop]\":|\"[vop] \":'",
"SELECT whole ->> 'v', whole #>> '{o,p,2,v}' FROM good WHERE whole::text !~ '\" [vop]\":|\"[vop] \":'",
    );
    assert_eq!(
        t.lines("SELECT rawrecord FROM err WHERE rawbytes IS NULL AND is_jsonb(rawrecord)"),
        [""; 0]
    );
    assert_eq!(
        t.value("SELECT count(*) > 500, count(*) + (SELECT count(*) FROM err) FROM good"),
        "t|3001"
    );
    table(&t).error("{\"id\": NaN}").has("no NaN");
}

#[test]
fn records_that_are_arrays_come_in_every_layout() {
    let t = Fixture::new();
    let table = shape(
        &t,
        "a int OPTIONS (path '[0]'), b text OPTIONS (path '[1]')",
        "format 'json'",
    );
    for content in ["[1,2]\n[3,4]\n", "\n [ 1,\n2 ] [3,4]", " [\n[1,2],\n[3,4]]"] {
        assert_eq!(table.read(content), ["1|2", "3|4"], "{content}");
    }
    assert_eq!(table.read("[ ]"), [""; 0]);
    let (good, bad) = table.sift("rownum", "[1,2]\n[3,\n[5,6]\n");
    assert_eq!(good, ["1|2", "5|6"]);
    assert_eq!(bad, ["2"]);
}
