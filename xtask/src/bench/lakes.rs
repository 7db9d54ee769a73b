//! Delta and Iceberg tables over the same Parquet object that plain scans read.

use anyhow::{Result, ensure};
use bucket_rig::Store;

use super::data::{Data, LINEITEM, Size};
use super::grouping::q1;
use super::logs::{File, deletion_vector, delta, iceberg};
use super::meter::{self, Sample, answer};
use super::rows::{Row, Target, row};
use super::stage::{BUCKET, Route};
use super::work::{Job, Work, q6};

/// One query is too short to time well.
const REPEATS: usize = 5;
/// The other files claim the keys from here on, and do not exist: to fetch one fails the row.
const OTHER_KEYS: i64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Delta,
    Iceberg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Q1,
    Q6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lake {
    Plain(Query),
    Whole(Format, Query),
    /// A deletion vector takes every hundredth row.
    Deleted(Format, Query),
    /// A point query, on a table of so many files.
    Point(Format, usize),
    /// The same, and then a listing of them all.
    Crowded(Format, usize),
    PlainPoint,
}

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    use {Format::*, Lake::*, Query::*};
    let against = |name, ours, peer, target| row(name, Work::Lake(ours), "the Parquet object alone", Work::Lake(peer), target);
    let whole = |name, format, query| against(name, Whole(format, query), Plain(query), Target::TimesAsLong(1.2));
    let deleted = |name, format, query| against(name, Deleted(format, query), Plain(query), Target::TimesAsLong(1.5));
    let bounded = |name, format| against(name, Crowded(format, 100_000), Crowded(format, 100_000), Target::BoundedMemory);
    vec![
        whole("Tables: five Q1 over Delta", Delta, Q1),
        whole("Tables: five Q6 over Delta", Delta, Q6),
        whole("Tables: five Q1 over Iceberg", Iceberg, Q1),
        whole("Tables: five Q6 over Iceberg", Iceberg, Q6),
        deleted("Tables: five Q1 over Delta, 1% deleted", Delta, Q1),
        deleted("Tables: five Q6 over Delta, 1% deleted", Delta, Q6),
        deleted("Tables: five Q1 over Iceberg, 1% deleted", Iceberg, Q1),
        deleted("Tables: five Q6 over Iceberg, 1% deleted", Iceberg, Q6),
        against("Tables: one file of Delta's 10,000", Point(Delta, 10_000), PlainPoint, Target::Open),
        against("Tables: one file of Iceberg's 10,000", Point(Iceberg, 10_000), PlainPoint, Target::Open),
        bounded("Tables: a point query and a listing of Delta's 100,000 files", Delta),
        bounded("Tables: a point query and a listing of Iceberg's 100,000 files", Iceberg),
    ]
}

impl Query {
    fn sql(self, table: &str) -> String {
        match self {
            Self::Q1 => q1(table),
            Self::Q6 => q6(table),
        }
    }

    fn time(self, job: &Job) -> Result<Sample> {
        meter::statement(
            &mut job.stage.connect()?,
            &vec![self.sql("source"); REPEATS].join(";"),
        )
    }
}

impl Lake {
    pub const DATA: Data = Data::Parquet(Size::Full);

    pub fn run(self, job: &Job) -> Result<Sample> {
        const POINT: &str = "SELECT sum(l_quantity) FROM source WHERE l_orderkey = 1";
        let client = || job.stage.connect();
        match self {
            Self::Plain(_) | Self::PlainPoint => job.source(Route::Near, LINEITEM, false)?,
            Self::Whole(format, _) => drop(define(job, format, 1, false)?),
            Self::Deleted(format, _) => drop(define(job, format, 1, true)?),
            Self::Point(..) | Self::Crowded(..) => {}
        }
        match self {
            Self::Plain(query) | Self::Whole(_, query) => query.time(job),
            Self::Deleted(_, query) => {
                let mut sample = query.time(job)?;
                job.stage.execute("DROP FOREIGN TABLE source")?;
                job.source(
                    Route::Near,
                    &format!("{LINEITEM}, line bigint OPTIONS (meta 'line')"),
                    false,
                )?;
                let right = answer(
                    &mut client()?,
                    &query.sql("(SELECT * FROM source WHERE line % 100 <> 1) q"),
                )?;
                ensure!(
                    sample.answer.take() == Some(vec![right; REPEATS].join(",")),
                    "the wrong rows are deleted"
                );
                Ok(sample)
            }
            Self::PlainPoint => meter::statement(&mut client()?, POINT),
            Self::Point(format, files) => {
                define(job, format, files, false)?;
                meter::statement(&mut client()?, POINT)
            }
            Self::Crowded(format, files) => {
                let (location, mut client) = (define(job, format, files, false)?, client()?);
                let list = format!(
                    "bucket_fdw.list('near', '{location}', false, '{{\"format\": \"{format:?}\"}}')"
                );
                let mut sample = meter::statement(
                    &mut client,
                    &format!("{POINT}; SELECT count(*) FROM {list}"),
                )?;
                ensure!(
                    sample
                        .answer
                        .as_ref()
                        .is_some_and(|it| it.ends_with(&format!(",{files}"))),
                    "the listing is not whole"
                );
                sample.kept_bytes = meter::kept_bytes(&mut client)?;
                Ok(sample)
            }
        }
    }
}

/// Creates `source`, and its log unless that is there. Gives its location.
fn define(job: &Job, format: Format, count: usize, has_deletes: bool) -> Result<String> {
    let (stage, folder) = (job.stage, format!("{format:?}-{count}-{has_deletes}/"));
    let location = format!("s3://{BUCKET}/{folder}");
    if stage.store.list(BUCKET, &folder)?.is_empty() {
        job.source(
            Route::Near,
            &format!("{LINEITEM}, size bigint OPTIONS (meta 'size')"),
            false,
        )?;
        let facts = answer(
            &mut stage.connect()?,
            "SELECT count(*), max(size) FROM source; DROP FOREIGN TABLE source",
        )?;
        let [rows, size] = facts
            .split(',')
            .map(str::parse)
            .collect::<Result<Vec<u64>, _>>()?[..]
        else {
            unreachable!("the query has two columns");
        };
        let file = |number: i64| match number {
            0 => File {
                url: format!("s3://{BUCKET}/{}/data.parquet", job.data.name()),
                size,
                rows,
                keys: [0, OTHER_KEYS],
            },
            _ => File {
                url: format!("{location}data/part-{number:036}.snappy.parquet"),
                size,
                rows,
                keys: [OTHER_KEYS + number; 2],
            },
        };
        let files = Vec::from_iter((0..count as i64).map(file));
        let vector = has_deletes.then(|| deletion_vector(rows)).transpose()?;
        let log = match format {
            Format::Delta => delta(&location, &files, vector),
            Format::Iceberg => iceberg(&location, &files, vector),
        };
        for (key, content) in log {
            stage
                .store
                .put(BUCKET, &format!("{folder}{key}"), content.into())?;
        }
    }
    stage.execute(&format!("CREATE FOREIGN TABLE source ({LINEITEM}) SERVER near OPTIONS (location '{location}', format '{format:?}')"))?;
    Ok(location)
}
