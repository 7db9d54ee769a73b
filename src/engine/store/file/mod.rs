//! The database server's own files.
//!
//! No call here follows a link, so one that is put in place after its path was checked leads nowhere.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use async_trait::async_trait;
use bytes::Bytes;
use rustix::fs::{self as unix, AtFlags, Dir, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::descriptors::Descriptor;
use super::tree::{Children, Fault, FileSystem, Stat};
use super::{Entry, Obstacle, Sink};
use crate::definition::{AllowedLocation, BucketRef};
use crate::{Error, SqlState};

/// Small enough to stay in the processor's cache until it is passed on.
const BLOCK_BYTES: u64 = 512 << 10;
/// What `COPY TO` gives, whatever the server's umask.
const FILE_MODE: u32 = 0o644;
const FOLDER_MODE: u32 = 0o755;
/// Passing through a folder takes no right to list it.
#[cfg(target_os = "linux")]
const PASS: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS: OFlags = OFlags::RDONLY;

#[derive(Debug)]
pub struct Disk;

/// Runs `work` where it may block. The second descriptor that it has open for a moment is among those
/// that are set aside for these threads.
async fn blocking<T: Send + 'static>(
    path: &str,
    work: impl FnOnce(&str) -> io::Result<T> + Send + 'static,
) -> Result<T, Fault> {
    let (path, descriptor) = (path.to_owned(), Descriptor::brief().await?);
    let done = tokio::task::spawn_blocking(move || {
        let _descriptor = descriptor;
        work(&path)
    });
    let lost = |error| {
        Error::new(
            SqlState::INTERNAL_ERROR,
            format!("a file's thread failed: {error}"),
        )
    };
    done.await.map_err(lost)?.map_err(fault)
}

fn fault(error: io::Error) -> Fault {
    let cause = || {
        error
            .to_string()
            .split(" (os error")
            .next()
            .unwrap_or_default()
            .to_lowercase()
    };
    match Errno::from_io_error(&error) {
        Some(Errno::NOENT | Errno::NOTDIR) => Fault::Missing,
        Some(Errno::EXIST) => Fault::Exists,
        Some(Errno::ACCESS | Errno::PERM) => Fault::Barred(Obstacle::Denied),
        Some(Errno::LOOP) => Fault::Barred(Obstacle::Dangling),
        Some(Errno::NAMETOOLONG) => Fault::Failed(SqlState::INVALID_NAME, cause()),
        Some(Errno::NOSPC | Errno::DQUOT | Errno::MFILE | Errno::NFILE) => {
            Fault::Failed(SqlState::INSUFFICIENT_RESOURCES, cause())
        }
        _ if error.kind() == io::ErrorKind::UnexpectedEof => Fault::Changed,
        _ => Fault::Failed(SqlState::IO_ERROR, cause()),
    }
}

/// The folder that a path lies in, and its name there.
fn parent(path: &str) -> io::Result<(OwnedFd, &str)> {
    let flags = PASS | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut names = path.split('/').filter(|name| !name.is_empty());
    let last = names.next_back().unwrap_or(".");
    let root = unix::open("/", flags, Mode::empty())?;
    let folder = names.try_fold(root, |folder, name| {
        unix::openat(folder, name, flags, Mode::empty())
    })?;
    Ok((folder, last))
}

fn open_in(folder: &OwnedFd, name: &str, flags: OFlags) -> io::Result<File> {
    // A pipe that has taken the file's place must not hold the thread.
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(unix::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}

fn open(path: &str, flags: OFlags) -> io::Result<File> {
    let (folder, name) = parent(path)?;
    open_in(&folder, name, flags)
}

fn set_mode(file: &File, mode: u32) {
    // Not every file system has permissions.
    let _ = unix::fchmod(file, Mode::from_raw_mode(mode as _));
}

/// Makes a change of a folder's names survive a crash, where the folder can be opened for that.
fn sync(folder: &OwnedFd) {
    let _ = open_in(folder, ".", OFlags::RDONLY).and_then(|folder| folder.sync_all());
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the types differ from system to system"
)]
fn described(stat: unix::Stat) -> Stat {
    Stat {
        mode: stat.st_mode as u32,
        size: stat.st_size as u64,
        modified: (stat.st_mtime as i64)
            .saturating_mul(1_000_000)
            .saturating_add(stat.st_mtime_nsec as i64 / 1000),
    }
}

#[async_trait]
impl FileSystem for Disk {
    fn name(&self) -> &str {
        "localhost"
    }

