//! A sequence of records that stays in memory while it is small, and then moves to a file.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bucket_engine::memory::{self, Reservation};
use bucket_engine::{Error, SqlState};

use crate::pg::runtime::error::{OrRaise, raise};
use crate::pg::runtime::files::{self, File};

const MEMORY_BYTES: usize = 1 << 20;
const WINDOW_BYTES: usize = 64 << 10;
/// With more than about this many full ones, each spills sooner.
const SPOOLS_PER_BUDGET: usize = 128;
const LENGTH_BYTES: usize = size_of::<u64>();

/// Records are added at the end, and read through any number of [`Cursor`]s.
#[derive(Default)]
pub struct Spool {
    path: Option<PathBuf>,
    /// Only a file that another process may remove stays open: a query can have thousands of spools.
    held: Option<File>,
    /// How many bytes are in the file. `tail` follows them, and no record lies in both.
    written: u64,
    tail: Vec<u8>,
    memory: Reservation,
}

#[derive(Default)]
pub struct Cursor {
    offset: u64,
    window: Vec<u8>,
    window_offset: u64,
}

impl Cursor {
    /// Of the record that comes next.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// To the offset of a record, or the end.
    pub fn seek(&mut self, offset: u64) -> &mut Self {
        if offset < self.window_offset {
            self.window.clear();
            self.window_offset = 0;
        }
        self.offset = offset;
        self
    }
}

impl Spool {
    /// The offset that the next record gets.
    pub fn end(&self) -> u64 {
        self.written + self.tail.len() as u64
    }
    /// Takes over the file that another process has [`Self::share`]d.
    pub fn adopt(path: &Path) -> Self {
        let file = open(path);
        let written = checked("stat", path, file.metadata()).len();
        checked("remove", path, fs::remove_file(path));
        let mut spool = Self::default();
        (spool.path, spool.held, spool.written) = (Some(path.to_owned()), Some(file), written);
        spool
    }

    /// Writes everything to the file, for another process.
    pub fn share(&mut self) -> &Path {
        self.spill();
        let path = self.path.as_deref().expect("it has been spilled");
        self.held.get_or_insert_with(|| open(path));
        path
    }

    fn use_file<T>(&self, verb: &str, work: impl FnOnce(&File) -> io::Result<T>) -> T {
        let path = self.path.as_deref().expect("it has been spilled");
        match &self.held {
            Some(file) => checked(verb, path, work(file)),
            None => checked(verb, path, work(&open(path))),
        }
    }

    fn spill(&mut self) {
        self.path.get_or_insert_with(create);
        let size = self.written + self.tail.len() as u64;
        if let Some(limit) = files::temporary_limit().filter(|&limit| size > limit) {
            let message = format!(
                "temporary file size exceeds temp_file_limit ({}kB)",
                limit >> 10
            );
            raise(Error::new(SqlState(*b"53400"), message));
        }
        self.use_file("write", |file| file.write_all_at(&self.tail, self.written));
        (self.written, self.tail) = (size, Vec::new());
        self.memory.resize(0);
    }

    /// Empties an adopted file, which tells the process that shared it that all is done.
    pub fn acknowledge(self) {
        self.use_file("truncate", |file| file.set_len(0));
    }

    pub fn is_acknowledged(&self) -> bool {
        self.held.is_some() && self.use_file("stat", |file| file.metadata()).len() == 0
    }

    pub fn push(&mut self, record: &[u8]) {
        let size = self.tail.len() + LENGTH_BYTES + record.len();
        let mut fits = size < MEMORY_BYTES;
        if size > self.tail.capacity() {
            let capacity = size.max(2 * self.tail.len());
            memory::check(capacity).or_raise();
            self.tail.reserve_exact(capacity - self.tail.len());
            self.memory.resize(capacity);
            fits &= size < WINDOW_BYTES.max(self.memory.room() / SPOOLS_PER_BUDGET);
        }
        self.tail.extend((record.len() as u64).to_ne_bytes());
        self.tail.extend(record);
        if !fits {
            self.spill();
        }
    }

    /// `None` at the end, for now.
    pub fn next(&self, cursor: &mut Cursor) -> Option<Vec<u8>> {
        if cursor.offset == self.end() {
            return None;
        }
        let mut length = [0; LENGTH_BYTES];
        self.read(cursor, &mut length);
        let length = u64::from_ne_bytes(length) as usize;
        memory::check(length).or_raise();
        let mut record = vec![0; length];
        self.read(cursor, &mut record);
        Some(record)
    }

    fn read(&self, cursor: &mut Cursor, bytes: &mut [u8]) {
        let offset = cursor.offset;
        cursor.offset += bytes.len() as u64;
        if offset >= self.written {
            return bytes
                .copy_from_slice(&self.tail[(offset - self.written) as usize..][..bytes.len()]);
        }
        if bytes.len() > WINDOW_BYTES {
            return self.use_file("read", |file| file.read_exact_at(bytes, offset));
        }
        if cursor.offset > cursor.window_offset + cursor.window.len() as u64 {
            cursor
                .window
                .resize(WINDOW_BYTES.min((self.written - offset) as usize), 0);
            cursor.window_offset = offset;
            self.use_file("read", |file| {
                file.read_exact_at(&mut cursor.window, offset)
            });
        }
        bytes.copy_from_slice(
            &cursor.window[(offset - cursor.window_offset) as usize..][..bytes.len()],
        );
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            // It is gone already if it was adopted.
            let _ = fs::remove_file(path);
        }
    }
}

fn create() -> PathBuf {
    let path = files::temporary_path();
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true);
    checked(
        "create",
        &path,
        folder.and_then(|()| File::open(&options, &path)),
    );
    path
}

fn open(path: &Path) -> File {
    checked(
        "open",
        path,
        File::open(OpenOptions::new().read(true).write(true), path),
    )
}

/// Raises an error that names the file if `outcome` is one.
pub fn checked<T>(verb: &str, path: &Path, outcome: io::Result<T>) -> T {
    outcome.unwrap_or_else(|error| {
        let sqlstate = match error.kind() {
            io::ErrorKind::StorageFull => SqlState(*b"53100"),
            _ => SqlState::IO_ERROR,
        };
        let path = path.display();
        raise(Error::new(
            sqlstate,
            format!("could not {verb} file \"{path}\": {error}"),
        ))
    })
}

/// A record in the making: numbers and byte strings, which [`Fields`] reads in the same order.
#[derive(Default)]
pub struct Record(pub Vec<u8>);

impl Record {
    pub fn number(&mut self, value: u64) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.number(value.as_ref().len() as u64);
        self.0.extend(value.as_ref());
        self
    }
}

/// Each method gives `None` if the record is cut off.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn number(&mut self) -> Option<u64> {
        let bytes = self.0.split_off(..size_of::<u64>())?;
        Some(u64::from_le_bytes(bytes.try_into().ok()?))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.number()?).ok()?;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }
}
