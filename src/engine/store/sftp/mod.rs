//! A host's files, by SFTP. russh speaks SSH; the few packets of SFTP are made here, so that many
//! reads can be under way and any can be dropped.

mod lease;
mod login;
mod session;
mod socket;
mod wire;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};

use self::lease::{Lease, Lessor};
use self::login::Login;
use self::session::Handle;
use self::wire::{Packet, garbled};
use super::tree::{Children, Fault, FileSystem, Stat};
use super::{Account, Entry, Obstacle, Sink};
use crate::definition::{AllowedLocation, BucketRef, SSH_PORT};
use crate::{Error, Result, SqlState};

/// What the transfers of one store may have under way, together and each.
const MOST_BYTES: usize = 8 << 20;
const MOST_BYTES_EACH: usize = 2 << 20;
const MOST_OPEN_FILES: usize = 16;
const FSYNC: &str = "fsync@openssh.com";
const REPLACE: &str = "posix-rename@openssh.com";

#[derive(Debug)]
pub struct Sftp {
    account: Account,
    /// `host[:port]`, with no port that is SSH's own.
    authority: String,
    lessor: Lessor,
    transfers: Semaphore,
}

impl Sftp {
    pub fn new(account: &Account, authority: &str) -> Result<Self> {
        account.server().check_host(authority, Some(SSH_PORT))?;
        if account.server().host_keys.is_empty() {
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "sftp:// locations need the server's option host_key")
                .with_hint("Ask the host's owner for its public key or fingerprint, or check what ssh-keyscan prints with them."));
        }
        Ok(Self {
            account: account.clone(),
            authority: authority.to_owned(),
            lessor: Lessor::default(),
            transfers: Semaphore::new(MOST_BYTES),
        })
    }

    async fn lease(&self) -> Result<Arc<Lease>, Fault> {
        let server = self.account.server();
        let with_port = (self.authority.rsplit_once(':'))
            .and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = with_port.unwrap_or((&self.authority, SSH_PORT));
        let login = Login {
            host: host.to_owned(),
            port,
            host_keys: server.host_keys.clone(),
            credentials: self.account.access().credentials.clone(),
        };
        self.lessor.lease(login, server.stall_timeout).await
    }

    /// Transfers start in the order in which they were asked for.
    async fn turn(&self, bytes: u64) -> SemaphorePermit<'_> {
        let weight = (bytes as usize).clamp(MOST_BYTES / MOST_OPEN_FILES, MOST_BYTES_EACH);
        self.transfers
            .acquire_many(weight as u32)
            .await
            .expect("it is never closed")
    }
}

fn stat(lease: &Lease, path: &str) -> impl Future<Output = Result<Stat, Fault>> {
    let asked = lease.ask(Packet::new(wire::LSTAT).string(path));
    async {
        asked
            .fields(wire::ATTRS)
            .await?
            .ok_or_else(garbled)?
            .stat(b"")
    }
}

fn open(
    lease: &Lease,
    path: &str,
    flags: u32,
    mode: Option<u32>,
) -> impl Future<Output = Result<Handle, Fault>> {
    lease
        .ask(Packet::new(wire::OPEN).string(path).u32(flags).mode(mode))
        .handle()
}

#[async_trait]
impl FileSystem for Sftp {
    fn name(&self) -> &str {
        &self.authority
    }

    fn namespace(&self) -> &str {
        "sftp:"
    }

    fn url_root(&self) -> String {
        format!("sftp://{}", self.authority)
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        matches!(&place.bucket, BucketRef::Sftp(authority) if *authority == self.authority)
    }

    async fn real_path(&self, path: &str) -> Result<String, Fault> {
        let lease = self.lease().await?;
        let asked = lease.ask(Packet::new(wire::REALPATH).string(path));
        let mut names = asked.fields(wire::NAME).await?.ok_or_else(garbled)?;
        let (_count, path) = (names.u32()?, names.string()?);
        match String::from_utf8(path.into()) {
            Ok(path) if path.starts_with('/') => Ok(path),
            Ok(_) => Err(garbled()),
            Err(_) => Err(Fault::Barred(Obstacle::NotText)),
        }
    }

    async fn stat(&self, path: &str) -> Result<Stat, Fault> {
        stat(&*self.lease().await?, path).await
    }

