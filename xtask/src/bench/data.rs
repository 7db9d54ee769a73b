//! The data sets: their columns, and how each is generated into the cache.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bucket_rig::Store;
use bucket_rig::folders::cached;
use bucket_rig::process::{output, run};
use tpchgen::csv::LineItemCsv;
use tpchgen::generators::LineItemGenerator;

use super::stage::{BUCKET, Stage};

pub const LINEITEM: &str = "l_orderkey bigint, l_partkey bigint, l_suppkey bigint, \
    l_linenumber int, l_quantity numeric(15,2), l_extendedprice numeric(15,2), \
    l_discount numeric(15,2), l_tax numeric(15,2), l_returnflag char(1), l_linestatus char(1), \
    l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text, \
    l_shipmode text, l_comment text";

/// [`Data::Pieces`] repeats the same objects in this many folders.
pub const FOLDERS: usize = 20;
const PIECES_IN_A_FOLDER: f64 = 500.0;
const PIECE_BYTES: usize = 10_000;
const WIDE_TEXT_COLUMNS: usize = 400;

/// A share of the scale that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Full,
    Fifth,
    Tenth,
}

impl Size {
    pub fn of(self, scale: f64) -> f64 {
        match self {
            Self::Full => scale,
            Self::Fifth => scale / 5.0,
            Self::Tenth => scale / 10.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Data {
    /// `lineitem`, as are all down to `Pieces`.
    Csv(Size),
    /// With one more row, a bad one, after every hundred.
    Dirty,
    /// The same of a fifth of the rows, where that row breaks a key, a foreign key or a check.
    Violating,
    Gzip,
    Zip(Size),
    /// Compressed with gzip.
    Tar(Size),
    /// As we export it.
    Avro,
    /// A sixth of the rows, which at scale 1 is a million.
    Workbook,
    /// JSON: one array within an object, of a tenth of the rows at full size.
    Records(Size),
    Parquet(Size),
    /// The full Parquet object, ten times.
    TenParquets,
    /// A tenth of the rows, as a record is three times as long.
    Json,
    /// 10,000 objects of 10 kB at full size.
    Pieces(Size),
    Wide,
    Quoted,
    Measurements,
    /// A `jsonb` document and two arrays in each row.
    Documents,
    Gbk,
    /// Parquet: one row group of 400 text columns, whose pages grow to about a gigabyte.
    WideText,
}

/// A table that PostgreSQL generates, of about 100 MB at scale 1.
struct Synthetic {
    rows: f64,
    /// Each column's type, and its value in terms of the row number `n`.
    columns: Vec<(&'static str, String)>,
}

impl Data {
    /// Also the name of its foreign table, its folder in the bucket and its cache entry.
    pub fn name(self) -> String {
        let name = format!("{self:?}").to_lowercase();
        name.replace('(', "_").replace(')', "")
    }

    /// The name of its one object, which tells the peers the format.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Gzip => "data.csv.gz",
            Self::Parquet(_) | Self::WideText => "data.parquet",
            Self::Json | Self::Records(_) => "data.json",
            Self::Zip(_) => "data.zip",
            Self::Tar(_) => "data.tar.gz",
            Self::Avro => "data.avro",
            Self::Workbook => "data.xlsx",
            _ => "data.csv",
        }
    }

    /// All its objects below its folder, as a pattern of curl's.
    pub fn keys(self, scale: f64) -> String {
        match self {
            Self::Pieces(size) => {
                let last = pieces_in_a_folder(size, scale) - 1;
                format!("[00-{}]/[0-{last}].csv", FOLDERS - 1)
            }
            Self::TenParquets => "[0-9].parquet".to_owned(),
            _ => self.file_name().to_owned(),
        }
    }

    pub fn format(self) -> &'static str {
        match self {
            Self::Parquet(_) | Self::TenParquets | Self::WideText => "parquet",
            Self::Json | Self::Records(_) => "json",
            Self::Avro => "avro",
            Self::Workbook => "xlsx",
            _ => "csv",
        }
    }

    pub fn encoding(self) -> &'static str {
        if self == Self::Gbk { "GBK" } else { "UTF8" }
    }

    pub fn columns(self) -> String {
        if self == Self::WideText {
            return Vec::from_iter((0..WIDE_TEXT_COLUMNS).map(|at| format!("c{at} text")))
                .join(", ");
        }
        let Some(Synthetic { columns, .. }) = self.synthetic() else {
            return LINEITEM.to_owned();
        };
        let numbered = columns.iter().enumerate();
        let declared: Vec<_> = numbered
            .map(|(at, (kind, _))| format!("c{at} {kind}"))
            .collect();
        declared.join(", ")
    }

