//! The rows of the benchmark: what is compared with what, and the target.

use super::data::Data::{
    self, Csv, Dirty, Gbk, Json, Measurements, Parquet, Pieces, Quoted, TenParquets, Wide,
};
use super::data::Size::{Full, Tenth};
use super::elsewhere::Elsewhere::{DownloadSftp, LoadFile, ScanSftp};
use super::grouping::Grouping;
use super::stage::Route::{Far, Near};
use super::strain::Strain::{ManyGroups, ManyPartitions, ManyScans, WideExport, WideScan};
use super::work::Table::{Logged, Unlogged};
use super::work::Work::{
    self, CopyFrom, CopyTo, Download, DuckDb, Export, FileFdw, Insert, Load, Rejects, Scan,
    Sessions, Threads,
};
use super::work::{Codec, SESSIONS};
use Target::{BoundedMemory, FlatMemory, Linear, Open, TimesAsFast, TimesAsLong};

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// Shown, and not judged.
    Open,
    /// At least this many.
    TimesAsFast(f64),
    /// At most this many.
    TimesAsLong(f64),
    /// The peer is the same work on a tenth of the data.
    Linear,
    /// As for `Linear`.
    FlatMemory,
    /// Of the peak, and of what is kept afterwards. There is no peer.
    BoundedMemory,
}

pub struct Row {
    pub name: &'static str,
    pub ours: Work,
    pub peer_name: &'static str,
    pub peer: Work,
    pub target: Target,
    /// Whether the chart shows it.
    pub headline: bool,
}

const CSV: Data = Csv(Full);
const Q6: Work = Scan(CSV, Near);
pub const COPY: &str = "`COPY FROM PROGRAM`";
const INSERT: &str = "our `INSERT … SELECT`";
const CLEAN_LOAD: &str = "our `load()` from clean CSV";
pub const TENTH: &str = "a tenth of the data";

pub fn row(
    name: &'static str,
    ours: Work,
    peer_name: &'static str,
    peer: Work,
    target: Target,
) -> Row {
    Row {
        name,
        ours,
        peer_name,
        peer,
        target,
        headline: false,
    }
}

impl Row {
    pub fn headline(self) -> Self {
        Self {
            headline: true,
            ..self
        }
    }
}

