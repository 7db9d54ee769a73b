//! ZIP and tar, as the `zip` and `tar` programs and Python write them.

use bucket_e2e::*;

/// Its `zipped` and `tarred` take pairs of a name, or an entry, and its content.
const WRITERS: &str = "
import bz2, gzip, io, lzma, struct, tarfile, warnings, zipfile, zlib
warnings.simplefilter('ignore')
def zipped(*members, method=8):
    out = io.BytesIO()
    with zipfile.ZipFile(out, 'w', method) as archive:
        for name, content in members: archive.writestr(name, content)
    return out.getvalue()
def tarred(*members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode='w') as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name) if isinstance(name, str) else name
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()
def in_directory(archive, offset, layout, value):
    changed = bytearray(archive)
    struct.pack_into(layout, changed, archive.rindex(b'PK\\1\\2') + offset, value)
    return bytes(changed)
";

const KEYED: &str = "id int, key text OPTIONS (meta 'key')";

fn write(t: &Fixture, program: &str) {
    for (key, content) in python_files(&format!("{WRITERS}{program}")) {
        t.put(&key, content);
    }
}

/// What a command prints, in a folder that `setup` has filled.
fn packed(setup: &str, command: &str) -> Vec<u8> {
    let script = format!("set -e; d=$(mktemp -d); trap 'rm -r $d' EXIT; cd $d; {setup}; {command}");
    pipe(&script, "")
}

fn define(t: &Fixture, columns: &str, prefix: &str, options: &str) {
    t.run("DROP FOREIGN TABLE IF EXISTS t");
    t.table("t", columns, prefix, options);
    t.notices();
}

#[track_caller]
fn read(t: &Fixture, prefix: &str, options: &str) -> Vec<String> {
    define(t, KEYED, prefix, &format!("format 'csv'{options}"));
    t.lines("TABLE t ORDER BY 1")
}

#[track_caller]
fn failure(t: &Fixture, prefix: &str, options: &str) -> Message {
    let options = format!("format 'csv', reject_limit 'unlimited'{options}");
    define(t, KEYED, prefix, &options);
    t.error("TABLE t")
}

#[test]
fn each_member_is_read_as_an_object() {
    let (t, long) = (Fixture::new(), "long".repeat(40));
    let setup = format!(
        r"mkdir -p in/sub in/empty in/__MACOSX in/.git; cd in
          printf 'id,v\n1,a' >a.csv; printf 'v,id\r\nb,2\r\n' | gzip >sub/b.csv.gz
          printf '\377\376i\0d\0,\0v\0\n\0003\0,\0c\0' >'é c.csv'; printf 'id,v\n4,d\n' >{long}.csv
          : >none.csv; echo junk | tee __MACOSX/a.csv ._a.csv .DS_Store >.git/x"
    );
    let columns = "id int, v text, key text OPTIONS (meta 'key'), line int OPTIONS (meta 'line')";
    for (number, command) in [
        "zip -qr ../a.zip .; cat ../a.zip",
        "zip -qr -fz ../a.zip .; cat ../a.zip",
        "zip -qr - . | cat",
        "zip -qr -0 - . | cat",
        "zip -qr -Z bzip2 - . | gzip",
        "tar c --format=gnu .",
        "tar cz --format=pax .",
        "tar c . | zstd",
        "tar cj .",
        "tar cJ .",
    ]
    .iter()
    .enumerate()
    {
        let key = format!("{number}.dat");
        t.put(&key, packed(&setup, command));
        define(&t, columns, &key, "format 'csv', header 'by_name'");
        let expected = [
            format!("1|a|{key}/a.csv|2"),
            format!("2|b|{key}/sub/b.csv.gz|2"),
            format!("3|c|{key}/é c.csv|2"),
            format!("4|d|{key}/{long}.csv|2"),
        ];
        assert_eq!(t.lines("TABLE t ORDER BY 1"), expected, "{command}");
        assert!(t.notices().is_empty(), "{command}");
    }
}

