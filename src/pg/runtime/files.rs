//! Where files belong. Paths are relative to the data directory, every backend's own.

use std::ffi::CStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use pgrx::pg_sys::{self, Oid};

use super::descriptors;

/// An open file for which PostgreSQL has closed one of its own, if it had to.
pub struct File(fs::File);

impl File {
    pub fn open(options: &fs::OpenOptions, path: &Path) -> io::Result<Self> {
        // SAFETY: each is released once, here or when the file is dropped.
        unsafe { pg_sys::ReserveExternalFD() };
        (options.open(path).map(Self)).inspect_err(|_| descriptors::release())
    }
}

impl Deref for File {
    type Target = fs::File;

    fn deref(&self) -> &fs::File {
        &self.0
    }
}

impl Drop for File {
    fn drop(&mut self) {
        descriptors::release();
    }
}

/// A new name in one of `temp_tablespaces`, of the form that PostgreSQL removes at a restart.
pub fn temporary_path() -> PathBuf {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let mut folder = [0; pg_sys::MAXPGPATH as usize];
    // SAFETY: the buffer has the size that TempTablespacePath asks for, and gets a C string.
    let folder = unsafe {
        pg_sys::PrepareTempTablespaces();
        let chosen = Some(pg_sys::GetNextTempTableSpace()).filter(|&oid| oid != Oid::INVALID);
        pg_sys::TempTablespacePath(
            folder.as_mut_ptr(),
            chosen.unwrap_or(pg_sys::MyDatabaseTableSpace),
        );
        CStr::from_ptr(folder.as_ptr()).to_string_lossy()
    };
    let (process, number) = (std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    format!("{folder}/pgsql_tmp{process}.bucket_fdw.{number}").into()
}

/// The folder that goes with this database when it is dropped or moved.
pub fn database_folder() -> PathBuf {
    // SAFETY: a connected backend has the path, which does not change.
    let path = unsafe { CStr::from_ptr(pg_sys::DatabasePath) };
    path.to_string_lossy().into_owned().into()
}

/// `temp_file_limit`, in bytes.
pub fn temporary_limit() -> Option<u64> {
    // SAFETY: only the backend's thread uses the variable.
    u64::try_from(unsafe { pg_sys::temp_file_limit })
        .ok()
        .map(|kilobytes| kilobytes << 10)
}
