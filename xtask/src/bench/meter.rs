//! Times a statement, and watches the memory of the backend that runs it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use postgres::{Client, SimpleQueryMessage};

#[derive(Default)]
pub struct Sample {
    pub seconds: f64,
    /// The backend's resident memory, shared buffers aside.
    pub peak_bytes: u64,
    /// The same, of the idle session afterwards.
    pub kept_bytes: u64,
    /// What must equal the peer's.
    pub answer: Option<String>,
    /// The size of an export.
    pub stored_bytes: Option<u64>,
}

/// The cells of a statement's result, joined by commas as DuckDB prints them.
pub fn answer(client: &mut Client, sql: &str) -> Result<String> {
    let mut cells = Vec::new();
    for message in client.simple_query(sql)? {
        if let SimpleQueryMessage::Row(row) = message {
            cells.extend((0..row.len()).map(|at| row.get(at).unwrap_or("NULL").to_owned()));
        }
    }
    Ok(cells.join(","))
}

pub fn time(work: impl FnOnce() -> Result<String>) -> Result<Sample> {
    let start = Instant::now();
    let answer = Some(work()?);
    Ok(Sample {
        seconds: start.elapsed().as_secs_f64(),
        answer,
        ..Sample::default()
    })
}

fn status_file(client: &mut Client) -> Result<String> {
    let pid = answer(client, "SELECT pg_backend_pid()")?;
    Ok(format!("/proc/{pid}/status"))
}

/// For [`Sample::kept_bytes`].
pub fn kept_bytes(client: &mut Client) -> Result<u64> {
    // Helper threads stay for two seconds.
    std::thread::sleep(Duration::from_secs(3));
    let status = std::fs::read_to_string(status_file(client)?)?;
    Ok(bytes(&status, "VmRSS:")? - bytes(&status, "RssShmem:")?)
}

/// Runs `sql` in a session that has done no other heavy work.
pub fn statement(client: &mut Client, sql: &str) -> Result<Sample> {
    let status = status_file(client)?;
    let (running, finished) = channel::<()>();
    let watcher = std::thread::spawn(move || {
        // The kernel's high-water mark misses no spike, but shared buffers touched later hide one.
        let mut peak = 0;
        loop {
            let pause = finished.recv_timeout(Duration::from_millis(50));
            let status = std::fs::read_to_string(&status)?;
            let private = bytes(&status, "VmHWM:")?.saturating_sub(bytes(&status, "RssShmem:")?);
            peak = private.max(peak);
            if pause != Err(RecvTimeoutError::Timeout) {
                return anyhow::Ok(peak);
            }
        }
    });
    let sample = time(|| answer(client, sql));
    drop(running);
    let peak_bytes = watcher.join().expect("the watcher does not panic");
    let sample = sample?;
    Ok(Sample {
        peak_bytes: peak_bytes?,
        ..sample
    })
}

fn bytes(status: &str, field: &str) -> Result<u64> {
    let value = status.lines().find_map(|line| line.strip_prefix(field));
    let kilobytes = value.with_context(|| format!("the kernel reports no {field}"))?;
    Ok(kilobytes.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
}
