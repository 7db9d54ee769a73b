//! How a helper thread gets at a table's own files: one, or many in turn.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::format::columnar::scan::File;
use crate::format::{avro, orc, parquet};
use crate::store::Object;
use crate::store::read_ahead::ReadAhead;
use crate::store::source::{Access, Source, Watch};
use crate::{Result, SqlState};

const AHEAD_BYTES: usize = 8 << 20;
const MOST_OBJECTS_AHEAD: usize = 32;

/// The formats that a table's files are in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stored {
    Parquet,
    Orc,
    Avro,
}

impl Stored {
    pub fn access(self) -> Access {
        match self {
            Self::Parquet | Self::Orc => Access::Tail,
            Self::Avro => avro::ACCESS,
        }
    }

    pub fn open(self, source: Source) -> Result<Box<dyn File>> {
        match self {
            Self::Parquet => parquet::open(source),
            Self::Orc => orc::open(source),
            Self::Avro => avro::open(source),
        }
    }
}

#[derive(Clone)]
pub struct Fetching {
    pub watch: Watch,
    ahead: Arc<ReadAhead>,
}

impl Fetching {
    pub fn new(watch: Watch) -> Self {
        let ahead = Arc::new(ReadAhead::new(AHEAD_BYTES));
        Self { watch, ahead }
    }

    pub fn source(&self, object: Object, access: Access) -> Source {
        Source::watched(Arc::new(object), access, &self.ahead, self.watch.clone())
    }

    /// Some writers list a file with the wrong size. It is read all the same if it has its `rows`.
    pub fn at_own_size(
        &self,
        mut source: Source,
        access: Access,
        rows: Option<u64>,
    ) -> Result<Source> {
        let Err(error) = source.peek() else {
            return Ok(source);
        };
        if error.sqlstate != SqlState::BAD_COPY_FILE_FORMAT || rows.is_none() {
            return Err(error);
        }
        let listed = source.object();
        let found = self.watch.wait(listed.bucket.head(&listed.key))?;
        let entry = found.filter(|entry| !entry.is_empty()).ok_or(error)?;
        Ok(self.source(
            Object {
                entry,
                rows,
                ..Object::clone(listed)
            },
            access,
        ))
    }

    pub fn queue<T>(&self, objects: impl IntoIterator<Item = (Object, Access, T)>) -> Queue<T> {
        Queue {
            fetching: self.clone(),
            waiting: objects.into_iter().collect(),
            started: VecDeque::new(),
        }
    }
}

/// Objects that are read in turn, while the next ones are fetched.
pub struct Queue<T> {
    fetching: Fetching,
    waiting: VecDeque<(Object, Access, T)>,
    started: VecDeque<(Source, T)>,
}

impl<T> Queue<T> {
    pub fn push(&mut self, object: Object, access: Access, note: T) {
        self.waiting.push_back((object, access, note));
    }
}

impl<T> Iterator for Queue<T> {
    type Item = (Source, T);

    fn next(&mut self) -> Option<Self::Item> {
        while (self.started.is_empty()
            || self.started.len() < MOST_OBJECTS_AHEAD && self.fetching.ahead.has_room())
            && let Some((object, access, note)) = self.waiting.pop_front()
        {
            self.started
                .push_back((self.fetching.source(object, access), note));
        }
        self.started.pop_front()
    }
}
