//! Loads from the tests' stand-in for gpfdist, and `COPY` of the same file from the disk.

use std::sync::LazyLock;

use anyhow::Result;
use bucket_rig::Store;
use bucket_rig::folders::{scratch, write_readable};
use bucket_rig::peers::Gpfdist;

use super::data::LINEITEM;
use super::meter::{self, Sample};
use super::stage::BUCKET;
use super::work::{Job, checksum};

fn content(job: &Job) -> Result<Vec<u8>> {
    let object = format!("{}/{}", job.data.name(), job.data.file_name());
    Ok(job
        .stage
        .store
        .get(BUCKET, &object)?
        .unwrap_or_default()
        .into())
}

fn fill(job: &Job, sql: &str) -> Result<Sample> {
    (job.stage).execute(&format!("CREATE UNLOGGED TABLE target ({LINEITEM})"))?;
    let sample = meter::statement(&mut job.stage.connect()?, sql)?;
    Ok(Sample {
        answer: Some(checksum(job.stage, "target")?),
        ..sample
    })
}

pub fn insert(job: &Job) -> Result<Sample> {
    static SERVER: LazyLock<Gpfdist> = LazyLock::new(|| Gpfdist::start().expect("a free port"));
    SERVER.put("data.csv", content(job)?);
    job.stage.execute(&format!(
        "CREATE FOREIGN TABLE source ({LINEITEM}) SERVER near
           OPTIONS (location 'gpfdist://{}/data.csv', format 'csv')",
        SERVER.host()
    ))?;
    let sample = fill(job, "INSERT INTO target SELECT * FROM source");
    SERVER.put("data.csv", "");
    sample
}

pub fn copy_file(job: &Job) -> Result<Sample> {
    let file = scratch("files")?.join(job.data.file_name());
    write_readable(&file, content(job)?)?;
    let sql = format!("COPY target FROM '{}' (FORMAT csv)", file.display());
    let sample = fill(job, &sql);
    std::fs::remove_file(file)?;
    sample
}
