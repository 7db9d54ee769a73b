//! A copy of PostgreSQL's programs, libraries and shared files, to install the extension into.
//!
//! PostgreSQL finds its folders relative to its own executable, so a copy that keeps their
//! layout works from anywhere, and nothing system-wide is touched.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::PgConfig;
use crate::extension::{Extension, below};
use crate::folders::{create_readable, scratch, write_readable};
use crate::process::{isolate, server_user};

/// Large, and of no use to a throwaway server.
const LEFT_OUT: [&str; 6] = ["bitcode", "doc", "locale", "man", "pgxs", "terminfo"];

#[derive(Clone)]
pub struct Installation {
    pub pg_config: PgConfig,
    /// Stands for `/`.
    pub root: PathBuf,
}

impl Installation {
    pub fn with_extension(pg_config: &PgConfig, extension: &Extension) -> Result<Self> {
        let installation = Self::without_extension(pg_config)?;
        extension.install(pg_config, &installation.root)?;
        Ok(installation)
    }

    pub fn without_extension(pg_config: &PgConfig) -> Result<Self> {
        let root = scratch("postgres")?;
        for folder in [&pg_config.bindir, &pg_config.pkglibdir, &pg_config.sharedir] {
            mirror(folder, &below(&root, folder))
                .with_context(|| format!("could not copy {}", folder.display()))?;
        }
        let installation = Self {
            pg_config: pg_config.clone(),
            root,
        };
        if pg_config.bindir.with_file_name("conda-meta").exists() {
            installation.rewrite_folders()?;
        }
        Ok(installation)
    }

    /// A conda build ignores where it runs from: its folders are strings in the executable, padded
    /// so that the installer can rewrite them. This does the same to our copy.
    fn rewrite_folders(&self) -> Result<()> {
        let server = self.program("postgres");
        let mut code = fs::read(&server)?;
        for folder in [&self.pg_config.pkglibdir, &self.pg_config.sharedir] {
            let new = below(&self.root, folder).into_os_string().into_vec();
            let mut old = folder.clone().into_os_string().into_vec();
            old.resize(new.len() + 1, 0);
            let at = code.windows(old.len()).position(|found| found == old);
            let at = at.with_context(|| format!("no room to move {}", folder.display()))?;
            code[at..at + new.len()].copy_from_slice(&new);
        }
        // It may be a link to the original.
        fs::remove_file(&server)?;
        fs::write(&server, code)?;
        Ok(fs::set_permissions(server, Permissions::from_mode(0o755))?)
    }

    /// Lets `CREATE EXTENSION bucket_fdw VERSION …` run the install script of another version.
    pub fn add_version(&self, version: &str, script: &Path) -> Result<()> {
        let scripts = below(&self.root, &self.pg_config.sharedir).join("extension");
        let name = format!("bucket_fdw--{version}.sql");
        write_readable(&scripts.join(name), fs::read(script)?)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        below(&self.root, &self.pg_config.bindir).join(name)
    }

    /// One of PostgreSQL's programs, to be run as the server's user.
    pub(super) fn server_command(&self, name: &str) -> Command {
        let mut command = Command::new(self.program(name));
        as_server_user(isolate(&mut command).current_dir("/"));
        command
    }
}

pub(super) fn as_server_user(command: &mut Command) {
    if let Some(id) = server_user() {
        command.uid(id).gid(id);
    }
}

fn mirror(from: &Path, to: &Path) -> Result<()> {
    create_readable(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let (source, target) = (entry.path(), to.join(&name));
        // An installed copy of the extension must be neither used nor, through a link, overwritten.
        if LEFT_OUT.contains(&name.as_str()) || name.starts_with("bucket_fdw") || target.exists() {
            continue;
        }
        if entry.file_type()?.is_dir() {
            mirror(&source, &target)?;
        } else if source.is_file() {
            link_or_copy(&source.canonicalize()?, &target)?;
        } else if let Ok(folder) = source.canonicalize() {
            symlink(folder, target)?;
        }
    }
    Ok(())
}

/// Gives a file a second name that every user can read, sharing its bytes where that is possible.
pub(crate) fn link_or_copy(source: &Path, target: &Path) -> Result<()> {
    let metadata = fs::metadata(source).with_context(|| format!("no {}", source.display()))?;
    let readable = metadata.permissions().mode() & 0o004 != 0;
    if !(readable && fs::hard_link(source, target).is_ok()) {
        let _ = fs::remove_file(target);
        fs::copy(source, target)?;
        fs::set_permissions(target, Permissions::from_mode(0o755))?;
    }
    Ok(())
}
