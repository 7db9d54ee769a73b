//! Everything that is timed, ours and the peers'. Set-up and checking are not.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use bucket_rig::Store;
use bucket_rig::process::{isolate, output};

use super::data::{Data, FOLDERS, LINEITEM, Size, duckdb_reader, pieces_in_a_folder};
use super::elsewhere::Elsewhere;
use super::gpfdist;
use super::grouping::Grouping;
use super::lakes::Lake;
use super::meter::{self, Sample, answer};
use super::real_tables::Filling;
use super::stage::{BUCKET, Route, Stage, in_parallel};
use super::strain::Strain;
use super::workbook;

pub const SESSIONS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    Unlogged,
    Logged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Codec {
    Plain,
    Gzip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// TPC-H Q6, as are the next four.
    Scan(Data, Route),
    /// With this `bucket_fdw.max_threads`.
    Threads(u32),
    Sessions,
    FileFdw(Data, Route),
    DuckDb(Data),
    /// Reading the workbook from a local file.
    Pandas,
    Download,
    /// Every row is bad, and is logged.
    Rejects(Size),
    Insert(Data, Table),
    Load(Data, Table),
    CopyFrom(Data, Table),
    Export(Size, Codec),
    CopyTo(Codec),
    Grouping(Grouping),
    Lake(Lake),
    Strain(Strain),
    Fill(Filling),
    Elsewhere(Elsewhere),
    Gpfdist(Size),
    /// From the server's disk.
    CopyFile,
}

pub fn q6(table: &str) -> String {
    format!(
        "SELECT sum(l_extendedprice * l_discount) AS revenue FROM {table}
         WHERE l_shipdate >= date '1994-01-01' AND l_shipdate < date '1995-01-01'
           AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"
    )
}

/// Depends on every value of every row, and not on their order.
pub fn checksum(stage: &Stage, table: &str) -> Result<String> {
    let sql = format!("SELECT count(*), sum(hash_record(t)) FROM {table} t");
    answer(&mut stage.connect()?, &sql)
}

impl Work {
    /// Whether it is run only once: it takes long, or is there for its memory alone.
    pub fn is_slow(self) -> bool {
        match self {
            Self::Fill(filling) => filling.is_slow(),
            // Two targets rest on it.
            Self::CopyFrom(Data::Csv(Size::Full), Table::Unlogged) => false,
            Self::Sessions | Self::FileFdw(..) | Self::Rejects(_) | Self::Strain(_) => true,
            Self::CopyFrom(..) | Self::CopyTo(_) | Self::Export(Size::Tenth, _) => true,
            Self::CopyFile | Self::Export(_, Codec::Gzip) | Self::Pandas => true,
            Self::Lake(Lake::Crowded(..)) => true,
            Self::Scan(Data::Zip(_) | Data::Tar(_) | Data::Records(_), _) => true,
            _ => false,
        }
    }

    fn data(self) -> Data {
        match self {
            Self::Scan(data, _) | Self::FileFdw(data, _) | Self::DuckDb(data) => data,
            Self::Insert(data, _) | Self::Load(data, _) | Self::CopyFrom(data, _) => data,
            Self::Rejects(size) | Self::Export(size, _) | Self::Gpfdist(size) => Data::Csv(size),
            Self::Grouping(grouping) => grouping.data(),
            Self::Lake(_) => Lake::DATA,
            Self::Pandas => Data::Workbook,
            Self::Strain(strain) => strain.data(),
            Self::Fill(filling) => filling.data,
            Self::Threads(_)
            | Self::Sessions
            | Self::Download
            | Self::CopyFile
            | Self::CopyTo(_)
            | Self::Elsewhere(_) => Data::Csv(Size::Full),
        }
    }