#[test]
fn large_members_are_read_in_any_order_and_passed_over() {
    let t = Fixture::embedded();
    let setup = "seq -f %1000.0f 4500 >a.csv; seq -f %1000.0f 5000 >b.csv; seq 7 >c.csv";
    let sums = "SELECT right(key, 5), count(*), sum(id) FROM t GROUP BY key ORDER BY 1";
    let expected = ["a.csv|4500|10127250", "b.csv|5000|12502500", "c.csv|7|28"];
    for (key, command) in [
        ("a.zip", "zip -q -0 - c.csv b.csv a.csv"),
        ("b.zip", "zip -q -0 - a.csv b.csv c.csv"),
        ("c.tar", "tar c b.csv a.csv c.csv"),
        ("d.tgz", "tar c b.csv a.csv c.csv | gzip -1"),
    ] {
        t.put(key, packed(setup, command));
        define(&t, KEYED, key, "format 'csv'");
        assert_eq!(t.lines(sums), expected, "{key}");
        assert_eq!(read(&t, key, ", member_filter 'c.*'").len(), 7, "{key}");
    }
    t.run("CREATE TABLE last (id int PRIMARY KEY, key text)");
    define(&t, KEYED, "c.tar", "format 'csv'");
    t.run("SELECT bucket_fdw.load('t', 'last', mode => 'merge')");
    let winners = t.lines("SELECT right(key, 5), count(*) FROM last GROUP BY 1 ORDER BY 1");
    assert_eq!(winners, ["b.csv|4993", "c.csv|7"]);
}

#[test]
fn names_and_methods_of_other_writers_are_understood() {
    let t = Fixture::new();
    write(
        &t,
        r"
def named(raw, extra=b''):
    entry = zipfile.ZipInfo('#' * len(raw))
    entry.extra, entry.create_system = extra, 0
    return zipped((entry, '1')).replace(b'#' * len(raw), raw)
def with_method(method, data):
    archive = in_directory(zipped(('a', data), method=0), 10, '<H', method)
    return in_directory(in_directory(archive, 16, '<I', zlib.crc32(b'1\n')), 24, '<I', 2)
put('cp437', named(b'gr\x81n\xe1\xfe'))
field = b'\1' + struct.pack('<I', zlib.crc32(b'????.csv')) + '订单.csv'.encode()
put('unicode', named(b'????.csv', struct.pack('<HH', 0x7075, len(field)) + field))
put('windows', named(b'in\\a.csv'))
put('outside', tarred(('/../x\'); --%41', b'1')))
put('deflate64', with_method(9, zlib.compress(b'1\n')[2:-4]))
put('xz', with_method(95, lzma.compress(b'1\n')))
put('zstd', with_method(93, bytes.fromhex('28b52ffd2002110000310a')))
put('nested', zipped(('in.tgz', gzip.compress(tarred(('b.zip', zipped(('c', '1'))))))))
put('joined', tarred(('.a', b'0')) + tarred(('b', b'1')))
",
    );
    for (key, name) in [
        ("cp437", "grünß■"),
        ("unicode", "订单.csv"),
        ("windows", "in/a.csv"),
        ("outside", "../x'); --%41"),
        ("deflate64", "a"),
        ("xz", "a"),
        ("zstd", "a"),
        ("nested", "in.tgz/b.zip/c"),
        ("joined", "b"),
    ] {
        assert_eq!(read(&t, key, ""), [format!("1|{key}/{name}")]);
    }
}

#[test]
fn no_member_becomes_rows_or_is_dropped_in_silence() {
    let t = Fixture::new();
    write(
        &t,
        r"
put('a.zip', zipped(('a.csv', '1'), ('_b.csv', '2'), ('old/c.csv', '3'), ('README.txt', '4'),
    ('more.zip', zipped(('d.csv', '5'), ('scan', '%PDF-1.4')))))
put('empty.zip', zipped())
put('table.tar', tarred(('t/a.csv', b'1'), ('t/_delta_log/0.json', b'{}')))
link = tarfile.TarInfo('b.csv'); link.type, link.linkname = tarfile.SYMTYPE, '/etc/hostname'
put('soft.tar', tarred(('a.csv', b'1'), (link, b'')))
link.type, link.linkname = tarfile.LNKTYPE, 'a.csv'
put('hard.tar', tarred(('a.csv', b'1'), (link, b'')))
",
    );
    let ids = |options: &str| {
        let rows = read(&t, "a.zip", options);
        String::from_iter(rows.iter().map(|row| &row[..1]))
    };
    failure(&t, "a.zip", "")
        .is("22P04")
        .has("a.zip/README.txt")
        .has("member_filter");
    failure(&t, "a.zip", ", member_filter '^README*'")
        .has("a.zip/more.zip/scan")
        .has("PDF");
    assert_eq!(ids(", member_filter '*.csv'"), "135");
    t.notice("hidden members").has("a.zip/_b.csv");
    assert_eq!(
        ids(", member_filter '*.csv', include_hidden 'true'"),
        "1235"
    );
    assert_eq!(ids(", member_filter '*.csv,^old,^*.zip'"), "1");
    assert_eq!(ids(", member_filter 'old/*,README.txt'"), "34");
    failure(&t, "a.zip", ", member_filter '*.tsv'")
        .has("no member to read")
        .has("allow_empty");
    assert_eq!(ids(", member_filter '*.tsv', allow_empty 'true'"), "");
    failure(&t, "empty.zip", "").has("no member to read");
    failure(&t, "a.zip", ", compression 'none'").has("is a ZIP archive");

    failure(&t, "table.tar", "").has("Delta Lake");
    assert_eq!(read(&t, "table.tar", ", ignore_table_log 'true'").len(), 1);

    assert_eq!(read(&t, "soft.tar", ""), ["1|soft.tar/a.csv"]);
    t.notice("symbolic link").has("soft.tar/b.csv");
    failure(&t, "hard.tar", "").is("0A000").has("hard link");
    define(&t, KEYED, "soft.tar", "");
    t.error("TABLE t").has("soft.tar/a.csv").has("no format");
}

