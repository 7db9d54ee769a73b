//! Turns samples into each row's figures and verdict, and those into Markdown tables.

use super::Samples;
use super::meter::Sample;
use super::rows::{Row, Target};

const MOST_MEGABYTES: f64 = 200.0;
/// How much more memory, and time, ten times the data may take.
const FLAT: f64 = 1.5;
const LINEAR: f64 = 12.0;
/// A quarter more than the default budget, for the backend itself.
const MOST_STRAINED_MEGABYTES: f64 = 320.0;
const MOST_KEPT_MEGABYTES: f64 = 60.0;

pub struct Outcome<'a> {
    pub row: &'a Row,
    /// Ours and the peer's.
    pub figures: Result<(Figure, Figure), String>,
}

pub struct Figure {
    /// The median.
    pub seconds: f64,
    /// The highest.
    peak_megabytes: f64,
    kept_megabytes: f64,
    stored_bytes: Option<u64>,
}

impl Figure {
    fn of(samples: &[Sample]) -> Self {
        let mut times: Vec<_> = samples.iter().map(|sample| sample.seconds).collect();
        times.sort_by(f64::total_cmp);
        let most = |bytes: fn(&Sample) -> u64| {
            samples.iter().map(bytes).max().unwrap_or_default() as f64 / 1e6
        };
        Self {
            seconds: f64::midpoint(times[(times.len() - 1) / 2], times[times.len() / 2]),
            peak_megabytes: most(|sample| sample.peak_bytes),
            kept_megabytes: most(|sample| sample.kept_bytes),
            stored_bytes: samples[0].stored_bytes,
        }
    }

    fn time(&self) -> String {
        let size = self
            .stored_bytes
            .map(|bytes| format!(", {:.0} MB", bytes as f64 / 1e6));
        format!("{:.2} s{}", self.seconds, size.unwrap_or_default())
    }
}

impl<'a> Outcome<'a> {
    pub fn of(row: &'a Row, samples: &Samples) -> Self {
        let figures = || {
            let (ours, peer) = (samples[&row.ours].as_ref()?, samples[&row.peer].as_ref()?);
            if matches!(row.target, Target::Linear | Target::FlatMemory) {
                agree(ours.iter()).and_then(|()| agree(peer.iter()))?;
            } else {
                agree(ours.iter().chain(peer))?;
            }
            Ok((Figure::of(ours), Figure::of(peer)))
        };
        Self {
            row,
            figures: figures(),
        }
    }

    fn line(&self) -> String {
        let Row {
            name,
            peer_name,
            target,
            ..
        } = self.row;
        let (ours, peer) = match &self.figures {
            Ok(figures) => figures,
            Err(error) => {
                let error = error.lines().next().unwrap_or_default().replace('|', "\\|");
                return format!("| {name} | FAILED: {error} |\n");
            }
        };
        let (long, fast) = (ours.seconds / peer.seconds, peer.seconds / ours.seconds);
        let as_fast = format!("{fast:.1}× as fast");
        let as_long = format!("{long:.2}× the time");
        let at_most = |times| judged(format!("at most {times}×"), long <= times);
        let (ratio, target) = match *target {
            Target::Open => (as_fast, "none".to_owned()),
            Target::TimesAsFast(times) => (as_fast, judged(format!("{times}×"), fast >= times)),
            Target::TimesAsLong(times) => (as_long, at_most(times)),
            Target::Linear => (as_long, at_most(LINEAR)),
            Target::BoundedMemory => {
                let (peak, kept) = (ours.peak_megabytes, ours.kept_megabytes);
                let target = judged(
                    format!("under {MOST_STRAINED_MEGABYTES} and {MOST_KEPT_MEGABYTES} MB"),
                    peak < MOST_STRAINED_MEGABYTES && kept < MOST_KEPT_MEGABYTES,
                );
                let time = ours.time();
                return format!("| {name} | {time} | {peak:.0} MB | {kept:.0} MB | {target} |\n");
            }
            Target::FlatMemory => {
                let (large, small) = (ours.peak_megabytes, peer.peak_megabytes);
                let target = format!("under {MOST_MEGABYTES} MB and at most {FLAT}×");
                let target = judged(target, large < MOST_MEGABYTES && large <= small * FLAT);
                let growth = large / small;
                return format!(
                    "| {name} | {large:.0} MB | {small:.0} MB | {growth:.2}× | {target} |\n"
                );
            }
        };
        format!(
            "| {name} | {} | {peer_name} | {} | {ratio} | {target} |\n",
            ours.time(),
            peer.time()
        )
    }
}

fn judged(target: String, met: bool) -> String {
    format!("{target}: {}", if met { "met" } else { "**missed**" })
}

fn agree<'a>(samples: impl Iterator<Item = &'a Sample>) -> Result<(), String> {
    let mut answers: Vec<_> = samples
        .filter_map(|sample| sample.answer.as_ref())
        .collect();
    answers.dedup();
    match answers.len() {
        0 | 1 => Ok(()),
        _ => Err(format!("the results differ: {answers:?}")),
    }
}

pub fn tables(outcomes: &[Outcome]) -> String {
    const TIME: &str = "\n| Work | bucket_fdw | Against | Its time | Ratio | Target |\n|---|--:|---|--:|--:|---|\n";
    const MEMORY: &str =
        "\n| Work | Peak | At a tenth of the data | Ratio | Target |\n|---|--:|--:|--:|---|\n";
    const BUDGET: &str =
        "\n| Work | Time | Peak | Kept afterwards | Target |\n|---|--:|--:|--:|---|\n";
    let heading_of = |outcome: &Outcome| match outcome.row.target {
        Target::FlatMemory => MEMORY,
        Target::BoundedMemory => BUDGET,
        _ => TIME,
    };
    let mut text = String::new();
    for heading in [TIME, MEMORY, BUDGET] {
        let below = outcomes.iter().filter(|one| heading_of(one) == heading);
        let lines: String = below.map(Outcome::line).collect();
        if !lines.is_empty() {
            text += heading;
            text += &lines;
        }
    }
    text
}
