//! A running throwaway cluster.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use postgres::error::SqlState;
use postgres::{Client, Config, NoTls};

use super::installation::as_server_user;
use super::{Installation, PgConfig};
use crate::folders::{cached, scratch, workspace};
use crate::process::{Daemon, isolate, on_free_port, output, server_user, wait_for};

pub const SUPERUSER: &str = "postgres";

const INITDB: [&str; 6] = [
    "--username=postgres",
    "--auth=trust",
    "--encoding=UTF8",
    "--locale=C",
    "--no-sync",
    "--no-instructions",
];

/// How a cluster differs from `pg_test_config/postgresql.conf`.
#[derive(Clone, Default)]
pub struct ClusterOptions {
    overlay: Option<String>,
    settings: Vec<(String, String)>,
    environment: Vec<(String, String)>,
}

impl ClusterOptions {
    /// Adds the settings of another file in `pg_test_config/`.
    pub fn overlay(mut self, file: &str) -> Self {
        self.overlay = Some(file.to_owned());
        self
    }

    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets a variable for the server, whose environment is otherwise empty.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }
}

/// Listens on loopback and trusts every role. Dropping it stops the server and removes its data.
pub struct Cluster {
    installation: Installation,
    options: ClusterOptions,
    folder: PathBuf,
    port: u16,
    server: std::sync::Mutex<Option<Daemon>>,
    /// Any crash in the log up to here was asked for.
    excused: AtomicU64,
}

impl Cluster {
    pub fn start(installation: &Installation, options: ClusterOptions) -> Result<Self> {
        let folder = server_folder()?;
        copy_tree(&empty_cluster(installation)?, &folder.join("data"))?;
        give_to_server(&folder)?;
        Self::start_in(installation, options, folder)
    }

    /// A hot standby that streams from this cluster, from a backup taken now.
    pub fn standby(&self) -> Result<Self> {
        let folder = server_folder()?;
        let mut backup = self.installation.server_command("pg_basebackup");
        backup.args([
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--no-manifest",
        ]);
        backup.envs(self.client_environment("postgres"));
        output(backup.arg("--pgdata").arg(folder.join("data")))?;
        Self::start_in(&self.installation, self.options.clone(), folder)
    }

    fn start_in(
        installation: &Installation,
        options: ClusterOptions,
        folder: PathBuf,
    ) -> Result<Self> {
        let files = ["postgresql.conf"]
            .into_iter()
            .chain(options.overlay.as_deref());
        let mut settings = String::new();
        for file in files {
            settings += &fs::read_to_string(workspace().join("pg_test_config").join(file))?;
        }
        fs::write(folder.join("data/postgresql.conf"), settings)?;
        let installation = installation.clone();
        let mut cluster = Self {
            installation,
            options,
            folder,
            port: 0,
            server: None.into(),
            excused: 0.into(),
        };
        on_free_port(|port| {
            cluster.port = port;
            fs::write(cluster.log_file(), "")?;
            cluster.launch()
        })?;
        Ok(cluster)
    }

    fn launch(&self) -> Result<()> {
        let mut command = Daemon::command(&self.installation.program("postgres"), "QUIT");
        as_server_user(&mut command);
        command
            .arg("-D")
            .arg(self.data_folder())
            .args(["-p", &self.port.to_string()]);
        for (name, value) in &self.options.settings {
            command.arg("-c").arg(format!("{name}={value}"));
        }
        command.envs(self.options.environment.iter().cloned());
        let start = self.log_position();
        let mut server = Daemon::start(&mut command, &self.log_file())?;
        wait_for("PostgreSQL to start", || {
            ensure!(
                !server.has_exited(),
                "PostgreSQL did not start:\n{}",
                self.log_since(start)
            );
            Ok(self
                .log_since(start)
                .contains("is ready to accept")
                .then_some(()))
        })?;
        *self.server.lock().unwrap() = Some(server);
        Ok(())
    }

    /// Shuts down cleanly and starts again on the same port.
    pub fn restart(&self) -> Result<()> {
        self.stop_with("INT");
        self.launch()
    }

    /// Stops with no checkpoint and starts again, so that recovery empties the unlogged tables.
    pub fn crash(&self) -> Result<()> {
        self.stop_with("QUIT");
        self.launch()
    }

    /// Sends `kill -9` to one of its backends, and starts again.
    pub fn kill(&self, backend: i32) -> Result<()> {
        output(Command::new("sh").args(["-c", &format!("kill -9 {backend}")]))?;
        self.crash()?;
        self.excused.store(self.log_position(), Ordering::Relaxed);
        Ok(())
    }

