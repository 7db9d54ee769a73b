//! `cargo xtask test`: the engine's tests, then everything that goes through SQL.

use anyhow::{Result, ensure};
use bucket_rig::extension::{cargo, cargo_for};
use bucket_rig::{Extension, PgConfig, tools};

use crate::{Arguments, setup};

/// The independent readers and writers that tests compare us with.
const TEST_PACKAGES: [&str; 7] = [
    "bzip2",
    "curl",
    "lz4",
    "python3-venv",
    "xz-utils",
    "zip",
    "zstd",
];

pub fn run(mut arguments: Arguments) -> Result<()> {
    let postgres = arguments.option("--pg")?;
    let store = arguments.choice("--store", &["embedded", "minio", "seaweedfs"])?;
    let suite = arguments.choice("--suite", &["all", "unit", "e2e"])?;
    let areas: Option<String> = arguments.option("--areas")?;
    let filter = arguments.finish_with_filter()?;
    let pg_config = setup::postgres(postgres)?;
    setup::packages(&TEST_PACKAGES)?;

    let mut suites = Vec::new();
    if suite != "e2e" {
        suites.push(("unit", cargo_for(&pg_config, "test")));
    }
    if suite != "unit" {
        // Fetched now, so that a slow download does not count as a hung test.
        tools::python()?;
        if (areas.as_ref()).is_none_or(|areas| areas.split(',').any(|area| area == "stores")) {
            for install in [tools::azurite, tools::openssh, tools::rclone] {
                install()?;
            }
        }
        match store {
            "minio" => drop(tools::minio()?),
            "seaweedfs" => drop(tools::seaweedfs()?),
            _ => {}
        }
        let mut e2e = cargo();
        e2e.args(["test", "--package", "bucket_e2e"])
            .env(PgConfig::VARIABLE, &pg_config.path)
            .env(
                "BUCKET_LIBRARY",
                Extension::build(&pg_config, "dev")?.library,
            )
            .env("BUCKET_STORE", store);
        for area in areas.iter().flat_map(|areas| areas.split(',')) {
            e2e.args(["--test", area]);
        }
        suites.push(("end-to-end", e2e));
    }

    let mut failed = Vec::new();
    for (name, mut command) in suites {
        eprintln!(
            "{name} tests, on {} and the {store} store",
            pg_config.version
        );
        if !command
            .arg("--no-fail-fast")
            .args(&filter)
            .status()?
            .success()
        {
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "{} tests failed", failed.join(" and "));
    Ok(())
}
