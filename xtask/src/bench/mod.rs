//! `cargo xtask bench`: us and the peers, in turn, on one PostgreSQL and one MinIO.
//!
//! ```text
//! rows (what is compared, and the target) ─► work (timed once a round) ─► report, chart
//!                                              └─ stage (servers) ◄─ data (generated, cached)
//! ```

mod chart;
mod data;
mod elsewhere;
mod gpfdist;
mod grouping;
mod lakes;
mod link;
mod logs;
mod meter;
mod real_tables;
mod report;
mod rows;
mod stage;
mod strain;
mod work;
mod workbook;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bucket_rig::{Extension, Installation};

use crate::{Arguments, setup};
use meter::Sample;
use report::Outcome;
use rows::Row;
use stage::Stage;
use work::Work;

/// The runs of each piece of work, or why it failed.
type Samples = HashMap<Work, Result<Vec<Sample>, String>>;

pub fn run(mut arguments: Arguments) -> Result<()> {
    let postgres = arguments.option("--pg")?;
    let scale: f64 = arguments.option("--scale")?.unwrap_or(1.0);
    let runs: usize = arguments.option("--runs")?.unwrap_or(3);
    let profile: String = arguments.option("--profile")?.unwrap_or("release".into());
    let chart: Option<PathBuf> = arguments.option("--chart")?;
    let filter = arguments.finish_with_filter()?.unwrap_or_default();
    ensure!(
        scale >= 0.001 && runs > 0,
        "--scale starts at 0.001, and --runs at 1"
    );
    let mut rows = rows::all();
    rows.retain(|row| row.name.to_lowercase().contains(&filter.to_lowercase()));
    ensure!(!rows.is_empty(), "no row's name holds {filter:?}");

    let pg_config = setup::postgres(postgres)?;
    setup::packages(&["curl", "gzip", "rclone", "zip"])?;
    let extension = Extension::build(&pg_config, &profile)?;
    let stage = Stage::start(
        &Installation::with_extension(&pg_config, &extension)?,
        scale,
    )?;
    let samples = measure(&stage, &rows, runs);

    let outcomes: Vec<_> = rows.iter().map(|row| Outcome::of(row, &samples)).collect();
    let setting = format!(
        "Scale {scale}, {} cores of {}, {} with fsync off, MinIO on loopback",
        std::thread::available_parallelism()?,
        processor(),
        pg_config.version
    );
    println!("{setting}, profile {profile}. Medians of {runs} runs; the slowest work runs once.");
    print!("{}", report::tables(&outcomes));
    if let Some(file) = chart {
        std::fs::write(file, chart::draw(&outcomes))?;
    }
    ensure!(
        outcomes.iter().all(|outcome| outcome.figures.is_ok()),
        "some rows failed"
    );
    Ok(())
}

/// Each round runs everything once, so that a slow spell of the machine strikes all alike.
fn measure(stage: &Stage, rows: &[Row], runs: usize) -> Samples {
    let mut samples = Samples::new();
    for round in 0..runs {
        for work in rows.iter().flat_map(|row| [row.ours, row.peer]) {
            let entry = samples.entry(work).or_insert(Ok(Vec::new()));
            let Ok(taken) = entry else { continue };
            if taken.len() > round || (round > 0 && work.is_slow()) {
                continue;
            }
            match work.run(stage, round == 0) {
                Ok(sample) => {
                    eprintln!("round {}: {:7.2} s  {work:?}", round + 1, sample.seconds);
                    taken.push(sample);
                }
                Err(error) => {
                    eprintln!("{work:?} failed: {error:#}");
                    *entry = Err(format!("{error:#}"));
                }
            }
        }
    }
    samples
}

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    name.map_or(std::env::consts::ARCH, |(_, name)| name)
        .to_owned()
}
