//! Programs that Debian does not package: found on `PATH`, or installed into the cache.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::folders::cached;
use crate::process::output;

pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join(program));
    candidates.find(|file| file.is_file())
}

/// The prefix of a cached conda-forge environment that holds `packages`.
pub fn conda_environment(name: &str, packages: &[&str]) -> Result<PathBuf> {
    cached(name, |prefix| {
        let micromamba = on_path("micromamba")
            .with_context(|| format!("put {name} or micromamba, which can install it, on PATH"))?;
        eprintln!("installing {} from conda-forge", packages.join(" "));
        let mut create = Command::new(micromamba);
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        output(create.arg(prefix).args(packages)).map(drop)
    })
}

fn program(name: &str, packages: &[&str]) -> Result<PathBuf> {
    match on_path(name) {
        Some(found) => Ok(found),
        None => Ok(conda_environment(name, packages)?.join("bin").join(name)),
    }
}

pub fn minio() -> Result<PathBuf> {
    program("minio", &["minio-server"])
}

pub fn seaweedfs() -> Result<PathBuf> {
    program("weed", &["seaweedfs"])
}

pub fn rclone() -> Result<PathBuf> {
    program("rclone", &["rclone"])
}

/// The `bin` folder of OpenSSH. Debian's package would start a server of its own on every address.
pub fn openssh() -> Result<PathBuf> {
    Ok(conda_environment("openssh", &["openssh", "nss_wrapper"])?.join("bin"))
}

pub fn node() -> Result<PathBuf> {
    match (on_path("node"), on_path("npm")) {
        (Some(node), Some(_)) => Ok(node),
        _ => Ok(conda_environment("node", &["nodejs=22"])?.join("bin/node")),
    }
}

/// The script that starts Azurite's blob service under [`node`].
pub fn azurite() -> Result<PathBuf> {
    let node = node()?;
    let prefix = cached("azurite", |folder| {
        eprintln!("installing azurite into {}", folder.display());
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path =
            (node.parent().map(PathBuf::from).into_iter()).chain(std::env::split_paths(&path));
        let mut npm = Command::new("npm");
        npm.env("PATH", std::env::join_paths(path)?);
        npm.args([
            "install",
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
            "--prefix",
        ]);
        output(npm.arg(folder).arg("azurite@3.35.0")).map(drop)
    })?;
    Ok(prefix.join("node_modules/.bin/azurite-blob"))
}

pub fn duckdb() -> Result<PathBuf> {
    program(
        "duckdb",
        &["duckdb-cli=1.5.1", "duckdb-extension-httpfs=1.5.1"],
    )
}

/// The independent readers and writers that tests compare us with.
const PYTHON_PEERS: [&str; 6] = [
    "deltalake",
    "duckdb",
    "fastavro[codecs]",
    "openpyxl",
    "pyarrow",
    "pyiceberg[sql-sqlite,pyiceberg-core]",
];

/// A Python interpreter that can import the [`PYTHON_PEERS`].
pub fn python() -> Result<PathBuf> {
    python_with("peers", &PYTHON_PEERS)
}

/// The interpreter of a cached virtual environment that holds `packages`.
pub fn python_with(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let environment = cached(&format!("python-{name}"), |folder| {
        eprintln!("installing {packages:?} into {}", folder.display());
        output(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        let mut pip = Command::new(folder.join("bin/pip"));
        output(pip.args(["install", "--quiet"]).args(packages)).map(drop)
    })?;
    Ok(environment.join("bin/python"))
}
