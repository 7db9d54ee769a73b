//! SFTP servers: OpenSSH's, and rclone's, which has few of its extensions.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::folders::{scratch, write_readable};
use crate::process::{Daemon, on_free_port, output, server_user, user_id, wait_for};
use crate::tools;

pub struct KeyPair {
    pub file: PathBuf,
    pub private: String,
    /// `KIND KEY`
    pub public: String,
}

impl KeyPair {
    /// With these further arguments of `ssh-keygen`.
    pub fn new(kind: &str, passphrase: &str, arguments: &[&str]) -> Result<Self> {
        let file = scratch("key")?.join("key");
        let mut generate = Command::new(tools::openssh()?.join("ssh-keygen"));
        generate
            .args(["-q", "-t", kind, "-N", passphrase, "-C", ""])
            .args(arguments);
        output(generate.arg("-f").arg(&file))?;
        Ok(Self {
            private: fs::read_to_string(&file)?,
            public: fs::read_to_string(file.with_extension("pub"))?
                .trim()
                .to_owned(),
            file,
        })
    }

    /// `SHA256:…`
    pub fn fingerprint(&self) -> Result<String> {
        let mut show = Command::new(tools::openssh()?.join("ssh-keygen"));
        let line = output(show.arg("-lf").arg(self.file.with_extension("pub")))?;
        Ok(line.split(' ').nth(1).unwrap_or_default().to_owned())
    }
}

pub struct SftpServer {
    pub port: u16,

    /// An Ed25519 one, and an ECDSA one.
    pub host_keys: [KeyPair; 2],
    log: PathBuf,
    _server: Daemon,
}

impl SftpServer {
    pub const USER: &str = "vendor";
    pub const PASSWORD: &str = "it's right";

    /// It serves the machine's own files, with the rights that PostgreSQL runs with, to the holders of
    /// `keys` or of the password. Its one user is in a database of its own, and not in the system's.
    pub fn openssh(keys: &[&KeyPair]) -> Result<Self> {
        let folder = scratch("sshd")?;
        let authorized = folder.join("authorized_keys");
        write_readable(
            &authorized,
            String::from_iter(keys.iter().map(|key| format!("{}\n", key.public))),
        )?;
        let (programs, id) = (tools::openssh()?, server_user().unwrap_or(user_id()));
        let hash =
            output(Command::new(programs.join("openssl")).args(["passwd", "-6", Self::PASSWORD]))?;
        let group = server_user().unwrap_or(folder.metadata()?.gid());
        write_readable(
            &folder.join("passwd"),
            format!("{}:{}:{id}:{group}::/:/bin/sh\n", Self::USER, hash.trim()),
        )?;
        write_readable(
            &folder.join("group"),
            format!("{}:x:{group}:\n", Self::USER),
        )?;
        Self::start("Server listening", |port, host_keys| {
            let mut command = Daemon::command("env".as_ref(), "TERM");
            command
                .env("NSS_WRAPPER_PASSWD", folder.join("passwd"))
                .env("NSS_WRAPPER_GROUP", folder.join("group"));
            let wrapper = programs.with_file_name("lib/libnss_wrapper.so");
            command
                .arg(format!("LD_PRELOAD={}", wrapper.display()))
                .arg(programs.join("sshd"));
            command.args(["-D", "-e", "-f", "/dev/null"]);
            for key in host_keys {
                command.arg("-h").arg(&key.file);
            }
            for setting in [
                &format!("ListenAddress 127.0.0.1:{port}"),
                &format!("AuthorizedKeysFile {}", authorized.display()),
                "StrictModes no",
                "PidFile none",
                "PerSourcePenalties no",
                "MaxStartups 100",
                "DisableForwarding yes",
                "Subsystem sftp internal-sftp",
                "ForceCommand internal-sftp",
            ] {
                command.args(["-o", setting]);
            }
            Ok(command)
        })
    }

    /// It serves `root` as `/`.
    pub fn rclone(root: &Path) -> Result<Self> {
        Self::start("listening on", |port, host_keys| {
            let mut command = Daemon::command(&tools::rclone()?, "KILL");
            command.args([
                "serve",
                "sftp",
                "--config=",
                "--dir-cache-time=0s",
                "--authorized-keys=",
            ]);
            command.args([
                "--addr",
                &format!("127.0.0.1:{port}"),
                "--user",
                Self::USER,
                "--pass",
                Self::PASSWORD,
            ]);
            command.arg("--key").arg(&host_keys[0].file).arg(root);
            Ok(command)
        })
    }

    fn start(
        sign_of_life: &str,
        command: impl Fn(u16, &[KeyPair]) -> Result<Command>,
    ) -> Result<Self> {
        let host_keys = [
            KeyPair::new("ed25519", "", &[])?,
            KeyPair::new("ecdsa", "", &[])?,
        ];
        let (port, log, server) = on_free_port(|port| {
            let mut command = command(port, &host_keys)?;
            if let Some(id) = server_user() {
                (host_keys.iter()).try_for_each(|key| chown(&key.file, Some(id), Some(id)))?;
                command.uid(id).gid(id);
            }
            let log = scratch("sftp")?.join("log");
            let mut server = Daemon::start(&mut command, &log)?;
            wait_for("the SFTP server to start", || {
                let has_exited = server.has_exited();
                let printed = fs::read_to_string(&log)?;
                ensure!(!has_exited, "the SFTP server did not start:\n{printed}");
                Ok(printed.contains(sign_of_life).then_some(()))
            })?;
            Ok((port, log, server))
        })?;
        Ok(Self {
            port,

            host_keys,
            log,
            _server: server,
        })
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}