    fn namespace(&self) -> &str {
        "file:"
    }

    fn url_root(&self) -> String {
        "file://".to_owned()
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        place.bucket == BucketRef::File
    }

    async fn real_path(&self, path: &str) -> Result<String, Fault> {
        let real = blocking(path, |path| fs::canonicalize(path)).await?;
        (real.into_os_string().into_string()).map_err(|_| Fault::Barred(Obstacle::NotText))
    }

    async fn stat(&self, path: &str) -> Result<Stat, Fault> {
        blocking(path, |path| {
            let (folder, name) = parent(path)?;
            Ok(described(unix::statat(
                folder,
                name,
                AtFlags::SYMLINK_NOFOLLOW,
            )?))
        })
        .await
    }

    async fn children(&self, path: &str, mut children: Children) -> Result<Children, Fault> {
        blocking(path, |path| {
            let mut folder = Dir::new(open(path, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
            while let Some(child) = folder.read().transpose()? {
                let name = child.file_name();
                if !children.wants(name.to_bytes()) {
                    continue;
                }
                let stat = match unix::statat(folder.fd()?, name, AtFlags::SYMLINK_NOFOLLOW) {
                    Err(Errno::NOENT) => continue,
                    stat => described(stat?),
                };
                if let Err(fault) = children.add(name.to_bytes(), stat) {
                    return Ok(Err(fault));
                }
            }
            Ok(Ok(children))
        })
        .await?
    }

    async fn read(
        &self,
        path: &str,
        version: &Entry,
        range: Range<u64>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Fault> {
        let mut block = Vec::new();
        for start in range.clone().step_by(BLOCK_BYTES as usize) {
            let read = move |path: &str| {
                let file = open(path, OFlags::RDONLY)?;
                block.resize(BLOCK_BYTES.min(range.end - start) as usize, 0);
                file.read_exact_at(&mut block, start)?;
                Ok((block, described(unix::fstat(file)?)))
            };
            let stat;
            (block, stat) = blocking(path, read).await?;
            if !stat.is_version(version) {
                return Err(Fault::Changed);
            }
            sink(&block);
        }
        Ok(())
    }

    async fn make_folder(&self, path: &str) -> Result<(), Fault> {
        blocking(path, |path| {
            let (folder, name) = parent(path)?;
            unix::mkdirat(&folder, name, Mode::RWXU)?;
            set_mode(
                &open_in(&folder, name, OFlags::RDONLY | OFlags::DIRECTORY)?,
                FOLDER_MODE,
            );
            sync(&folder);
            Ok(())
        })
        .await
    }

    async fn create(&self, path: &str, mode: Option<u32>) -> Result<(), Fault> {
        blocking(path, move |path| {
            let file = open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
            set_mode(&file, mode.unwrap_or(FILE_MODE));
            Ok(())
        })
        .await
    }

    async fn write(&self, path: &str, offset: u64, content: &Bytes) -> Result<(), Fault> {
        let content = content.clone();
        blocking(path, move |path| {
            let file = open(path, OFlags::WRONLY)?;
            // Whoever may write in the folder could have put a second name of another file here.
            if unix::fstat(&file)?.st_nlink > 1 {
                return Err(Errno::PERM.into());
            }
            file.write_all_at(&content, offset)?;
            file.sync_data()
        })
        .await
    }

    async fn rename(&self, from: &str, to: &str, replaces: bool) -> Result<(), Fault> {
        let to = to.rsplit('/').next().unwrap_or_default().to_owned();
        blocking(from, move |from| {
            let (folder, from) = parent(from)?;
            match replaces {
                true => unix::renameat(&folder, from, &folder, &to)?,
                false => rename_to_new(&folder, from, &to)?,
            }
            sync(&folder);
            Ok(())
        })
        .await
    }

    async fn remove(&self, path: &str) -> Result<(), Fault> {
        blocking(path, |path| {
            let (folder, name) = parent(path)?;
            unix::unlinkat(&folder, name, AtFlags::empty())?;
            sync(&folder);
            Ok(())
        })
        .await
    }
}

fn rename_to_new(folder: &OwnedFd, from: &str, to: &str) -> Result<(), Errno> {
    match unix::renameat_with(folder, from, folder, to, RenameFlags::NOREPLACE) {
        // NFS has no such rename, but refuses a second name that is taken.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            unix::linkat(folder, from, folder, to, AtFlags::empty())?;
            let _ = unix::unlinkat(folder, from, AtFlags::empty());
            Ok(())
        }
        renamed => renamed,
    }
}