    fn synthetic(self) -> Option<Synthetic> {
        let id = ("bigint", "n".to_owned());
        let noise = |seed: usize| format!("(hashint8(n * 128 + {seed}) & 2147483647)");
        let (rows, columns) = match self {
            Self::Wide => {
                let column = |at| match at % 4 {
                    0 => ("int", format!("{} % 100000", noise(at))),
                    1 => ("numeric(12,2)", format!("{} % 1000000 * 0.01", noise(at))),
                    2 => ("date", format!("date '2020-01-01' + {} % 2000", noise(at))),
                    _ => ("text", format!("to_hex({})", noise(at))),
                };
                (125_000.0, (0..100).map(column).collect())
            }
            Self::Quoted => {
                let line = r#"md5(n::text) || E' wrote, in "haste", of this and that\n'"#;
                (
                    100_000.0,
                    vec![id, ("text", format!("repeat({line}, 1 + (n % 27)::int)"))],
                )
            }
            Self::Measurements => {
                let moment = |seed| format!("to_timestamp(1.7e9 + {} / 1e3)", noise(seed));
                let columns = vec![
                    ("timestamptz", moment(0)),
                    ("timestamp", format!("{}::timestamp", moment(1))),
                    ("float8", "sin(n) * 1000".to_owned()),
                    ("float8", "exp(cos(n) * 30)".to_owned()),
                    ("float4", "cos(n)::float4".to_owned()),
                ];
                (1_000_000.0, columns)
            }
            Self::Documents => {
                let words = format!("ARRAY[to_hex({}), 'new', 'gift wrap']", noise(2));
                let document = format!(
                    "json_build_object('id', n, 'kind', 'order', 'paid', n % 2 = 0, 'tags', {words}, 'customer',
                       json_build_object('name', md5(n::text), 'address', json_build_object('city', 'Köln', 'zip', {} % 99999)),
                       'items', (SELECT json_agg(json_build_object('sku', {} + i, 'price', i * 9.95)) FROM generate_series(0, n % 4) i))",
                    noise(0),
                    noise(1)
                );
                let numbers = format!(
                    "ARRAY(SELECT {} % 100000 + i FROM generate_series(1, 10) i)",
                    noise(3)
                );
                (
                    200_000.0,
                    vec![
                        id,
                        ("jsonb", document),
                        ("int[]", numbers),
                        ("text[]", words),
                    ],
                )
            }
            Self::Gbk => {
                let text = "'北京市朝阳区建国路上海浦东新区世纪大道广州天河深圳南山科技园杭州西湖成都高新'";
                let part = |seed| {
                    (
                        "text",
                        format!("substr({text}, 1 + {} % 16, 22)", noise(seed)),
                    )
                };
                (1_000_000.0, vec![id, part(0), part(1)])
            }
            _ => return None,
        };
        Some(Synthetic { rows, columns })
    }

    /// Its objects, by their keys below its folder.
    pub fn objects(self, stage: &Stage) -> Result<Vec<(String, Vec<u8>)>> {
        let content = std::fs::read(self.file(stage)?)?;
        let size = match self {
            Self::Pieces(size) => size,
            Self::TenParquets => {
                let copy = |number| (format!("{number}.parquet"), content.clone());
                return Ok((0..10).map(copy).collect());
            }
            _ => return Ok(vec![(self.file_name().to_owned(), content)]),
        };
        let mut lines = content.split_inclusive(|byte| *byte == b'\n');
        let mut objects = Vec::new();
        for number in 0..pieces_in_a_folder(size, stage.scale) {
            let mut piece = Vec::new();
            while piece.len() < PIECE_BYTES
                && let Some(line) = lines.next()
            {
                piece.extend_from_slice(line);
            }
            let in_folder = |folder| (format!("{folder:02}/{number}.csv"), piece.clone());
            objects.extend((0..FOLDERS).map(in_folder));
        }
        Ok(objects)
    }

    pub fn file(self, stage: &Stage) -> Result<PathBuf> {
        match self {
            Self::Pieces(_) => return Self::Csv(Size::Tenth).file(stage),
            Self::TenParquets => return Self::Parquet(Size::Full).file(stage),
            _ => {}
        }
        let entry = cached(
            &format!("bench-{}-{}", stage.scale, self.name()),
            |folder| {
                eprintln!("generating {self:?} in {}", folder.display());
                std::fs::create_dir(folder)?;
                self.generate(stage, &folder.join(self.file_name()))
            },
        )?;
        Ok(entry.join(self.file_name()))
    }

    fn generate(self, stage: &Stage, file: &Path) -> Result<()> {
        let convert = |size| {
            let csv = Self::Csv(size).file(stage)?;
            let rows = duckdb_reader(Self::Csv(size), &csv.display().to_string());
            let copy = format!("COPY (FROM {rows}) TO '{}'", file.display());
            output(&mut stage.duckdb(&copy)?).map(drop)
        };
        if let Some(Synthetic { rows, columns }) = self.synthetic() {
            let values: Vec<_> = columns.into_iter().map(|(_, value)| value).collect();
            let copy = format!(
                "COPY (SELECT {} FROM generate_series(1, {}::bigint) n) TO STDOUT (FORMAT csv, ENCODING '{}')",
                values.join(", "),
                (rows * stage.scale).ceil(),
                self.encoding()
            );
            return run(stage
                .psql()
                .args(["--command", &copy])
                .stdout(File::create(file)?));
        }
        match self {
            Self::Parquet(size) => convert(size),
            Self::Json => convert(Size::Tenth),
            Self::Records(size) => {
                let lines = std::fs::read_to_string(Self::Json.file(stage)?)?;
                let mut records = Vec::from_iter(lines.lines());
                records.truncate(size.of(records.len() as f64).ceil() as usize);
                Ok(std::fs::write(
                    file,
                    format!("{{\"Records\":[{}]}}", records.join(",")),
                )?)
            }
            Self::Zip(size) => run(Command::new("zip")
                .arg("-qj")
                .arg(file)
                .arg(Self::Csv(size).file(stage)?)),
            Self::Tar(size) => {
                let folder = Self::Csv(size).file(stage)?.with_file_name("");
                let mut tar = Command::new("tar");
                run(tar
                    .args(["-I", "gzip -1", "-cf"])
                    .arg(file)
                    .arg("-C")
                    .arg(folder)
                    .arg("data.csv"))
            }
            Self::Avro => {
                let csv = Self::Csv(Size::Full);
                stage.upload(csv)?;
                stage.execute(&format!(
                    "CREATE FOREIGN TABLE rows ({LINEITEM}) SERVER near OPTIONS (location 's3://{BUCKET}/{}/', format 'csv');
                     SELECT bucket_fdw.export('TABLE rows', 'near', 's3://{BUCKET}/made/', '{{\"format\": \"avro\", \"file_name\": \"data.avro\"}}')",
                    csv.name()
                ))?;
                Ok(std::fs::write(
                    file,
                    stage
                        .store
                        .get(BUCKET, "made/data.avro")?
                        .unwrap_or_default(),
                )?)
            }
            Self::Workbook => super::workbook::write(file, stage.scale),
            Self::WideText => {
                let value = |at| format!("repeat('x', 110) || hash(n, {at}) % 10000000 AS c{at}");
                let copy = format!(
                    "COPY (SELECT {} FROM range({}) r(n)) TO '{}' (COMPRESSION zstd)",
                    Vec::from_iter((0..WIDE_TEXT_COLUMNS).map(value)).join(", "),
                    wide_text_rows(stage.scale),
                    file.display()
                );
                output(&mut stage.duckdb(&copy)?).map(drop)
            }
            Self::Gzip => {
                let csv = File::open(Self::Csv(Size::Full).file(stage)?)?;
                run(Command::new("gzip").stdin(csv).stdout(File::create(file)?))
            }
            Self::Csv(size) => write_lineitem(file, size.of(stage.scale), None),
            Self::Violating => write_lineitem(file, Size::Fifth.of(stage.scale), Some(violating)),
            _ => write_lineitem(file, stage.scale, Some(misspelled)),
        }
    }
}

