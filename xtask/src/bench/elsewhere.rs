//! Work on stores other than MinIO: a local file, and the same file by SFTP.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use bucket_rig::folders::{scratch, write_readable};
use bucket_rig::peers::{KeyPair, SftpServer};
use bucket_rig::process::{isolate, output};
use bucket_rig::{Store, tools};

use super::data::LINEITEM;
use super::meter::{self, Sample};
use super::stage::BUCKET;
use super::work::{Job, checksum, q6};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elsewhere {
    LoadFile,
    /// TPC-H Q6.
    ScanSftp,
    /// By OpenSSH's own client, which keeps nothing.
    DownloadSftp,
}

struct Host {
    file: PathBuf,
    key: KeyPair,
    sshd: SftpServer,
}

impl Host {
    fn start(job: &Job) -> Result<Self> {
        let object = format!("{}/{}", job.data.name(), job.data.file_name());
        let file = scratch("files")?.join(job.data.file_name());
        write_readable(
            &file,
            job.stage.store.get(BUCKET, &object)?.unwrap_or_default(),
        )?;
        let key = KeyPair::new("ed25519", "", &[])?;
        let sshd = SftpServer::openssh(&[&key])?;
        job.stage.execute(&format!(
            "CREATE SERVER host FOREIGN DATA WRAPPER bucket_fdw OPTIONS (allowed_hosts '127.0.0.1:{}', host_key '{}');
             CREATE USER MAPPING FOR PUBLIC SERVER host OPTIONS (user '{}', private_key '{}')",
            sshd.port, sshd.host_keys[0].public, SftpServer::USER, key.private
        ))?;
        Ok(Self { file, key, sshd })
    }

    fn download(&self) -> Result<Sample> {
        let (folder, programs) = (scratch("sftp")?, tools::openssh()?);
        let (known, batch) = (folder.join("known_hosts"), folder.join("batch"));
        fs::write(
            &known,
            format!(
                "[127.0.0.1]:{} {}\n",
                self.sshd.port, self.sshd.host_keys[0].public
            ),
        )?;
        fs::write(&batch, format!("get {} /dev/null\n", self.file.display()))?;
        let mut sftp = Command::new(programs.join("sftp"));
        // With the cipher that we choose, which is quicker than its own choice.
        isolate(&mut sftp).args([
            "-F",
            "/dev/null",
            "-c",
            "aes128-gcm@openssh.com",
            "-P",
            &self.sshd.port.to_string(),
        ]);
        sftp.arg(format!("-oUserKnownHostsFile={}", known.display()))
            .arg("-i")
            .arg(&self.key.file)
            .arg("-b")
            .arg(batch);
        sftp.arg(format!("{}@127.0.0.1", SftpServer::USER));
        let sample = meter::time(|| output(&mut sftp))?;
        Ok(Sample {
            answer: None,
            ..sample
        })
    }
}

impl Elsewhere {
    pub fn run(self, job: &Job) -> Result<Sample> {
        static HOST: OnceLock<Host> = OnceLock::new();
        if HOST.get().is_none() {
            ensure!(
                HOST.set(Host::start(job)?).is_ok(),
                "work runs on one thread"
            );
        }
        let host = HOST.wait();
        // Into the page cache, as MinIO's copy is.
        std::io::copy(&mut fs::File::open(&host.file)?, &mut std::io::sink())?;
        let (root, sql) = match self {
            Self::DownloadSftp => return host.download(),
            Self::LoadFile => (
                "file://".to_owned(),
                "SELECT bucket_fdw.load('source', 'target')".to_owned(),
            ),
            Self::ScanSftp => (format!("sftp://127.0.0.1:{}", host.sshd.port), q6("source")),
        };
        job.stage.execute(&format!(
            "CREATE FOREIGN TABLE source ({LINEITEM}) SERVER host OPTIONS (location '{root}{}', format 'csv');
             CREATE UNLOGGED TABLE target ({LINEITEM})",
            host.file.display()
        ))?;
        let mut sample = meter::statement(&mut job.stage.connect()?, &sql)?;
        if self == Self::LoadFile {
            sample.answer = Some(checksum(job.stage, "target")?);
        }
        Ok(sample)
    }
}
