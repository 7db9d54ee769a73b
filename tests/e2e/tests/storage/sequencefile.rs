//! `format 'sequencefile'`, against files that are built here from the layout.

use bucket_e2e::*;

const COLUMNS: &str = "id int, v text";
const SYNC: &[u8] = b"\xff\xff\xff\xff0123456789abcdef";
const LINES: [&[u8]; 4] = [b"1\ta\\tb", b"2\t\\N", b"3\traw\nbreak\r", b"4\t\xc3\xa9"];
const ROWS: [[&str; 2]; 4] = [
    ["1", "a\tb"],
    ["2", "NULL"],
    ["3", "raw\nbreak\r"],
    ["4", "é"],
];

/// Bytes after a vint of their length.
fn counted(bytes: &[u8]) -> Vec<u8> {
    let length = u8::try_from(bytes.len()).unwrap();
    [&[0x8f, length][usize::from(length < 128)..], bytes].concat()
}

fn int(value: usize) -> [u8; 4] {
    (value as u32).to_be_bytes()
}

#[derive(Clone, Copy)]
struct File {
    class: &'static str,
    /// Hadoop's class, and a command that compresses as it does.
    codec: Option<(&'static str, &'static str)>,
    has_blocks: bool,
}

const PLAIN: File = File {
    class: "Text",
    codec: None,
    has_blocks: false,
};
const GZIP_BLOCKS: File = File {
    codec: Some(("GzipCodec", "gzip")),
    has_blocks: true,
    ..PLAIN
};

impl File {
    fn header(self) -> Vec<u8> {
        let class = |name: &str| counted(format!("org.apache.hadoop.io.{name}").as_bytes());
        let mut out = [&b"SEQ\x06"[..], &class("LongWritable"), &class(self.class)].concat();
        out.extend([self.codec.is_some(), self.has_blocks].map(u8::from));
        out.extend(
            self.codec
                .map_or(Vec::new(), |(name, _)| class(&format!("compress.{name}"))),
        );
        [
            &out[..],
            &int(1),
            &counted(b"name"),
            &counted(b"value"),
            &SYNC[4..],
        ]
        .concat()
    }

    /// One block, or records after a sync marker.
    fn run(self, lines: &[&[u8]]) -> Vec<u8> {
        let compress = |bytes: &[u8]| {
            self.codec
                .map_or(bytes.to_vec(), |(_, tool)| pipe(tool, bytes))
        };
        let serialize = |line: &&[u8]| match self.class {
            "Text" => counted(line),
            _ => [&int(line.len()), *line].concat(),
        };
        let values: Vec<_> = lines.iter().map(serialize).collect();
        let mut out = SYNC.to_vec();
        if self.has_blocks {
            out.push(lines.len() as u8);
            let lengths = values.iter().map(|value| value.len() as u8).collect();
            for buffer in [
                vec![8; lines.len()],
                vec![0; 8 * lines.len()],
                lengths,
                values.concat(),
            ] {
                out.extend(counted(&compress(&buffer)));
            }
        } else {
            for value in values.iter().map(|value| compress(value)) {
                out.extend([&int(8 + value.len())[..], &int(8), &[0; 8], &value].concat());
            }
        }
        out
    }

    fn of(self, lines: &[&[u8]]) -> Vec<u8> {
        let runs = lines.chunks(3).flat_map(|run| self.run(run));
        self.header().into_iter().chain(runs).collect()
    }
}

#[test]
fn plain_record_and_block_compressed_files_are_read() {
    let t = Fixture::new();
    t.table("t", COLUMNS, "in", "format 'sequencefile'");
    let codecs = [
        ("GzipCodec", "gzip"),
        ("BZip2Codec", "bzip2"),
        ("ZStandardCodec", "zstd"),
    ];
    let compressed = codecs
        .into_iter()
        .flat_map(|codec| [(Some(codec), false), (Some(codec), true)]);
    for (codec, has_blocks) in compressed.chain([(None, false)]) {
        for class in ["Text", "BytesWritable"] {
            t.put(
                "in",
                File {
                    class,
                    codec,
                    has_blocks,
                }
                .of(&LINES),
            );
            assert_eq!(t.rows("TABLE t"), ROWS, "{class} {codec:?} {has_blocks}");
        }
    }
    t.put("in", gzip(PLAIN.of(&LINES)));
    t.put("in_empty", "");
    t.put("in_header_only", GZIP_BLOCKS.header());
    t.run("ALTER FOREIGN TABLE t OPTIONS (SET location 's3://$BUCKET/in*')");
    assert_eq!(t.rows("TABLE t"), ROWS);
}

#[test]
fn a_bad_value_is_a_bad_row_under_its_number() {
    let t = Fixture::new();
    t.put(
        "in",
        GZIP_BLOCKS.of(&[b"1\ta\nb", b"x\tb", b"3", b"4\t\xc3", b"\xa9\te", b"6\tf"]),
    );
    t.table(
        "t",
        COLUMNS,
        "in",
        "format 'sequencefile', reject_limit '4', log_into 'err'",
    );
    assert_eq!(t.lines("SELECT id FROM t"), ["1", "6"]);
    let rejects = t.lines("SELECT rownum, rawrecord FROM err ORDER BY 1");
    assert_eq!(rejects, ["2|x\tb", "3|3", "4|4\t\\xc3", "5|\\xa9\te"]);
}