pub fn wide_text_rows(scale: f64) -> usize {
    (20_000.0 * scale).ceil() as usize
}

pub fn pieces_in_a_folder(size: Size, scale: f64) -> usize {
    (PIECES_IN_A_FOLDER * size.of(scale)).ceil() as usize
}

/// DuckDB's table function for a `lineitem` file, with the same types as ours and no sniffing.
pub fn duckdb_reader(data: Data, url: &str) -> String {
    let typed = |column: &str| format!("{}'", column.replacen(' ', ": '", 1));
    let columns = LINEITEM
        .split(", ")
        .map(typed)
        .collect::<Vec<_>>()
        .join(", ");
    match data {
        Data::Parquet(_) => format!("read_parquet('{url}')"),
        Data::Json => {
            format!("read_json('{url}', format = 'newline_delimited', columns = {{{columns}}})")
        }
        _ => format!(
            r#"read_csv('{url}', auto_detect = false, header = false, quote = '"', escape = '"', columns = {{{columns}}})"#
        ),
    }
}

/// Makes a bad line of a good one, in one of three ways.
type Spoil = fn(&str, usize) -> String;

fn misspelled(line: &str, way: usize) -> String {
    match way {
        0 => format!("#{line}"),
        1 => line.replacen('-', "-13-", 1),
        _ => format!("{line},surplus"),
    }
}

fn violating(line: &str, way: usize) -> String {
    let mut fields = Vec::from_iter(line.splitn(5, ',').map(str::to_owned));
    match way {
        0 => fields[0].insert(0, '-'),
        1 => fields[3].insert(0, '-'),
        _ => {}
    }
    fields.join(",")
}

fn write_lineitem(file: &Path, scale: f64, spoil: Option<Spoil>) -> Result<()> {
    /// Below this, TPC-H has no supplier.
    const SMALLEST_SCALE: f64 = 0.001;
    let parts = (SMALLEST_SCALE / scale).round().max(1.0) as i32;
    let generator = LineItemGenerator::new(scale.max(SMALLEST_SCALE), 1, parts);
    let mut out = BufWriter::with_capacity(1 << 20, File::create(file)?);
    for (number, item) in generator.iter().enumerate() {
        let line = LineItemCsv::new(item).to_string();
        writeln!(out, "{line}")?;
        if let Some(spoil) = spoil.filter(|_| number % 100 == 99) {
            writeln!(out, "{}", spoil(&line, number / 100 % 3))?;
        }
    }
    Ok(out.flush()?)
}
