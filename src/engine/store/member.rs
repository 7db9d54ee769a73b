//! An archive's members as objects, and the limit on what they may expand to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Entry, Object};
use crate::{Error, Result, SqlState};

/// Up to this size, any ratio passes.
const FREE_BYTES: u64 = 512 << 20;
const MAX_RATIO: u64 = 500;

impl Object {
    /// As rows and messages know it. Its size, ETag and time stay the archive's.
    pub fn member(&self, name: &str) -> Self {
        Self {
            entry: Entry {
                key: format!("{}/{name}", self.key),
                ..self.entry.clone()
            },
            url: format!("{}/{name}", self.url),
            rows: None,
            ..self.clone()
        }
    }

    /// What [`Self::member`] was given.
    pub fn name_in(&self, archive: &Self) -> &str {
        &self.key[archive.key.len() + 1..]
    }
}

/// What has come out of one stored archive, through all of its layers.
#[derive(Default)]
pub struct Expansion {
    packed: AtomicU64,
    expanded: AtomicU64,
}

impl Expansion {
    pub fn add_packed(&self, bytes: u64) {
        self.packed.fetch_add(bytes, Relaxed);
    }

    pub fn add(&self, bytes: u64) -> Result<()> {
        self.expect(bytes)?;
        self.expanded.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Fails if so many more would be too much.
    pub fn expect(&self, bytes: u64) -> Result<()> {
        let most = FREE_BYTES.max(self.packed.load(Relaxed).saturating_mul(MAX_RATIO));
        if self.expanded.load(Relaxed).saturating_add(bytes) <= most {
            return Ok(());
        }
        let message = format!(
            "the archive expands to over {} MB, and to over {MAX_RATIO} times its size",
            FREE_BYTES >> 20
        );
        Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
            .with_hint("If you trust it, unpack it and store its members as objects."))
    }
}
