//! A temporary file. It has no name, so it goes with the process.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;

use crate::store::Account;
use crate::store::descriptors::Descriptor;
use crate::{Error, Result, SqlState, threads};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Temporary {
    open: Arc<(File, Descriptor)>,
    limit: Option<u64>,
}

impl Temporary {
    pub async fn create(account: &Account) -> Result<Self> {
        let (descriptor, session) = (Descriptor::lasting().await?, account.session());
        let path = (session.temporary_path).with_added_extension(rand::random::<u64>().to_string());
        let file = blocking("create", move || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut options = OpenOptions::new();
            let file = options
                .read(true)
                .write(true)
                .create_new(true)
                .open(&path)?;
            fs::remove_file(path).map(|()| file)
        });
        Ok(Self {
            open: Arc::new((file.await?, descriptor)),
            limit: session.temporary_limit,
        })
    }

    /// One after the other, from `offset` on.
    pub async fn write(&self, mut offset: u64, pieces: Vec<Bytes>) -> Result<()> {
        let end = offset + pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        if let Some(limit) = self.limit.filter(|&limit| end > limit) {
            let message = format!(
                "temporary file size exceeds temp_file_limit ({}kB)",
                limit >> 10
            );
            return Err(Error::new(SqlState(*b"53400"), message));
        }
        let open = self.open.clone();
        blocking("write", move || {
            for piece in pieces {
                open.0.write_all_at(&piece, offset)?;
                offset += piece.len() as u64;
            }
            Ok(())
        })
        .await
    }

    pub async fn read(&self, offset: u64, length: usize) -> Result<Bytes> {
        let open = self.open.clone();
        blocking("read", move || {
            let mut bytes = vec![0; length];
            open.0.read_exact_at(&mut bytes, offset)?;
            Ok(bytes.into())
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    verb: &str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = (tokio::task::spawn_blocking(work).await).map_err(|error| {
        threads::panicked(format!("a bucket_fdw helper thread failed: {error}"))
    })?;
    outcome.map_err(|error| {
        let sqlstate = match error.kind() {
            io::ErrorKind::StorageFull => SqlState(*b"53100"),
            _ => SqlState::IO_ERROR,
        };
        Error::new(
            sqlstate,
            format!("could not {verb} a temporary file: {error}"),
        )
    })
}
