//! The members of a load's archives: which rows are whose, and what a replay must know of them.

use std::collections::HashMap;
use std::rc::Rc;

use bucket_engine::memory::Reservation;

/// A position has the line below these bits, and the member's rank above.
const LINE_BITS: u32 = 43;

/// What the ledger keeps: each member's name and header, in the order in which they were read.
pub type Recorded = Vec<(String, Option<String>)>;

#[derive(Default)]
pub struct Members {
    started: Vec<Member>,
    /// In a replay, those that the load gave them.
    ranks: HashMap<String, u64>,
    memory: Reservation,
}

struct Member {
    /// The serial number of its first row.
    start: u64,
    name: String,
    rank: u64,
    header: Option<Rc<str>>,
}

impl Members {
    pub fn replaying(recorded: &Recorded) -> Self {
        let names = recorded.iter().map(|(name, _)| name.clone());
        Self {
            ranks: names.zip(0..).collect(),
            ..Self::default()
        }
    }

    pub fn start(&mut self, name: &str, serial: u64) {
        let rank = self.ranks.get(name).copied();
        self.started.push(Member {
            start: serial,
            name: name.to_owned(),
            rank: rank.unwrap_or(self.started.len() as u64),
            header: None,
        });
        (self.memory).resize(self.memory.bytes() + size_of::<Member>() + name.len());
    }

    /// For the one that was last started.
    pub fn note_header(&mut self, header: String) {
        let earlier = self.started.iter().nth_back(1);
        let same = earlier.and_then(|it| it.header.clone().filter(|own| **own == *header));
        let last = self.started.last_mut().expect("a member was started");
        last.header = Some(same.unwrap_or_else(|| header.into()));
    }

    pub fn name(&self, serial: u64) -> Option<&str> {
        self.of(serial).map(|member| &*member.name)
    }

    /// Orders the lines of all members as they were loaded.
    pub fn position(&self, serial: u64, line: u64) -> u64 {
        self.of(serial).map_or(0, |it| it.rank << LINE_BITS) | line
    }

    /// As JSON. Only bad rows need the list.
    pub fn record(&self, has_bad_rows: bool) -> String {
        let listed = self.started.iter().filter(|_| has_bad_rows);
        let pairs = Vec::from_iter(listed.map(|it| (&it.name, it.header.as_deref())));
        serde_json::json!(pairs).to_string()
    }

    fn of(&self, serial: u64) -> Option<&Member> {
        let later = self.started.partition_point(|it| it.start <= serial);
        self.started[..later].last()
    }
}
