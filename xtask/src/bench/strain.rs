//! Work that would take far more memory than the budget, were there none.

use anyhow::{Result, ensure};

use super::data::{Data, LINEITEM, Size, wide_text_rows};
use super::grouping::{MANY_GROUPS, NO_PUSHDOWN};
use super::meter::{self, Sample, answer};
use super::stage::{BUCKET, Route};
use super::work::{Job, checksum};

const COLUMNS: usize = 1500;
const SCANS: usize = 20;
const PARTITIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strain {
    /// In this format.
    WideExport(&'static str),
    WideScan,
    ManyScans,
    ManyGroups,
    ManyPartitions,
}

impl Strain {
    pub fn data(self) -> Data {
        match self {
            // It reads none.
            Self::WideExport(_) => Data::Csv(Size::Tenth),
            Self::WideScan => Data::WideText,
            Self::ManyGroups => Data::Parquet(Size::Full),
            Self::ManyScans | Self::ManyPartitions => Data::Csv(Size::Full),
        }
    }

    pub fn run(self, job: &Job) -> Result<Sample> {
        let (sample, found, expected) = match self {
            Self::WideExport(format) => wide_export(job, format)?,
            Self::WideScan => {
                job.source(Route::Near, &job.data.columns(), false)?;
                let rows = wide_text_rows(job.stage.scale);
                counted(job, "SELECT count(source) FROM source", rows)?
            }
            Self::ManyScans => {
                job.source(Route::Near, LINEITEM, false)?;
                // A scan that a limit has stopped keeps what it holds until the query ends.
                let rows = (1e6 * job.stage.scale) as usize;
                let scans = vec![format!("(TABLE source LIMIT {rows})"); SCANS].join(" UNION ALL ");
                let sql = format!("SELECT count(l_comment) FROM ({scans}) q");
                counted(job, &sql, rows * SCANS)?
            }
            Self::ManyGroups => {
                job.source(Route::Near, LINEITEM, false)?;
                let sample = watched(job, MANY_GROUPS)?;
                let found = sample.answer.clone().unwrap_or_default();
                let plainly = format!("{NO_PUSHDOWN}{MANY_GROUPS}");
                (sample, found, answer(&mut job.stage.connect()?, &plainly)?)
            }
            Self::ManyPartitions => many_partitions(job)?,
        };
        ensure!(found == expected, "the result is {found}, not {expected}");
        Ok(sample)
    }
}

/// With the result that was found, and the right one.
type Checked = (Sample, String, String);

fn watched(job: &Job, sql: &str) -> Result<Sample> {
    let mut client = job.stage.connect()?;
    let mut sample = meter::statement(&mut client, sql)?;
    sample.kept_bytes = meter::kept_bytes(&mut client)?;
    Ok(sample)
}

fn counted(job: &Job, sql: &str, rows: usize) -> Result<Checked> {
    let sample = watched(job, sql)?;
    let found = sample.answer.clone().unwrap_or_default();
    Ok((sample, found, rows.to_string()))
}

fn wide_export(job: &Job, format: &str) -> Result<Checked> {
    let column = |at: usize| {
        let noise = format!("hashint4(n * {COLUMNS} + {at})");
        match at % 4 {
            0 => (format!("c{at} text"), format!("to_hex({noise}) AS c{at}")),
            _ => (format!("c{at} int"), format!("{noise} % 100000 AS c{at}")),
        }
    };
    let (columns, values): (Vec<_>, Vec<_>) = (0..COLUMNS).map(column).unzip();
    let (columns, values) = (columns.join(", "), values.join(", "));
    let rows = (40_000.0 * job.stage.scale).ceil();
    let options = format!("location 's3://{BUCKET}/out/', format '{format}'");
    job.stage.execute(&format!(
        "CREATE VIEW source AS SELECT {values} FROM generate_series(1, {rows}) n;
         CREATE FOREIGN TABLE sink ({columns}) SERVER near OPTIONS ({options}, write_only 'true');
         CREATE FOREIGN TABLE written ({columns}) SERVER near OPTIONS ({options})"
    ))?;
    job.clear_exports()?;
    let sample = watched(job, "INSERT INTO sink TABLE source")?;
    let ends = |table| {
        let last = COLUMNS - 1;
        let sql = format!("SELECT count(*), sum(hashtext(c0)), sum(c{last}) FROM {table}");
        answer(&mut job.stage.connect()?, &sql)
    };
    Ok((sample, ends("written")?, ends("source")?))
}

fn many_partitions(job: &Job) -> Result<Checked> {
    let table = job.local_table()?;
    let mut sql = format!(
        "CREATE TABLE sink ({LINEITEM}) PARTITION BY HASH (l_orderkey);
         CREATE FOREIGN TABLE written ({LINEITEM}) SERVER near
           OPTIONS (location 's3://{BUCKET}/out/', format 'csv');"
    );
    for number in 0..PARTITIONS {
        sql += &format!(
            "CREATE FOREIGN TABLE sink_{number} PARTITION OF sink
               FOR VALUES WITH (MODULUS {PARTITIONS}, REMAINDER {number}) SERVER near
               OPTIONS (location 's3://{BUCKET}/out/{number}/', format 'csv', write_only 'true');"
        );
    }
    job.stage.execute(&sql)?;
    job.clear_exports()?;
    let sample = watched(job, &format!("INSERT INTO sink TABLE {table}"))?;
    let written = checksum(job.stage, "written")?;
    Ok((sample, written, checksum(job.stage, &table)?))
}
