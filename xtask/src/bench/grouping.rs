//! Queries over `lineitem` that are mostly aggregation.

use anyhow::Result;

use super::data::{Data, LINEITEM, Size};
use super::meter::{self, Sample};
use super::stage::Route;
use super::work::Job;

/// About 1.3 million groups at scale 1, whose rows lie far apart.
pub const MANY_GROUPS: &str = "SELECT count(*), max(lines), sum(total) FROM (
    SELECT count(*) AS lines, sum(l_extendedprice) AS total FROM source GROUP BY l_partkey, l_linenumber) q";
pub const NO_PUSHDOWN: &str = "SET bucket_fdw.enable_aggregate_pushdown = off;";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grouping {
    Q1(Data),
    DuckDbQ1(Data),
    ManyGroups,
    ManyGroupsInBackend,
}

/// DuckDB's averages are floats, so both sides round them.
pub fn q1(table: &str) -> String {
    format!(
        "SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
           sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
           avg(l_quantity)::numeric(15,4), avg(l_extendedprice)::numeric(15,4),
           avg(l_discount)::numeric(15,4), count(*)
         FROM {table} WHERE l_shipdate <= date '1998-12-01' - interval '90' day
         GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus"
    )
}

impl Grouping {
    pub fn data(self) -> Data {
        match self {
            Self::Q1(data) | Self::DuckDbQ1(data) => data,
            Self::ManyGroups | Self::ManyGroupsInBackend => Data::Parquet(Size::Full),
        }
    }

    pub fn run(self, job: &Job) -> Result<Sample> {
        let sql = match self {
            Self::DuckDbQ1(_) => return job.duckdb(q1),
            Self::Q1(_) => q1("source"),
            Self::ManyGroups => MANY_GROUPS.to_owned(),
            Self::ManyGroupsInBackend => format!("{NO_PUSHDOWN}{MANY_GROUPS}"),
        };
        job.source(Route::Near, LINEITEM, false)?;
        meter::statement(&mut job.stage.connect()?, &sql)
    }
}