pub fn all() -> Vec<Row> {
    [
        super::real_tables::rows(),
        scans(),
        aggregates(),
        super::lakes::rows(),
        loads(),
        vendors(),
        exports(),
        stores(),
        scale(),
        memory(),
        budget(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[rustfmt::skip]
fn scans() -> Vec<Row> {
    let (parquet, pieces) = (Parquet(Full), Pieces(Full));
    vec![
        row("Q6 over CSV", Q6, "`file_fdw` over `curl`", FileFdw(CSV, Near), TimesAsFast(7.0)).headline(),
        row("Q6 over CSV", Q6, "DuckDB", DuckDb(CSV), TimesAsFast(2.0)).headline(),
        row("Q6 over CSV", Q6, "the bare download", Download, TimesAsLong(2.0)),
        row("Q6 over Parquet", Scan(parquet, Near), "DuckDB", DuckDb(parquet), TimesAsLong(2.0)),
        row("Q6 over JSON Lines, a tenth of the rows", Scan(Json, Near), "DuckDB", DuckDb(Json), TimesAsFast(1.5)),
        row("Q6 over objects of 10 kB, 20 ms away", Scan(pieces, Far),
            "one request at a time (a twentieth of them, times 20)", FileFdw(pieces, Far), TimesAsFast(25.0)),
        row("Q6 over one object, 20 ms away at 50 MB/s a connection", Scan(CSV, Far),
            "one connection", FileFdw(CSV, Far), TimesAsFast(6.0)),
    ]
}

#[rustfmt::skip]
fn aggregates() -> Vec<Row> {
    let grouping = |name, ours, peer_name, peer, target| row(name, Work::Grouping(ours), peer_name, Work::Grouping(peer), target);
    let q1 = |name, data, times| grouping(name, Grouping::Q1(data), "DuckDB", Grouping::DuckDbQ1(data), TimesAsFast(times));
    vec![
        q1("Q1 over CSV", CSV, 2.0),
        q1("Q1 over Parquet", Parquet(Full), 0.67),
        grouping("A million groups over Parquet", Grouping::ManyGroups, "no aggregate pushdown", Grouping::ManyGroupsInBackend, Open),
    ]
}

#[rustfmt::skip]
fn loads() -> Vec<Row> {
    let (load, insert, copy) = (Load(CSV, Unlogged), Insert(CSV, Unlogged), CopyFrom(CSV, Unlogged));
    let against_copy = |name, data, target| row(name, Load(data, Unlogged), COPY, CopyFrom(data, Unlogged), target);
    vec![
        row("`INSERT … SELECT` from CSV, unlogged", insert, COPY, copy, TimesAsFast(3.0)),
        against_copy("`load()` from CSV, unlogged", CSV, TimesAsFast(5.0)).headline(),
        row("`load()` from CSV, unlogged", load, INSERT, insert, TimesAsFast(1.0)),
        row("`load()` with 1% bad rows and an error table", Load(Dirty, Unlogged), CLEAN_LOAD, load, TimesAsLong(1.25)),
        row("`load()` from Parquet", Load(Parquet(Full), Unlogged), CLEAN_LOAD, load, TimesAsLong(1.0)),
        row("`load()` from CSV, logged", Load(CSV, Logged), INSERT, Insert(CSV, Logged), TimesAsFast(1.0)),
        against_copy("`load()` of `jsonb` documents and arrays", Data::Documents, TimesAsFast(2.5)),
        against_copy("`load()` from gzip CSV", Data::Gzip, TimesAsFast(2.5)),
        against_copy("`load()` of 100 columns", Wide, Open),
        against_copy("`load()` of long quoted text with line breaks", Quoted, Open),
        against_copy("`load()` of timestamps and floats", Measurements, Open),
        against_copy("`load()` of GBK text", Gbk, Open),
    ]
}

#[rustfmt::skip]
fn vendors() -> Vec<Row> {
    let load = |data| Load(data, Unlogged);
    let flat = |name, data: fn(_) -> Data| row(name, Scan(data(Full), Near), TENTH, Scan(data(Tenth), Near), FlatMemory);
    vec![
        row("Vendors' files: `load()` from ZIP", load(Data::Zip(Full)), "our `load()` from gzip", load(Data::Gzip), TimesAsLong(1.2)),
        row("Vendors' files: `load()` from Avro", load(Data::Avro), CLEAN_LOAD, load(CSV), TimesAsLong(1.5)),
        row("Vendors' files: `load()` from a workbook of a million rows", load(Data::Workbook), "pandas reading it", Work::Pandas, TimesAsFast(1.0)),
        flat("Vendors' files: memory of a scan of ZIP", Data::Zip),
        flat("Vendors' files: memory of a scan of tar.gz", Data::Tar),
        flat("Vendors' files: memory of a scan of JSON `records`", Data::Records),
    ]
}

#[rustfmt::skip]
fn exports() -> Vec<Row> {
    let against_copy = |name, codec, peer, times| row(name, Export(Full, codec), peer, CopyTo(codec), TimesAsFast(times));
    vec![
        against_copy("Export to CSV", Codec::Plain, "`COPY TO` into `rclone`", 2.0).headline(),
        against_copy("Export to gzip CSV", Codec::Gzip, "`COPY TO` into `gzip` and `rclone`", 3.0).headline(),
    ]
}

#[rustfmt::skip]
fn stores() -> Vec<Row> {
    let [file, sftp, download] = [LoadFile, ScanSftp, DownloadSftp].map(Work::Elsewhere);
    vec![
        row("Stores: `load()` from a local file", file, "our `load()` from MinIO", Load(CSV, Unlogged), TimesAsFast(1.0)),
        row("Stores: Q6 over SFTP", sftp, "`sftp`'s bare download", download, TimesAsFast(0.7)),
        row("Stores: `INSERT … SELECT` from gpfdist", Work::Gpfdist(Full), "`COPY` of the same file", Work::CopyFile, TimesAsFast(3.0)),
    ]
}

#[rustfmt::skip]
fn scale() -> Vec<Row> {
    let threads = |name, count| row(name, Threads(count), "1 thread", Threads(1), Open);
    vec![
        threads("Q6 on 2 threads", 2),
        threads("Q6 on 4 threads", 4),
        threads("Q6 on 8 threads", 8),
        row("Q6 in twenty sessions at once", Sessions, "one session", Q6, TimesAsLong(1.25 * SESSIONS as f64)),
        row("Time at ten times the bytes", Q6, TENTH, Scan(Csv(Tenth), Near), Linear),
        row("Time at ten times the objects", Scan(Pieces(Full), Far), TENTH, Scan(Pieces(Tenth), Far), Linear),
        row("Time at ten times the rejects", Rejects(Full), TENTH, Rejects(Tenth), Linear),
    ]
}

/// The smaller work must be large enough to fill the buffers, or it would say nothing of growth.
#[rustfmt::skip]
fn memory() -> Vec<Row> {
    let flat = |name, large, small| row(name, large, TENTH, small, FlatMemory);
    vec![
        flat("Memory of a CSV scan", Q6, Scan(Csv(Tenth), Near)),
        flat("Memory of a scan of small objects", Scan(Pieces(Full), Far), Scan(Pieces(Tenth), Far)),
        flat("Memory of a scan that rejects every row", Rejects(Full), Rejects(Tenth)),
        flat("Memory of a Parquet scan", Scan(TenParquets, Near), Scan(Parquet(Full), Near)),
        flat("Memory of a Parquet load", Load(Parquet(Full), Unlogged), Load(Parquet(Tenth), Unlogged)),
        flat("Memory of a load from gpfdist", Work::Gpfdist(Full), Work::Gpfdist(Tenth)),
        flat("Memory of a CSV export", Export(Full, Codec::Plain), Export(Tenth, Codec::Plain)),
        flat("Memory of a gzip export", Export(Full, Codec::Gzip), Export(Tenth, Codec::Gzip)),
    ]
}

#[rustfmt::skip]
fn budget() -> Vec<Row> {
    let bounded = |name, strain| row(name, Work::Strain(strain), "", Work::Strain(strain), BoundedMemory);
    vec![
        bounded("Memory budget: a Parquet export of 1,500 columns", WideExport("parquet")),
        bounded("Memory budget: an ORC export of 1,500 columns", WideExport("orc")),
        bounded("Memory budget: a Parquet scan of 400 text columns", WideScan),
        bounded("Memory budget: 20 scans in one query", ManyScans),
        bounded("Memory budget: a million groups", ManyGroups),
        bounded("Memory budget: rows routed to 100 write-only partitions", ManyPartitions),
    ]
}