    /// With `check`, what a load or an export wrote is read back for its answer.
    pub fn run(self, stage: &Stage, check: bool) -> Result<Sample> {
        let data = self.data();
        let bytes = stage.upload(data)?;
        stage.clear()?;
        stage.warm(data)?;
        let job = Job { stage, data, check };
        match self {
            Self::Scan(_, route) => job.scan(route, ""),
            Self::Threads(count) => job.scan(
                Route::Near,
                &format!("SET bucket_fdw.max_threads = {count};"),
            ),
            Self::Sessions => job.sessions(),
            Self::FileFdw(_, route) => job.file_fdw(route),
            Self::DuckDb(_) => job.duckdb(q6),
            Self::Download => job.download(bytes),
            Self::Rejects(_) => job.rejects(),
            Self::Insert(_, table) => job.fill(table, "INSERT INTO target SELECT * FROM source"),
            Self::Load(_, table) => job.fill(table, "SELECT bucket_fdw.load('source', 'target')"),
            Self::CopyFrom(_, table) => job.fill(table, &job.copy_from()),
            Self::Export(_, codec) => job.export(codec),
            Self::CopyTo(codec) => job.copy_to(codec),
            Self::Grouping(grouping) => grouping.run(&job),
            Self::Lake(lake) => lake.run(&job),
            Self::Pandas => workbook::read_with_pandas(&data.file(stage)?),
            Self::Strain(strain) => strain.run(&job),
            Self::Fill(filling) => filling.run(stage, check),
            Self::Elsewhere(work) => work.run(&job),
            Self::Gpfdist(_) => gpfdist::insert(&job),
            Self::CopyFile => gpfdist::copy_file(&job),
        }
    }
}

pub struct Job<'a> {
    pub stage: &'a Stage,
    pub data: Data,
    check: bool,
}