#[test]
fn text_options_apply() {
    let t = Fixture::new();
    t.put("in", PLAIN.of(&[b"1\x01\xba\xc3", b"2\x01nil"]));
    t.table(
        "t",
        COLUMNS,
        "in",
        r"format 'sequencefile', delimiter '\u001', null 'nil', encoding 'GBK'",
    );
    assert_eq!(t.lines("TABLE t"), ["1|好", "2|NULL"]);
}

#[test]
fn a_file_that_is_cut_inside_a_record_or_block_fails() {
    let t = Fixture::new();
    t.table(
        "t",
        COLUMNS,
        "in",
        "format 'sequencefile', reject_limit 'unlimited'",
    );
    for file in [PLAIN, GZIP_BLOCKS] {
        let (whole, header) = (file.of(&LINES[..1]), file.header().len());
        for length in
            (1..whole.len()).filter(|length| ![header, header + SYNC.len()].contains(length))
        {
            t.put("in", &whole[..length]);
            t.error("TABLE t").is("22P04").has(&t.url("in"));
        }
    }
}

#[test]
fn damage_and_absurd_sizes_are_named() {
    let t = Fixture::new();
    t.table(
        "t",
        COLUMNS,
        "in",
        "format 'sequencefile', reject_limit 'unlimited'",
    );
    let after = |file: File, rest: &[&[u8]]| [file.header(), rest.concat()].concat();
    let miscounted = |count: u8| {
        let mut block = GZIP_BLOCKS.run(&LINES);
        block[SYNC.len()] = count;
        after(GZIP_BLOCKS, &[&block])
    };
    for (content, cause) in [
        (b"1\ttext\n".to_vec(), "not a SequenceFile"),
        (
            File {
                class: "IntWritable",
                ..PLAIN
            }
            .header(),
            "IntWritable",
        ),
        (
            File {
                codec: Some(("LzoCodec", "")),
                ..PLAIN
            }
            .header(),
            "LzoCodec",
        ),
        (after(PLAIN, &[&[0xff; 20]]), "sync marker"),
        (after(PLAIN, &[&int(1), &int(2)]), "longer than its record"),
        (
            after(PLAIN, &[&int(0x7fff_ffff), &int(0)]),
            "max_record_size",
        ),
        (
            after(PLAIN, &[&int(3), &int(0), b"\x011x"]),
            "lengths disagree",
        ),
        (
            after(GZIP_BLOCKS, &[SYNC, b"\x01\0\0\x8c\x7f\xff\xff\xff"]),
            "max_record_size",
        ),
        (miscounted(3), "lengths disagree"),
        (miscounted(5), "cut off"),
    ] {
        t.put("in", content);
        t.error("TABLE t").has(cause).has(&t.url("in"));
    }
}

#[test]
fn an_export_has_hadoops_layout() {
    let t = Fixture::new();
    t.table(
        "w",
        COLUMNS,
        "out/",
        "format 'sequencefile', write_only 'true'",
    );
    t.run(r"INSERT INTO w VALUES (1, E'a\nb')");
    let content = t.get(&t.keys("out/")[0]);
    let start =
        b"SEQ\x06\x22org.apache.hadoop.io.BytesWritable\x19org.apache.hadoop.io.Text\0\0\0\0\0\0";
    let sync = &content[start.len()..][..16];
    let record = [&int(11)[..], &int(4), &int(0), &counted(b"1\ta\\nb")].concat();
    assert_eq!(content, [start, sync, &SYNC[..4], sync, &record].concat());
}

#[test]
fn exports_read_back_with_every_codec_and_across_objects() {
    let t = Fixture::new();
    t.run(
        r"CREATE TABLE source AS
          SELECT id, nullif(repeat(E'\t\n\\é' || id, id % 50), '') v FROM generate_series(1, 5000) id",
    );
    for codec in ["none", "gzip", "deflate", "bzip2", "zstd", "lz4", "snappy"] {
        let options = format!("format 'sequencefile', compression '{codec}'");
        let writing = format!("{options}, write_only 'true', max_file_size '1MB'");
        t.table(
            &format!("w_{codec}"),
            COLUMNS,
            &format!("{codec}/"),
            &writing,
        );
        t.run(&format!("INSERT INTO w_{codec} TABLE source"));
        t.table(
            &format!("r_{codec}"),
            COLUMNS,
            &format!("{codec}/"),
            &options,
        );
        t.assert_same(&format!("TABLE r_{codec}"), "TABLE source");
        assert!(
            t.keys(codec)
                .iter()
                .all(|key| key.ends_with(".sequencefile"))
        );
    }
    assert!(t.keys("none/").len() > 1);
}

#[test]
fn random_damage_gives_rows_or_an_ordinary_error() {
    let t = Fixture::new();
    t.table(
        "t",
        COLUMNS,
        "in",
        "format 'sequencefile', reject_limit 'unlimited'",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let by_record = File {
        has_blocks: false,
        ..GZIP_BLOCKS
    };
    for whole in [PLAIN, by_record, GZIP_BLOCKS].map(|file| file.of(&LINES)) {
        for _ in 0..100 {
            let mut damaged = whole.clone();
            let extreme = [0, 0x7f, 0x8c, 0xff, random.u8(..)];
            damaged[random.usize(..whole.len())] = random.choice(extreme).unwrap();
            t.put("in", damaged);
            match t.try_rows("TABLE t") {
                Ok(rows) => assert!(rows.len() <= LINES.len()),
                Err(error) => _ = error.has(&t.url("in")).lacks("helper thread"),
            }
        }
    }
}