    /// Moves to a new data folder with `pg_upgrade`, of the same version, and starts again.
    pub fn pg_upgrade(&self) -> Result<()> {
        self.stop_with("INT");
        let (old, new) = (self.folder.join("old"), self.data_folder());
        fs::rename(&new, &old)?;
        copy_tree(&empty_cluster(&self.installation)?, &new)?;
        fs::copy(old.join("postgresql.conf"), new.join("postgresql.conf"))?;
        give_to_server(&new)?;
        let mut upgrade = self.installation.server_command("pg_upgrade");
        (upgrade.current_dir(&self.folder))
            .args(["--username", SUPERUSER, "--link", "--no-sync"])
            .env("PGBINOLD", self.installation.program(""))
            .envs([("PGDATAOLD", old), ("PGDATANEW", new)]);
        output(&mut upgrade)?;
        self.launch()
    }

    fn stop_with(&self, signal: &str) {
        let server = self.server.lock().unwrap().take();
        if let Some(server) = server {
            server.stop_with(signal);
        }
    }

    /// Writes a file below the data folder, as the server would have.
    pub fn write_file(&self, path: &str, content: &[u8]) -> Result<()> {
        let file = self.data_folder().join(path);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, content)?;
        give_to_server(
            &self
                .data_folder()
                .join(path.split('/').next().unwrap_or(path)),
        )
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.join("data")
    }

    pub fn pg_config(&self) -> &PgConfig {
        &self.installation.pg_config
    }

    pub fn client_config(&self, database: &str, user: &str) -> Config {
        let mut config = Config::new();
        config
            .host("127.0.0.1")
            .port(self.port)
            .dbname(database)
            .user(user);
        config
    }

    pub fn connect(&self, database: &str) -> Result<Client> {
        connect_when_ready(&self.client_config(database, SUPERUSER))
    }

    /// `psql`, `pg_dump` or the like, set to connect to `database` as the superuser.
    pub fn tool(&self, name: &str, database: &str) -> Command {
        let mut command = Command::new(self.installation.program(name));
        isolate(&mut command).envs(self.client_environment(database));
        command
    }

    fn client_environment(&self, database: &str) -> [(&str, String); 4] {
        [
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", SUPERUSER.to_owned()),
            ("PGDATABASE", database.to_owned()),
        ]
    }

    fn log_file(&self) -> PathBuf {
        self.folder.join("log")
    }

    /// Where the server's next log line will start.
    pub fn log_position(&self) -> u64 {
        fs::metadata(self.log_file()).map_or(0, |file| file.len())
    }

    pub fn log_since(&self, position: u64) -> String {
        let mut bytes = Vec::new();
        let mut file = fs::File::open(self.log_file()).expect("the server has a log");
        file.seek(SeekFrom::Start(position))
            .and_then(|_| file.read_to_end(&mut bytes))
            .expect("the server's log is readable");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The log around the first crash of a server process after `position`, if there was one.
    pub fn crash_since(&self, position: u64) -> Option<String> {
        const SIGNS: [&str; 3] = [
            "was terminated by signal",
            "terminating any other active server processes",
            " PANIC: ",
        ];
        let log = self.log_since(position.max(self.excused.load(Ordering::Relaxed)));
        let lines: Vec<_> = log.lines().collect();
        let crash = lines
            .iter()
            .position(|line| SIGNS.iter().any(|sign| line.contains(sign)))?;
        Some(lines[crash.saturating_sub(30)..lines.len().min(crash + 4)].join("\n"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.server = None.into();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Waits out a recovery, so that one crash does not fail whatever comes next.
pub fn connect_when_ready(config: &Config) -> Result<Client> {
    wait_for("the server to take connections", || {
        match config.connect(NoTls) {
            Err(error) if error.code() == Some(&SqlState::CANNOT_CONNECT_NOW) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    })
}

/// A freshly initialised data folder. It is cached because copying is far cheaper than `initdb`.
fn empty_cluster(installation: &Installation) -> Result<PathBuf> {
    let PgConfig {
        bindir,
        version,
        major,
        ..
    } = &installation.pg_config;
    let mut identity = DefaultHasher::new();
    (bindir, version, INITDB).hash(&mut identity);
    cached(
        &format!("initdb-{major}-{:016x}", identity.finish()),
        |entry| {
            let data = server_folder()?.join("data");
            output(
                installation
                    .server_command("initdb")
                    .args(INITDB)
                    .arg(&data),
            )?;
            copy_tree(&data, entry)?;
            Ok(fs::remove_dir_all(data)?)
        },
    )
}

fn server_folder() -> Result<PathBuf> {
    let folder = scratch("cluster")?;
    give_to_server(&folder)?;
    Ok(folder)
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    output(
        Command::new("cp")
            .args(["-R", "--sparse=always"])
            .args([from, to]),
    )
    .map(drop)
}

fn give_to_server(folder: &Path) -> Result<()> {
    if let Some(id) = server_user() {
        output(
            Command::new("chown")
                .args(["-R", &format!("{id}:{id}")])
                .arg(folder),
        )?;
    }
    Ok(())
}