#[test]
fn a_damaged_encrypted_or_excessive_archive_fails() {
    let t = Fixture::new();
    let split = "seq 99999 >a; zip -q -s 64k b.zip a";
    t.put("split.zip", packed(split, "cat b.zip"));
    t.put("encrypted", packed("seq 9 >a", "zip -q -P word - a"));
    write(
        &t,
        r"
rows = b'1\n' * 2000
two, tar = zipped(('a', rows), ('b', rows)), tarred(('a', rows), ('b', rows))
put('flipped', zipped(('a', '123456\n'), method=0).replace(b'123456', b'123457'))
put('short.zip', two[:-30])
put('doubled.zip', two + two)
put('overlap', in_directory(two, 42, '<I', 0))
put('understated', in_directory(two, 24, '<I', 10))
put('lzma', zipped(('a', rows), method=zipfile.ZIP_LZMA))
put('twice.zip', zipped(('a', rows), ('a', rows)))
put('twice.tar', tarred(('a', rows), ('./a', rows)))
put('within', tar[:3000])
put('between', tar[:4608])
put('header', tar[:4608] + b'x' + tar[4609:])
put('trailer', gzip.compress(tar)[:-4])
put('bomb.zip', in_directory(two, 24, '<I', 3 << 30))
entry = tarfile.TarInfo('a'); entry.size = 1 << 40
put('bomb.tgz', gzip.compress(entry.tobuf() + rows))
put('deep', zipped(('a', zipped(('b', zipped(('c', two)))))))
many = struct.pack('<4sQHHIIQQQQ', b'PK\6\6', 44, 45, 45, 0, 0, 1 << 40, 1 << 40, 0, 0)
put('many', many + struct.pack('<4sIQI', b'PK\6\7', 0, 0, 1) + zipped())
put('book', zipped(('[Content_Types].xml', '1'), ('xl/workbook.xml', '1')))
",
    );
    for (key, sqlstate, text) in [
        ("encrypted", "0A000", "is encrypted"),
        ("split.zip", "0A000", "split into several"),
        ("flipped", "22P04", "checksum is wrong"),
        ("short.zip", "22P04", "cut off"),
        ("doubled.zip", "22P04", "damaged"),
        ("overlap", "22P04", "overlap"),
        ("understated", "22P04", "another size"),
        ("lzma", "0A000", "LZMA"),
        ("twice.zip", "22P04", "two members"),
        ("twice.tar", "22P04", "two members"),
        ("within", "22P04", "cut off"),
        ("between", "22P04", "cut off"),
        ("header", "22P04", "header is invalid"),
        ("trailer", "22P04", "cut off"),
        ("bomb.zip", "54000", "500 times"),
        ("bomb.tgz", "54000", "500 times"),
        ("deep", "54000", "nested"),
        ("many", "54000", "1000000 members"),
        ("book", "22P04", "workbook"),
    ] {
        failure(&t, key, "").is(sqlstate).has(text).has(key);
    }
}