impl Job<'_> {
    fn timed(&self, sql: &str) -> Result<Sample> {
        meter::statement(&mut self.stage.connect()?, sql)
    }

    /// Creates the foreign table `source` over the data.
    pub fn source(&self, route: Route, columns: &str, reject: bool) -> Result<()> {
        let mut options = format!(
            "location 's3://{BUCKET}/{}/', format '{}'",
            self.data.name(),
            self.data.format()
        );
        options += match self.data {
            Data::Gbk => ", encoding 'GBK'",
            Data::Records(_) => ", records 'Records'",
            _ => "",
        };
        if reject {
            options += ", reject_limit 'unlimited', log_into 'rejects'";
        }
        self.stage.execute(&format!(
            "CREATE FOREIGN TABLE source ({columns}) SERVER {route:?} OPTIONS ({options})"
        ))
    }

    fn scan(&self, route: Route, settings: &str) -> Result<Sample> {
        self.source(route, LINEITEM, false)?;
        // A tenth of these is smaller than the usual read-ahead, and would not fill it.
        if matches!(self.data, Data::Zip(_) | Data::Tar(_) | Data::Records(_)) {
            self.stage
                .execute("ALTER FOREIGN TABLE source OPTIONS (ADD chunksize '8')")?;
        }
        self.timed(&format!("{settings}{}", q6("source")))
    }

    fn sessions(&self) -> Result<Sample> {
        self.source(Route::Near, LINEITEM, false)?;
        meter::time(|| {
            let mut answers = in_parallel(SESSIONS, || {
                answer(&mut self.stage.connect()?, &q6("source"))
            })?;
            answers.dedup();
            ensure!(answers.len() == 1, "the sessions disagree: {answers:?}");
            Ok(answers.remove(0))
        })
    }

    /// Of many objects it reads one folder, and stands for the others, which hold the same.
    fn file_fdw(&self, route: Route) -> Result<Sample> {
        let (keys, repeats) = match self.data {
            Data::Pieces(size) => {
                let last = pieces_in_a_folder(size, self.stage.scale) - 1;
                (format!("00/[0-{last}].csv"), FOLDERS)
            }
            _ => (self.data.file_name().to_owned(), 1),
        };
        self.stage.execute(&format!(
            "CREATE FOREIGN TABLE source ({LINEITEM}) SERVER programs OPTIONS (program '{}', format 'csv')",
            self.stage.curl(self.data, route, &keys)
        ))?;
        let mut sample = self.timed(&format!(
            "SELECT revenue * {repeats} FROM ({}) q",
            q6("source")
        ))?;
        sample.seconds *= repeats as f64;
        Ok(sample)
    }

    /// By its own timer, so without its start-up.
    pub fn duckdb(&self, query: fn(&str) -> String) -> Result<Sample> {
        let url = format!(
            "s3://{BUCKET}/{}/{}",
            self.data.name(),
            self.data.file_name()
        );
        let query = query(&duckdb_reader(self.data, &url));
        let printed = output(
            self.stage
                .duckdb("")?
                .args(["-c", ".timer on", "-c", &query]),
        )?;
        let (rows, times) =
            (printed.split_once("Run Time (s): real ")).context("DuckDB printed no time")?;
        Ok(Sample {
            seconds: times.split(' ').next().unwrap_or_default().parse()?,
            answer: Some(Vec::from_iter(rows.lines()).join(",")),
            ..Sample::default()
        })
    }

    fn curl(&self) -> String {
        self.stage
            .curl(self.data, Route::Near, self.data.file_name())
    }

    fn download(&self, bytes: usize) -> Result<Sample> {
        let curl = format!("{} -o /dev/null -w %{{size_download}}", self.curl());
        let mut sample =
            meter::time(|| output(isolate(&mut Command::new("sh")).args(["-c", &curl])))?;
        let received = sample.answer.take();
        ensure!(
            received == Some(bytes.to_string()),
            "curl got {received:?} of {bytes} bytes"
        );
        Ok(sample)
    }

    fn rejects(&self) -> Result<Sample> {
        self.source(
            Route::Near,
            &LINEITEM.replace("l_shipmode text", "l_shipmode int"),
            true,
        )?;
        let sample = self.timed("SELECT count(*) FROM source")?;
        let every_line = "SELECT count(*) = max(rownum) FROM rejects";
        let logged = answer(&mut self.stage.connect()?, every_line)?;
        ensure!(logged == "t", "the error table lacks rows");
        Ok(sample)
    }

    fn copy_from(&self) -> String {
        let gunzip = if self.data == Data::Gzip {
            " | gzip -d"
        } else {
            ""
        };
        format!(
            "COPY target FROM PROGRAM '{}{gunzip}' (FORMAT csv, ENCODING '{}')",
            self.curl(),
            self.data.encoding()
        )
    }

    /// Times a statement that fills the table `target`.
    fn fill(&self, table: Table, sql: &str) -> Result<Sample> {
        let columns = self.data.columns();
        let unlogged = if table == Table::Unlogged {
            "UNLOGGED"
        } else {
            ""
        };
        self.source(Route::Near, &columns, self.data == Data::Dirty)?;
        self.stage
            .execute(&format!("CREATE {unlogged} TABLE target ({columns})"))?;
        let sample = self.timed(sql)?;
        let answer = self
            .check
            .then(|| checksum(self.stage, "target"))
            .transpose()?;
        Ok(Sample { answer, ..sample })
    }

    /// The name of an ordinary table that holds the data, and that outlives [`Stage::clear`].
    pub fn local_table(&self) -> Result<String> {
        let table = format!("kept.{}", self.data.name());
        let missing = format!("SELECT to_regclass('{table}') IS NULL");
        if answer(&mut self.stage.connect()?, &missing)? == "t" {
            self.source(Route::Near, LINEITEM, false)?;
            self.stage
                .execute(&format!("CREATE UNLOGGED TABLE {table} AS TABLE source"))?;
            // Or the first export would pay for the hint bits.
            self.stage
                .execute(&format!("VACUUM (FREEZE, ANALYZE) {table}"))?;
            self.stage.clear()?;
        }
        Ok(table)
    }

    fn export(&self, codec: Codec) -> Result<Sample> {
        let table = self.local_table()?;
        let compression = if codec == Codec::Gzip { "gzip" } else { "none" };
        self.stage.execute(&format!(
            "CREATE FOREIGN TABLE sink ({LINEITEM}) SERVER near OPTIONS
               (location 's3://{BUCKET}/out/', format 'csv', compression '{compression}', write_only 'true')"
        ))?;
        self.exported(&format!("INSERT INTO sink SELECT * FROM {table}"))
    }

    fn copy_to(&self, codec: Codec) -> Result<Sample> {
        let program = match codec {
            Codec::Plain => self.stage.rclone("out/data.csv"),
            Codec::Gzip => format!("gzip | {}", self.stage.rclone("out/data.csv.gz")),
        };
        self.exported(&format!(
            "COPY {} TO PROGRAM '{program}' (FORMAT csv)",
            self.local_table()?
        ))
    }

    pub fn clear_exports(&self) -> Result<()> {
        let keys = self.stage.store.list(BUCKET, "out/")?;
        (keys.iter()).try_for_each(|key| self.stage.store.delete(BUCKET, key))
    }

    /// Times a statement that writes below `out/`.
    fn exported(&self, sql: &str) -> Result<Sample> {
        self.clear_exports()?;
        let sample = self.timed(sql)?;
        let location = format!("'s3://{BUCKET}/out/'");
        let size = format!("SELECT sum(size) FROM bucket_fdw.list('near', {location})");
        self.stage.execute(&format!(
            "CREATE FOREIGN TABLE written ({LINEITEM}) SERVER near OPTIONS (location {location}, format 'csv')"
        ))?;
        Ok(Sample {
            stored_bytes: Some(answer(&mut self.stage.connect()?, &size)?.parse()?),
            answer: self
                .check
                .then(|| checksum(self.stage, "written"))
                .transpose()?,
            ..sample
        })
    }
}