    async fn children(&self, path: &str, mut children: Children) -> Result<Children, Fault> {
        let lease = self.lease().await?;
        let folder = lease
            .ask(Packet::new(wire::OPENDIR).string(path))
            .handle()
            .await?;
        while let Some(mut names) = lease
            .ask(Packet::new(wire::READDIR).string(&folder))
            .fields(wire::NAME)
            .await?
        {
            let count = names.u32()?;
            if count == 0 {
                break;
            }
            for _ in 0..count {
                let (name, line) = (names.string()?, names.string()?);
                children.add(&name, names.stat(&line)?)?;
            }
        }
        Ok(children)
    }

    async fn read(
        &self,
        path: &str,
        version: &Entry,
        range: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Fault> {
        let _turn = self.turn(range.end - range.start).await;
        let lease = self.lease().await?;
        let check = |stat: Stat| stat.is_version(version).then_some(()).ok_or(Fault::Changed);
        let (file, before) = (
            open(&lease, path, wire::FOR_READING, None),
            stat(&lease, path),
        );
        let file = file.await?;
        check(before.await?)?;
        let ask = |block: Range<u64>| {
            let packet = Packet::new(wire::READ)
                .string(&file)
                .u64(block.start)
                .u32((block.end - block.start) as u32);
            (lease.ask(packet), block)
        };
        let block_bytes = lease.session().block_bytes;
        let mut blocks = (range.clone().step_by(block_bytes))
            .map(|start| start..range.end.min(start + block_bytes as u64));
        let mut asked =
            VecDeque::from_iter(blocks.by_ref().take(MOST_BYTES_EACH / block_bytes).map(ask));
        while let Some((pending, block)) = asked.pop_front() {
            let bytes = pending
                .fields(wire::DATA)
                .await?
                .ok_or(Fault::Changed)?
                .string()?;
            match block.start + bytes.len() as u64 {
                end if bytes.is_empty() || end > block.end => return Err(garbled()),
                // A server may give less than it is asked for.
                end if end < block.end => asked.push_front(ask(end..block.end)),
                _ => asked.extend(blocks.next().map(ask)),
            }
            if asked.is_empty() {
                check(stat(&lease, path).await?)?;
            }
            sink(&bytes);
        }
        Ok(())
    }

    async fn make_folder(&self, path: &str) -> Result<(), Fault> {
        self.lease()
            .await?
            .ask(Packet::new(wire::MKDIR).string(path).mode(None))
            .done()
            .await
    }

    async fn create(&self, path: &str, mode: Option<u32>) -> Result<(), Fault> {
        let lease = self.lease().await?;
        let file = open(&lease, path, wire::FOR_WRITING | wire::AS_NEW, mode).await?;
        lease.ask(file.closing()).done().await
    }

    async fn write(&self, path: &str, offset: u64, content: &Bytes) -> Result<(), Fault> {
        let _turn = self.turn(content.len() as u64).await;
        let lease = self.lease().await?;
        let file = open(&lease, path, wire::FOR_WRITING, None).await?;
        let block_bytes = lease.session().block_bytes;
        let mut asked = VecDeque::new();
        for (start, block) in (offset..)
            .step_by(block_bytes)
            .zip(content.chunks(block_bytes))
        {
            asked.push_back(
                lease.ask(
                    Packet::new(wire::WRITE)
                        .string(&file)
                        .u64(start)
                        .string(block),
                ),
            );
            let is_full = asked.len() * block_bytes >= MOST_BYTES_EACH;
            if let Some(oldest) = asked.pop_front_if(|_| is_full) {
                oldest.done().await?;
            }
        }
        for pending in asked {
            pending.done().await?;
        }
        if lease.session().has(FSYNC) {
            lease
                .ask(Packet::new(wire::EXTENDED).string(FSYNC).string(&file))
                .done()
                .await?;
        }
        lease.ask(file.closing()).done().await
    }

    async fn rename(&self, from: &str, to: &str, replaces: bool) -> Result<(), Fault> {
        let lease = self.lease().await?;
        let packet = match replaces && lease.session().has(REPLACE) {
            true => Packet::new(wire::EXTENDED).string(REPLACE),
            false => Packet::new(wire::RENAME),
        };
        lease.ask(packet.string(from).string(to)).done().await
    }

    async fn remove(&self, path: &str) -> Result<(), Fault> {
        self.lease()
            .await?
            .ask(Packet::new(wire::REMOVE).string(path))
            .done()
            .await
    }
}