#[test]
fn conditions_and_groups_see_each_members_key_and_folders() {
    let t = Fixture::new();
    write(
        &t,
        r"
put('in/y=1/a.zip', zipped(('d=1/a.csv', '1\n2\n'), ('d=2/b.csv', '3\n')))
put('in/y=2/b.tar', tarred(('d=2/b.csv', b'4\n')))
put('in/y=3/d=3/c.csv', b'5\n')
put('in/y=3/d=3/e.dat', zipped(('a', '6\n')))
put('in/y=3/feed', zipped(('d=2/b.csv', '7\n'), ('Desktop.ini', 'x'), ('d=2/Thumbs.db', 'x'), ('~$b.xlsx', 'x')))
",
    );
    let columns =
        format!("{KEYED}, y int OPTIONS (partition 'true'), d int OPTIONS (partition 'true')");
    define(&t, &columns, "in/", "format 'csv'");
    t.run("CREATE TABLE plain AS TABLE t");
    assert!(t.notices().is_empty());
    for query in [
        "SELECT id FROM @ WHERE key = 'in/y=1/a.zip/d=2/b.csv'",
        "SELECT id FROM @ WHERE key LIKE 'in/y=1/a.zip/%'",
        "SELECT id FROM @ WHERE key LIKE '%b.csv'",
        "SELECT id FROM @ WHERE key = 'in/y=3/d=3/e.dat/a'",
        "SELECT id FROM @ WHERE key = 'in/y=3/feed/d=2/b.csv'",
        "SELECT id FROM @ WHERE d = 2",
        "SELECT key, d, sum(id) FROM @ GROUP BY 1, 2",
        "SELECT key, (SELECT sum(id) FROM @ i WHERE i.key = o.key) FROM plain o",
    ] {
        assert!(!t.rows(&query.replace('@', "plain")).is_empty(), "{query}");
        t.assert_same(&query.replace('@', "t"), &query.replace('@', "plain"));
    }
    t.put("in/y=5/d=5/misnamed.csv", t.get("in/y=3/d=3/e.dat"));
    assert_eq!(t.value("SELECT count(*) FROM t"), "8");
    t.error("SELECT key FROM t")
        .is("22P04")
        .has("member_filter");
    t.put("in/y=4/broken.zip", "PK\x03\x04");
    for condition in ["y = 2", "key = 'in/y=2/b.tar/d=2/b.csv'"] {
        assert_eq!(t.value(&format!("SELECT id FROM t WHERE {condition}")), "4");
    }
}

#[test]
fn one_members_dates_do_not_settle_anothers() {
    let t = Fixture::new();
    write(
        &t,
        "put('a.zip', zipped(('a', '12/31/2024'), ('b', '01/02/2024')))",
    );
    define(&t, "day date", "a.zip", "format 'csv'");
    t.error("TABLE t").is("22007").has("a.zip/b");
}

#[test]
fn other_formats_are_members_and_are_described() {
    let t = Fixture::new();
    write(
        &t,
        r#"
import fastavro, openpyxl, os, pyarrow as pa, pyarrow.orc, pyarrow.parquet
def typed(write, rows):
    out = io.BytesIO()
    write(pa.table({'id': range(1, rows + 1), 'pad': [os.urandom(1000) for _ in range(rows)]}), out)
    return out.getvalue()
for name, write in ('parquet', pa.parquet.write_table), ('orc', pa.orc.write_table):
    put(name + '/a.zip', zipped(('a.' + name, typed(write, 5000)), ('README', 'Hello'), method=0))
    put(name + '/b.tgz', gzip.compress(tarred(('b.' + name, typed(write, 2)))))
put('json/a.zip', zipped(('a.json', '{"id": 12502500}'), ('b.json.gz', gzip.compress(b'{"id": 3}'))))
put('csv/a.tar', tarred(('d=1/a.csv', b'id;v\n12502500;a'), ('d=2/b.csv', b'v;id\nb;3'), ('x.pdf', b'%PDF-')))
put('csv/README.md', b'Hello')
def book(value):
    out, workbook = io.BytesIO(), openpyxl.Workbook()
    for row in ['id'], [value]: workbook.active.append(row)
    workbook.save(out)
    return out.getvalue()
put('xlsx/a.zip', zipped(('a.xlsx', book(12502500)), ('b.xlsx', book(2)), ('c.xlsx', '')))
put('xlsx/b.tgz', gzip.compress(tarred(('a.xlsx', book(1)))))
out, schema = io.BytesIO(), {'type': 'record', 'name': 'r', 'fields': [{'name': 'id', 'type': 'int'}]}
fastavro.writer(out, schema, [{'id': 12502500}, {'id': 3}])
put('avro/a.zip', zipped(('a.avro', out.getvalue())))
"#,
    );
    for format in ["parquet", "orc", "xlsx", "avro", "json", "csv"] {
        let location = format!("'lake', 's3://$BUCKET/{format}/'");
        let statement = t.value(&format!("SELECT bucket_fdw.describe({location}, 'd')"));
        assert!(statement.contains(&format!("'{format}'")), "{statement}");
        t.run(&format!("DROP FOREIGN TABLE IF EXISTS d; {statement}"));
        assert_eq!(t.value("SELECT sum(id) FROM d"), "12502503", "{format}");
        let preview = format!("SELECT * FROM bucket_fdw.preview({location}, n => 2)");
        assert_eq!(t.rows(&preview).len(), 2, "{format}");
    }
    assert_eq!(t.lines("SELECT d FROM d"), ["1", "2"]);

    let columns = "key text OPTIONS (meta 'key'), body bytea";
    define(&t, columns, "json/", "format 'binary'");
    assert_eq!(t.lines("SELECT key FROM t"), ["json/a.zip"]);
    define(
        &t,
        columns,
        "csv/a",
        "format 'binary', member_filter '*.pdf'",
    );
    assert_eq!(t.lines("SELECT key FROM t"), ["csv/a.tar/x.pdf"]);
    assert_eq!(t.value("SELECT encode(body, 'escape') FROM t"), "%PDF-");
}

