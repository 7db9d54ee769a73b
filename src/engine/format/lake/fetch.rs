//! How a helper thread gets at a table's own files: one, or many in turn.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Result;
use crate::format::columnar::scan::File;
use crate::format::{avro, orc, parquet};
use crate::store::Object;
use crate::store::read_ahead::ReadAhead;
use crate::store::source::{Access, Source, Watch};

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
