//! Greenplum's error log: a file in the data directory, which no rollback touches.
//!
//! Sessions append whole lines with one call each, and so need no lock. A line is its format's
//! version and a record with its line feeds escaped; one that a crash has cut off spoils no other.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use bucket_engine::definition::LogErrors;
use bucket_engine::{Error, Notice};

use super::bad_row::Entry;
use super::log_folders::{LogKind, unless_missing};
use crate::fdw::spool::{Fields, Record, checked};
use crate::pg::Oid;
use crate::pg::catalog::names;
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::datum::Timestamp;
use crate::pg::runtime::error::{notify, raise};
use crate::pg::runtime::{text, wait};

const BUFFER_BYTES: usize = 256 << 10;
const ESCAPE: u8 = 0x1B;
/// Turns an escaped byte into a letter or sign, and back.
const FLIP: u8 = 0x40;
/// No escaped record starts with these, so a line without them is 0.1.0's, and of version 1.
const BEFORE_VERSION: [u8; 2] = [ESCAPE, b'v'];
const VERSION: u8 = b'1';

pub struct LogFile(PathBuf);

/// A row of the log.
pub struct Logged<'a> {
    pub began: Timestamp,
    pub table: &'a str,
    pub entry: Entry<'a>,
}

impl LogFile {
    pub fn of(table: &Relation, mode: LogErrors) -> Option<Self> {
        match mode {
            LogErrors::Disable => None,
            LogErrors::Enable => Some(Self::normal(table.oid)),
            LogErrors::Persistently => Some(Self::persistent(
                names::schema_oid(&table.schema)?,
                &table.name,
            )),
        }
    }

    pub fn normal(table: Oid) -> Self {
        Self::named(LogKind::Normal, &table.to_u32().to_string())
    }

    pub fn persistent(schema: Oid, table: &str) -> Self {
        let hex: String = text::to_database(table)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Self::named(LogKind::Persistent, &format!("{}_{hex}", schema.to_u32()))
    }

    fn named(kind: LogKind, name: &str) -> Self {
        Self(kind.own_folder().join(name))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn remove(&self) {
        checked("remove", &self.0, unless_missing(fs::remove_file(&self.0)));
    }

    /// For where no error may be raised.
    pub fn discard(&self) {
        let _ = fs::remove_file(&self.0);
    }

    pub fn read(&self, mut each: impl FnMut(Logged)) {
        let Some(file) = checked("open", &self.0, unless_missing(File::open(&self.0))) else {
            return;
        };
        let (mut file, mut line) = (BufReader::new(file), Vec::new());
        // A last line with no end is still being written.
        while checked("read", &self.0, file.read_until(b'\n', &mut line)) > 0
            && line.pop() == Some(b'\n')
        {
            wait::check_for_interrupts();
            match parse(&unescape(without_version(&line))) {
                Some(logged) => each(logged),
                None if line.is_empty() => {}
                None => notify(&Notice::warning("skipped a damaged entry of the error log")),
            }
            line.clear();
        }
    }

    fn append(&self, lines: &[u8]) -> io::Result<()> {
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options()
            .append(true)
            .create(true)
            .open(&self.0)?
            .write_all(lines)
    }
}

fn without_version(line: &[u8]) -> &[u8] {
    match line.strip_prefix(&BEFORE_VERSION) {
        Some([VERSION, record @ ..]) => record,
        Some([version, ..]) => raise(
            Error::unsupported(format!(
                "the error log has entries of format version {}, which a later bucket_fdw wrote",
                version.escape_ascii()
            ))
            .with_hint("Read it with that version, or truncate it."),
        ),
        _ => line,
    }
}

fn parse(record: &[u8]) -> Option<Logged<'_>> {
    let mut fields = Fields(record);
    Some(Logged {
        began: Timestamp(fields.number()? as i64),
        table: fields.text()?,
        entry: Entry::read(&mut fields)?,
    })
}

fn unescape(line: &[u8]) -> Vec<u8> {
    let mut bytes = line.iter().copied();
    let next = || match bytes.next()? {
        ESCAPE => bytes.next().map(|byte| byte ^ FLIP),
        plain => Some(plain),
    };
    std::iter::from_fn(next).collect()
}

/// Appends one scan's bad rows. What it still holds when an error drops it is written too.
pub struct LogWriter {
    file: LogFile,
    table: String,
    began: Timestamp,
    lines: Vec<u8>,
}

impl LogWriter {
    pub fn new(file: LogFile, table: &str, began: Timestamp) -> Self {
        Self {
            file,
            table: table.to_owned(),
            began,
            lines: Vec::new(),
        }
    }

    pub fn push(&mut self, entry: &Entry) {
        let mut record = Record::default();
        entry.write(record.number(self.began.0 as u64).bytes(&self.table));
        if self.lines.is_empty() {
            // Ends whatever a crash left.
            self.lines.push(b'\n');
        }
        self.lines.extend(BEFORE_VERSION);
        self.lines.push(VERSION);
        for byte in record.0 {
            match byte {
                b'\n' | ESCAPE => self.lines.extend([ESCAPE, byte ^ FLIP]),
                plain => self.lines.push(plain),
            }
        }
        self.lines.push(b'\n');
        if self.lines.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let lines = std::mem::take(&mut self.lines);
        if !lines.is_empty() {
            checked("write", &self.file.0, self.file.append(&lines));
        }
    }
}

impl Drop for LogWriter {
    fn drop(&mut self) {
        if !self.lines.is_empty() {
            // The statement has failed already, for a reason that matters more.
            let _ = self.file.append(&self.lines);
        }
    }
}
