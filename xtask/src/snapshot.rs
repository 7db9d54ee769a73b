//! `cargo xtask snapshot`: records what a released version stores, for the tests of the upgrade.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bucket_rig::folders::{files_below, workspace};
use bucket_rig::process::output;
use bucket_rig::{
    ACCESS_KEY, Cluster, ClusterOptions, Embedded, Extension, Installation, SECRET_KEY, Store,
};

use crate::{Arguments, setup};

pub fn run(mut arguments: Arguments) -> Result<()> {
    let postgres = arguments.option("--pg")?;
    let library: Option<PathBuf> = arguments.option("--library")?;
    let version = arguments.finish_with_filter()?;
    let (library, version) = (library.zip(version)).context("name a version and its --library")?;
    let folder = workspace().join("tests/e2e/tests/upgrade").join(&version);

    let pg_config = setup::postgres(postgres)?;
    let installation = Installation::with_extension(&pg_config, &Extension { library })?;
    installation.add_version(&version, &folder.join("install.sql"))?;
    let cluster = Cluster::start(&installation, ClusterOptions::default())?;
    let store = store_with_inputs(&folder.join("objects/drop"))?;

    let mut psql = cluster.tool("psql", "postgres");
    psql.args([
        "--no-psqlrc".to_owned(),
        "--set=ON_ERROR_STOP=1".to_owned(),
        format!("--set=endpoint={}", store.endpoint()),
        format!("--set=access_key={ACCESS_KEY}"),
        format!("--set=secret_key={SECRET_KEY}"),
        format!("--command=CREATE EXTENSION bucket_fdw VERSION '{version}'"),
        "--file=-".to_owned(),
    ]);
    output(psql.stdin(File::open(folder.join("make.sql"))?))?;

    let dump = output(&mut cluster.tool("pg_dump", "postgres"))?;
    let dump = without_comments(&dump).replace(&store.endpoint(), "$ENDPOINT");
    fs::write(folder.join("dump.sql"), dump)?;
    for kind in ["error_log", "persistent_error_log"] {
        let files = files_below(&cluster.data_folder().join("bucket_fdw").join(kind));
        ensure!(files.len() == 1, "make.sql must leave one file in {kind}");
        fs::write(folder.join(kind), fs::read(&files[0])?)?;
    }
    save_exports(&store, &folder.join("objects/out"))
}

fn store_with_inputs(inputs: &Path) -> Result<Embedded> {
    let store = Embedded::start()?;
    store.create_bucket("drop")?;
    store.create_bucket("out")?;
    for file in files_below(inputs) {
        let key = file.strip_prefix(inputs)?.to_string_lossy();
        store.put("drop", &key, fs::read(&file)?.into())?;
    }
    Ok(store)
}

/// Also without the commands that an older psql does not know.
fn without_comments(dump: &str) -> String {
    let left_out = ["--", "\\restrict ", "\\unrestrict "];
    (dump.split_inclusive('\n'))
        .filter(|line| *line != "\n" && !left_out.iter().any(|start| line.starts_with(start)))
        .collect()
}

fn save_exports(store: &Embedded, folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    for key in store.list("out", "")? {
        let file = folder.join(&key);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, store.get("out", &key)?.context("an object is gone")?)?;
    }
    Ok(())
}