fn feed(t: &Fixture, options: &str) {
    let columns = "id int, v text, key text OPTIONS (meta 'key')";
    let options = format!("format 'csv', header 'by_name'{options}");
    t.table("source", columns, "in/", &options);
    t.run("CREATE TABLE target (id int PRIMARY KEY, v text CHECK (v <> 'no'), key text)");
}

#[track_caller]
fn load(t: &Fixture, arguments: &str) -> Vec<String> {
    t.lines(&format!(
        "SELECT key, status, rows_loaded, rows_deleted FROM bucket_fdw.load('source', 'target'{arguments})"
    ))
}

#[test]
fn an_archive_loads_whole_or_not_at_all_and_is_replaced_so() {
    let t = Fixture::new();
    write(
        &t,
        r"
put('in/a.zip', zipped(('a', 'id,v\n1,a'), ('b', 'id,v\nx,b')))
put('in/b.dat', tarred(('a', b'id,v\n3,a'), ('b', b'id,v\n4,b')))
put('in/b.dat2', b'id,v\n5,a')
",
    );
    feed(&t, "");
    t.error("SELECT bucket_fdw.load('source', 'target')")
        .has("in/a.zip/b\", line 2");
    assert_eq!(
        load(&t, ", on_bad_object => 'skip', max_objects => 1"),
        [
            "in/a.zip|failed|0|0",
            "in/b.dat|loaded|2|0",
            "in/b.dat2|pending|0|0"
        ]
    );
    let error = "SELECT error FROM bucket_fdw.load('source', 'target', on_bad_object => 'skip')";
    assert!(t.lines(error)[0].contains("member \"b\", line 2"));

    write(
        &t,
        r"
put('in/a.zip', zipped(('a', 'id,v\n1,a'), ('b', 'id,v\n2,b')))
put('in/b.dat', tarred(('c', b'id,v\n3,c')))
",
    );
    let replace = ", true, mode => 'replace'";
    assert_eq!(
        load(&t, replace),
        [
            "in/a.zip|loaded|2|0",
            "in/b.dat|changed|1|2",
            "in/b.dat2|skipped|0|0"
        ]
    );
    t.run("SELECT bucket_fdw.forget('target', 'in/a.zip')");
    assert_eq!(load(&t, replace)[0], "in/a.zip|loaded|2|2");
    t.assert_same("TABLE target", "TABLE source");
}

#[test]
fn a_replay_knows_each_members_header_and_place() {
    let t = Fixture::new();
    write(
        &t,
        r"
put('in/a.tgz', gzip.compress(tarred(('b', b'v,id\nlater,1\nno,2\nlast,x3'), ('a', b'id,v\n3,old\n4,d\n1,old\nx1,old\nx5,e'))))
",
    );
    feed(&t, ", reject_limit '9', log_into 'errors'");
    load(&t, ", mode => 'merge', on_violation => 'reject'");
    let errors = "SELECT right(filename, 7), rownum FROM errors ORDER BY 1, 2";
    assert_eq!(
        t.lines(errors),
        ["a.tgz/a|5", "a.tgz/a|6", "a.tgz/b|3", "a.tgz/b|4"]
    );
    t.run("UPDATE errors SET rawrecord = replace(replace(rawrecord, 'x', ''), 'no', 'yes')");
    t.run("SELECT bucket_fdw.replay('source', 'target', mode => 'merge')");
    assert_eq!(
        t.lines("SELECT id, v, right(key, 2) FROM target ORDER BY 1"),
        ["1|later|/b", "2|yes|/b", "3|last|/b", "4|d|/a", "5|e|/a"]
    );
    assert_eq!(t.lines(errors), ["a.tgz/a|5"]);
}
