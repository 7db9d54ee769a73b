//! A MinIO server.

use anyhow::{Result, ensure};

use super::client::{Program, answers};
use super::{ACCESS_KEY, SECRET_KEY};
use crate::folders::scratch;
use crate::process::{Daemon, on_free_port, wait_for};

pub struct Minio {
    port: u16,
    _server: Daemon,
}

impl Minio {
    pub fn start() -> Result<Self> {
        let program = crate::tools::minio()?;
        on_free_port(|port| {
            let folder = scratch("minio")?;
            let mut command = Daemon::command(&program, "KILL");
            command.args(["server", "--address", &format!("127.0.0.1:{port}")]);
            command.arg(folder.join("data")).env("HOME", &folder).envs([
                ("MINIO_ROOT_USER", ACCESS_KEY),
                ("MINIO_ROOT_PASSWORD", SECRET_KEY),
                ("MINIO_UPDATE", "off"),
                ("MINIO_BROWSER", "off"),
                // Accept the folder even if it is on the root disk.
                ("MINIO_CI_CD", "on"),
            ]);
            let log = folder.join("log");
            let mut server = Daemon::start(&mut command, &log)?;
            wait_for("MinIO to start", || {
                let printed = std::fs::read_to_string(&log)?;
                ensure!(!server.has_exited(), "MinIO did not start:\n{printed}");
                let ready = printed.contains("API: ") && answers(port);
                Ok(ready.then_some(()))
            })?;
            Ok(Self {
                port,
                _server: server,
            })
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Program for Minio {
    fn port(&self) -> u16 {
        self.port
    }
}
