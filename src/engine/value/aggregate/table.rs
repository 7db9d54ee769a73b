//! Merges the groups of one batch after another, as far as the memory budget allows.

use std::mem;
use std::sync::Arc;

use ahash::RandomState;
use hashbrown::HashTable;

use super::Aggregation;
use super::groups::{Groups, State};
use crate::memory::Reservation;

pub struct Table {
    aggregation: Arc<Aggregation>,
    groups: Groups,
    /// The number of the last group with each key.
    index: HashTable<u32>,
    hasher: RandomState,
    /// The latest batch's groups, and how many of them have been merged.
    arriving: (Groups, usize),
    memory: Reservation,
}

impl Table {
    pub fn new(aggregation: Arc<Aggregation>) -> Self {
        Self {
            groups: Groups::new(aggregation.aggregates.len()),
            aggregation,
            index: HashTable::new(),
            hasher: RandomState::new(),
            arriving: Default::default(),
            memory: Reservation::default(),
        }
    }

    pub fn aggregation(&self) -> &Aggregation {
        &self.aggregation
    }

    /// Merges what is left of the batch before, and lets this one wait.
    pub fn receive(&mut self, groups: Groups) {
        self.merge_before(usize::MAX);
        self.arriving = (groups, 0);
    }

    /// Like [`Self::receive`], for what [`Groups::pack`] has made.
    pub fn receive_packed(&mut self, bytes: &[u8]) {
        self.receive(Groups::unpack(bytes, self.aggregation.aggregates.len()));
    }

    /// Merges the latest batch's groups that start before one of its rows.
    pub fn merge_before(&mut self, row: usize) {
        let (mut batch, done) = mem::take(&mut self.arriving);
        let end = (batch.first_rows).partition_point(|&first| (first as usize) < row);
        (done..end).for_each(|number| self.merge(&mut batch, number));
        self.arriving = (batch, end.max(done));
        self.memory.resize(self.bytes() + self.arriving.0.bytes());
    }

    /// Whether to [`Self::drain`] it. Its vectors may have room for twice what they hold.
    pub fn is_full(&self) -> bool {
        self.groups.used_bytes() + self.index.allocation_size() > self.memory.room() / 4
    }

    /// Gives the groups that have been merged, which count against the budget until the next merge.
    pub fn drain(&mut self) -> Groups {
        self.index = HashTable::new();
        let empty = Groups::new(self.aggregation.aggregates.len());
        mem::replace(&mut self.groups, empty)
    }

    fn bytes(&self) -> usize {
        self.groups.bytes() + self.index.allocation_size()
    }

    fn merge(&mut self, batch: &mut Groups, number: usize) {
        let Self { groups, hasher, .. } = self;
        let (key, next) = (batch.key(number), groups.len() as u32);
        let entry = self.index.entry(
            hasher.hash_one(key),
            |&other| groups.key(other as usize) == key,
            |&other| hasher.hash_one(groups.key(other as usize)),
        );
        let known = entry.or_insert(next).into_mut();
        if *known != next {
            let (mut bytes, later) = (groups.state_bytes, batch.states_mut(number));
            let pairs = groups
                .states_mut(*known as usize)
                .iter_mut()
                .zip(&mut *later);
            for ((state, later), aggregate) in pairs.zip(&self.aggregation.aggregates) {
                bytes -= state.bytes();
                state.absorb(later, aggregate.function);
                bytes += state.bytes();
            }
            groups.state_bytes = bytes;
            if later.iter().all(|state| matches!(state, State::Empty)) {
                return;
            }
            // PostgreSQL adds the sums that would overflow here.
            *known = next;
        }
        groups.take(batch, number);
    }
}
