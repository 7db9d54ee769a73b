//! Loads into logged tables with partitions, keys and indexes, and what people do without `load()`.

use anyhow::{Result, ensure};

use super::data::{Data, LINEITEM, Size};
use super::meter::{self, Sample, answer};
use super::rows::{COPY, Row, TENTH, Target, row};
use super::stage::{BUCKET, Route, Stage};
use super::work::{Work, checksum};

const CSV: Data = Data::Csv(Size::Fifth);
const KEY: &str = "ALTER TABLE target ADD PRIMARY KEY (l_orderkey, l_linenumber);";
const INDEXES: &str =
    "CREATE INDEX ON target (l_partkey, l_suppkey); CREATE INDEX ON target (l_shipdate);";
const FOREIGN_KEY: &str = "ALTER TABLE target ADD FOREIGN KEY (l_orderkey) REFERENCES kept.orders;";
const CHECK: &str = "ALTER TABLE target ADD CHECK (l_linenumber > 0);";
const MONTHS: usize = 84;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Bare,
    Partitioned,
    Referring,
    /// A primary key and two more indexes.
    Indexed,
    /// The same, emptied by the load's own transaction.
    Truncated,
    /// Partitioned, referring and indexed.
    All,
    /// A primary key, a foreign key and a check.
    Constrained,
    /// With a primary key, and other values for half of the keys.
    HalfFull,
    /// Its check refuses every row.
    Refusing,
    /// By order, into so many.
    Hashed(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    /// With these further arguments.
    Load(&'static str),
    Copy,
    /// `COPY` to an unlogged table, and `INSERT … ON CONFLICT`.
    Staging,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Filling {
    pub data: Data,
    shape: Shape,
    way: Way,
    syncs: bool,
}

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    use Shape::*;
    use Target::{FlatMemory, Linear, Open, TimesAsFast, TimesAsLong};
    const REJECT: Way = Way::Load(", on_violation => 'reject'");
    const SKIP: Way = Way::Load(", on_violation => 'reject', on_bad_object => 'skip'");
    let fill = |data, shape, way| Work::Fill(Filling { data, shape, way, syncs: false });
    let against_copy = |name, shape, syncs, target| {
        let work = |way| Work::Fill(Filling { data: CSV, shape, way, syncs });
        row(name, work(Way::Load("")), COPY, work(Way::Copy), target)
    };
    let refused = [Size::Full, Size::Tenth].map(|size| fill(Data::Csv(size), Refusing, REJECT));
    let skipping = [Size::Full, Size::Tenth].map(|size| fill(Data::Pieces(size), Constrained, SKIP));
    let spread = [Size::Full, Size::Tenth].map(|size| fill(Data::Csv(size), Hashed(1000), Way::Load("")));
    vec![
        against_copy("Table with partitions, keys and indexes", All, false, TimesAsFast(2.5)).headline(),
        against_copy("Table with 84 partitions", Partitioned, false, TimesAsFast(3.5)).headline(),
        against_copy("Table with a foreign key", Referring, false, TimesAsFast(4.0)).headline(),
        against_copy("Table with a key and two indexes", Indexed, false, TimesAsFast(2.0)).headline(),
        against_copy("Table with a key and two indexes, truncated", Truncated, false, TimesAsFast(3.0)),
        against_copy("Table with nothing", Bare, false, TimesAsFast(4.0)),
        against_copy("With `fsync`: partitions, keys and indexes", All, true, Open),
        against_copy("With `fsync`: 84 partitions", Partitioned, true, Open),
        against_copy("With `fsync`: a foreign key", Referring, true, Open),
        against_copy("With `fsync`: a key and two indexes", Indexed, true, Open),
        against_copy("With `fsync`: nothing", Bare, true, Open),
        row("Table to merge into, half of the keys new", fill(CSV, HalfFull, Way::Load(", mode => 'merge'")),
            "`COPY` and `ON CONFLICT`", fill(CSV, HalfFull, Way::Staging), TimesAsFast(2.0)).headline(),
        row("Table that refuses 1% of the rows", fill(Data::Violating, Constrained, REJECT),
            "our clean `load()`", fill(CSV, Constrained, Way::Load("")), TimesAsLong(1.5)),
        row("Time at ten times the violations", refused[0], TENTH, refused[1], Linear),
        row("Time at ten times the objects to load or skip", skipping[0], TENTH, skipping[1], Linear),
        row("Memory of a load that refuses every row", refused[0], TENTH, refused[1], FlatMemory),
        row("Memory of a load that may skip small objects", skipping[0], TENTH, skipping[1], FlatMemory),
        row("Memory of a load into 1,000 partitions", spread[0], TENTH, spread[1], FlatMemory),
    ]
}

impl Filling {
    pub fn is_slow(self) -> bool {
        self.syncs
            || matches!(self.shape, Shape::Hashed(_) | Shape::Refusing)
            || matches!(self.data, Data::Pieces(_))
    }

    pub fn run(self, stage: &Stage, check: bool) -> Result<Sample> {
        let limit = match self.data {
            // The objects of one folder load, and the others' keys are taken.
            Data::Pieces(_) => "10",
            _ => "unlimited",
        };
        let rejects = match self.way {
            Way::Load(arguments) if arguments.contains("reject") => {
                format!(", reject_limit '{limit}', log_into 'rejects'")
            }
            _ => String::new(),
        };
        stage.upload(CSV)?;
        stage.execute(&format!(
            "{} {} CREATE TABLE IF NOT EXISTS kept.orders (id bigint PRIMARY KEY);
             INSERT INTO kept.orders SELECT DISTINCT l_orderkey FROM clean WHERE NOT EXISTS (TABLE kept.orders) ORDER BY 1;
             {} SELECT bucket_fdw.create_ledger('target')",
            foreign_table("source", self.data, &rejects),
            foreign_table("clean", CSV, ""),
            self.shape.sql(),
        ))?;
        stage.execute("VACUUM (ANALYZE) kept.orders")?;
        if self.shape == Shape::HalfFull {
            stage.execute("VACUUM (ANALYZE) target")?;
        }
        stage.execute("CHECKPOINT")?;
        set_fsync(stage, self.syncs)?;
        let sample = meter::statement(&mut stage.connect()?, &self.sql(stage));
        set_fsync(stage, false)?;
        if self.shape == Shape::Refusing {
            let logged = answer(
                &mut stage.connect()?,
                "SELECT count(*) = max(rownum) FROM rejects",
            )?;
            ensure!(logged == "t", "the error table lacks rows");
        }
        let answer = check.then(|| checksum(stage, "target")).transpose()?;
        Ok(Sample { answer, ..sample? })
    }

    fn sql(self, stage: &Stage) -> String {
        let curl = stage.curl(self.data, Route::Near, self.data.file_name());
        let copy = |table: &str| format!("COPY {table} FROM PROGRAM '{curl}' (FORMAT csv)");
        let truncate = if self.shape == Shape::Truncated {
            "TRUNCATE target;"
        } else {
            ""
        };
        match self.way {
            Way::Load(arguments) => format!(
                "{truncate} SELECT count(*) FROM bucket_fdw.load('source', 'target'{arguments})"
            ),
            Way::Copy => format!("{truncate} {}", copy("target")),
            Way::Staging => {
                let names = LINEITEM
                    .split(", ")
                    .filter_map(|column| column.split(' ').next());
                let others = names.filter(|name| !KEY.contains(name));
                let set = Vec::from_iter(others.map(|name| format!("{name} = excluded.{name}")));
                format!(
                    "CREATE UNLOGGED TABLE staging (LIKE target); {};
                     INSERT INTO target TABLE staging ON CONFLICT (l_orderkey, l_linenumber) DO UPDATE SET {}",
                    copy("staging"),
                    set.join(", ")
                )
            }
        }
    }
}

impl Shape {
    fn sql(self) -> String {
        let plain = format!("CREATE TABLE target ({LINEITEM});");
        let month = |number: usize| format!("'{}-{}-1'", 1992 + number / 12, 1 + number % 12);
        let monthly = || {
            let bounds = (0..MONTHS)
                .map(|number| format!("FROM ({}) TO ({})", month(number), month(number + 1)));
            partitioned("RANGE (l_shipdate)", bounds)
        };
        match self {
            Self::Bare => plain,
            Self::Partitioned => monthly(),
            Self::Referring => plain + FOREIGN_KEY,
            Self::Indexed | Self::Truncated => plain + KEY + INDEXES,
            Self::All => monthly() + &KEY.replace(')', ", l_shipdate)") + INDEXES + FOREIGN_KEY,
            Self::Constrained => plain + KEY + FOREIGN_KEY + CHECK,
            Self::Refusing => plain + &CHECK.replace('>', "<"),
            Self::HalfFull => {
                let columns = LINEITEM
                    .split(", ")
                    .filter_map(|column| column.split(' ').next());
                let values = Vec::from_iter(columns)
                    .join(", ")
                    .replace("l_tax", "l_tax + 1");
                format!(
                    "{plain} INSERT INTO target SELECT {values} FROM clean WHERE l_orderkey % 2 = 0; {KEY}"
                )
            }
            Self::Hashed(count) => {
                let bounds =
                    (0..count).map(|number| format!("WITH (MODULUS {count}, REMAINDER {number})"));
                partitioned("HASH (l_orderkey)", bounds)
            }
        }
    }
}

fn partitioned(by: &str, bounds: impl Iterator<Item = String>) -> String {
    let part = |(number, bounds)| {
        format!("CREATE TABLE part_{number} PARTITION OF target FOR VALUES {bounds};")
    };
    format!(
        "CREATE TABLE target ({LINEITEM}) PARTITION BY {by}; {}",
        String::from_iter(bounds.enumerate().map(part))
    )
}

fn foreign_table(name: &str, data: Data, options: &str) -> String {
    let location = format!("s3://{BUCKET}/{}/", data.name());
    format!(
        "CREATE FOREIGN TABLE {name} ({LINEITEM}) SERVER near OPTIONS (location '{location}', format 'csv'{options});"
    )
}

fn set_fsync(stage: &Stage, is_on: bool) -> Result<()> {
    stage.execute(&format!("ALTER SYSTEM SET fsync = {is_on}"))?;
    stage.execute("SELECT pg_reload_conf()")?;
    let is_set = format!("SELECT current_setting('fsync')::bool = {is_on}");
    while answer(&mut stage.connect()?, &is_set)? != "t" {}
    Ok(())
}
