//! Rows that wait to be stored together.
//!
//! ```text
//! tuples ─► their keys ─► the rows that may stay ─► each leaf's heap and B-trees ─► what takes each row alone
//! ```

mod admit;

use std::ops::Range;
use std::ptr;

use bucket_engine::memory::Reservation;
use pgrx::pg_sys::{self, HeapTuple, TupleTableSlot};

use super::index::insert_into_others;
use super::leaf::Leaf;
use super::parents::Ticket;
use super::tuple::Tuples;
use super::unguarded as pg;
use super::writer::{Manner, Shared, Witness};
use crate::pg::exec::plan::descriptor;
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::{MemoryContext, prefetch, run_in};

/// So many tuples go to the heap in one call, while they are still in the core's cache.
const CALL_ROWS: usize = 1000;
const CALL_BYTES: usize = 128 << 10;
/// Enough for a few pages.
const BYTES_PER_LEAF: usize = 32 << 10;
/// Most small objects then lie in one window, so that a bad one can be left out whole.
const REJECTING_BYTES: usize = 2 << 20;
/// Enough keys for one query, and their rows are still in the cache when it has answered.
const REFERRING_BYTES: usize = 1 << 20;
/// More would spare the indexes little.
const MAX_BYTES: usize = 32 << 20;
/// What a row takes besides its tuple, for each key too.
const ROW_BYTES: usize = 24;
const AHEAD: usize = 8;

pub struct Window {
    rows: Vec<Waiting>,
    tuples: Tuples,
    bytes: usize,
    capacity: usize,
    memory: Reservation,
    /// The numbers of the leaves that have rows here.
    touched: Vec<usize>,
    /// A row that is checked alone would miss a conflict with one of these.
    pub holds_checked_keys: bool,
    slots: Vec<*mut TupleTableSlot>,
    /// What storing leaves behind.
    scratch: MemoryContext,
}

struct Waiting {
    /// Null once the row is left out.
    tuple: HeapTuple,
    serial: u64,
    leaf: u32,
    /// Its number among that leaf's.
    number: u32,
}

impl Window {
    pub fn new(manner: &Manner) -> Self {
        let (columns, kind) = (descriptor(&[]), &raw const pg_sys::TTSOpsHeapTuple);
        // SAFETY: the heap takes only the tuple from a slot, so these need no room for values.
        let slot = |_| unsafe { pg_sys::MakeTupleTableSlot(columns, kind) };
        Self {
            rows: Vec::new(),
            tuples: Tuples::default(),
            bytes: 0,
            capacity: if manner.rejects {
                REJECTING_BYTES
            } else {
                CALL_BYTES
            },
            memory: Reservation::default(),
            touched: Vec::new(),
            holds_checked_keys: false,
            slots: (0..CALL_ROWS).map(slot).collect(),
            scratch: MemoryContext::new(),
        }
    }

    /// Takes the size that suits a new leaf, and the `others` before it.
    pub fn fit(&mut self, leaf: &Leaf, others: usize, manner: &Manner) {
        if self.capacity == 0 || leaf.needs_rows_at_once(manner) {
            self.capacity = 0;
            return;
        }
        let wanted = match leaf.indexes.iter().any(|index| index.is_sorted) {
            true => MAX_BYTES,
            false if leaf.references.is_empty() => MAX_BYTES.min(others * BYTES_PER_LEAF),
            false => (others * BYTES_PER_LEAF).clamp(REFERRING_BYTES, MAX_BYTES),
        };
        self.capacity = self.capacity.max(wanted.min(self.memory.share()));
        self.memory.resize(self.capacity);
    }

    pub fn is_full(&self) -> bool {
        self.bytes > self.capacity
    }

    pub fn is_half_full(&self) -> bool {
        self.bytes > self.capacity / 2
    }

    /// The slot is one that the inserter has prepared for this leaf.
    #[inline]
    pub fn push(
        &mut self,
        serial: u64,
        number: usize,
        slot: *mut TupleTableSlot,
        leaves: &mut [Leaf],
    ) {
        let leaf = &mut leaves[number];
        if leaf.rows.is_empty() {
            self.touched.push(number);
            self.holds_checked_keys |= leaf.indexes.iter().any(|index| index.is_checked);
        }
        // SAFETY: the slot has all the values of a row of the leaf.
        unsafe {
            let tuple = self
                .tuples
                .form(&leaf.former, (*slot).tts_values, (*slot).tts_isnull);
            self.bytes += (*tuple).t_len as usize
                + ROW_BYTES * (2 + leaf.indexes.len() + leaf.references.len());
            self.rows.push(Waiting {
                tuple,
                serial,
                leaf: number as u32,
                number: leaf.rows.len() as u32,
            });
        }
        leaf.rows.push(self.rows.len() as u32 - 1);
    }

    /// The serial numbers must have come in order.
    pub fn withdraw(&mut self, serials: Range<u64>) {
        let first = self.rows.partition_point(|row| row.serial < serials.start);
        let rows = self.rows[first..]
            .iter_mut()
            .take_while(|row| row.serial < serials.end);
        rows.for_each(|row| row.tuple = ptr::null_mut());
    }

    /// Returns whether a row was stored that has no parent, and is left to the key's own trigger.
    pub fn flush(
        &mut self,
        leaves: &mut [Leaf],
        shared: &mut Shared,
        witness: &mut impl Witness,
    ) -> bool {
        let Some(&first) = self.touched.first() else {
            return false;
        };
        let (executor, scratch) = (leaves[first].executor(), self.scratch.as_ptr());
        // SAFETY: the tuples are rows of their leaves. What their keys point to lasts until the resets.
        let lacks_parent = unsafe {
            run_in(scratch, || {
                self.note_keys(leaves, shared);
                if shared.manner.rejects {
                    self.admit(leaves, shared, witness);
                }
                for &number in &self.touched {
                    self.store(&mut leaves[number], shared);
                }
            });
            let lacks_parent = self.follow(leaves, shared);
            pg::MemoryContextReset(pg::row_memory(executor));
            lacks_parent
        };
        shared.blame.set(None);
        for row in self.rows.drain(..).filter(|row| !row.tuple.is_null()) {
            witness.inserted(row.serial);
        }
        for number in self.touched.drain(..) {
            let is_alone = leaves.len() == 1;
            let leaf = &mut leaves[number];
            leaf.indexes.iter_mut().for_each(|index| index.clear());
            (leaf.rows, leaf.tickets) = (Vec::new(), Vec::new());
            if !is_alone {
                // SAFETY: the state is the leaf's own.
                unsafe { release_page(leaf.insertion) };
            }
        }
        (self.bytes, self.holds_checked_keys) = (0, false);
        self.tuples.clear();
        self.scratch.reset();
        lacks_parent
    }

    unsafe fn note_keys(&mut self, leaves: &mut [Leaf], shared: &mut Shared) {
        let has_keys = |&number: &usize| {
            !(leaves[number].indexes.is_empty() && leaves[number].references.is_empty())
        };
        if !self.touched.iter().any(has_keys) {
            return;
        }
        // SAFETY: each tuple is one of its leaf's.
        unsafe {
            guard(|| {
                for (place, row) in self.rows.iter().enumerate() {
                    self.prefetch(place + AHEAD);
                    let leaf = &mut leaves[row.leaf as usize];
                    if row.tuple.is_null() {
                        leaf.tickets
                            .extend(leaf.references.iter().map(|_| Ticket::Known(true)));
                        continue;
                    }
                    shared.blame.set(Some(row.serial));
                    pg::check_for_interrupts();
                    let (slot, executor) = (
                        pg::ExecStoreHeapTuple(row.tuple, leaf.formed, false),
                        leaf.executor(),
                    );
                    for index in leaf.indexes.iter_mut().filter(|index| index.is_sorted) {
                        index.note(row.number, slot, executor);
                    }
                    for reference in &leaf.references {
                        pg::deform(
                            slot,
                            reference.places.iter().max().map_or(0, |last| last + 1),
                        );
                        leaf.tickets.push(shared.parents.note(reference, slot));
                    }
                }
            });
        }
        shared.blame.set(None);
        shared.parents.ask();
    }

    /// This follows CopyMultiInsertBufferFlush().
    unsafe fn store(&self, leaf: &mut Leaf, shared: &Shared) {
        let (relation, executor) = (leaf.relation(), leaf.executor());
        let tuple = |(number, &place): (usize, &u32)| {
            if let Some(&[soon, .., later]) = leaf.rows.get(number + AHEAD..=number + 2 * AHEAD) {
                self.prefetch(soon as usize);
                prefetch(ptr::from_ref(&self.rows[later as usize]).addr());
            }
            self.rows[place as usize].tuple
        };
        let mut tuples = (leaf.rows.iter().enumerate().map(tuple))
            .filter(|tuple| !tuple.is_null())
            .peekable();
        shared.blame.set(None);
        // SAFETY: a slot believes that it owns its tuple, so the heap makes no copy; that is taken
        // back before the slot could free it.
        unsafe {
            let multi_insert = (*(*relation).rd_tableam).multi_insert.unwrap_unchecked();
            guard(|| {
                while tuples.peek().is_some() {
                    let (mut count, mut bytes) = (0, 0);
                    while count < CALL_ROWS
                        && bytes < CALL_BYTES
                        && let Some(tuple) = tuples.next()
                    {
                        let slot = self.slots[count];
                        (*slot).tts_tupleDescriptor = (*relation).rd_att;
                        pg::ExecStoreHeapTuple(tuple, slot, true);
                        (count, bytes) = (count + 1, bytes + (*tuple).t_len as usize);
                    }
                    multi_insert(
                        relation,
                        self.slots.as_ptr().cast_mut(),
                        count as i32,
                        (*executor).es_output_cid,
                        leaf.options,
                        leaf.insertion,
                    );
                    for &slot in &self.slots[..count] {
                        (*(*slot.cast::<pg_sys::HeapTupleTableSlot>()).tuple).t_self =
                            (*slot).tts_tid;
                        (*slot).tts_flags &= !(pg_sys::TTS_FLAG_SHOULDFREE as u16);
                    }
                }
            });
            if !leaf.indexes.iter().any(|index| index.is_sorted) {
                return;
            }
            let rows = leaf.rows.iter().map(|&place| &self.rows[place as usize]);
            let stored =
                Vec::from_iter(rows.map(|row| Some((row.serial, row.tuple.as_ref()?.t_self))));
            for index in leaf.indexes.iter_mut().filter(|index| index.is_sorted) {
                index.insert(relation, &shared.blame, &stored);
            }
        }
    }

    /// The start of a row's tuple, which a large window has pushed out of the cache.
    #[inline]
    fn prefetch(&self, place: usize) {
        if let Some(row) = self.rows.get(place) {
            for offset in [0, 64, 128] {
                prefetch(row.tuple.addr() + offset);
            }
        }
    }

    /// The other indexes, and the queue of `AFTER` triggers, in the order of the rows.
    unsafe fn follow(&self, leaves: &[Leaf], shared: &mut Shared) -> bool {
        let may_follow =
            |&number: &usize| leaves[number].has_followers || !leaves[number].references.is_empty();
        let mut any_lacks_parent = false;
        if !self.touched.iter().any(may_follow) {
            return false;
        }
        // SAFETY: each tuple has been stored in its leaf.
        unsafe {
            guard(|| {
                for row in self.rows.iter().filter(|row| !row.tuple.is_null()) {
                    let leaf = &leaves[row.leaf as usize];
                    let lacks = |&place: &usize| lacks_parent(leaf, row.number, place, shared);
                    let orphaned = (0..leaf.references.len()).filter(lacks);
                    let is_orphan = orphaned
                        .map(|place| leaf.references[place].set_trigger(true))
                        .count()
                        > 0;
                    if !is_orphan && !leaf.has_followers {
                        continue;
                    }
                    any_lacks_parent |= is_orphan;
                    shared.blame.set(Some(row.serial));
                    pg::check_for_interrupts();
                    let (executor, slot) = (
                        leaf.executor(),
                        pg::ExecStoreHeapTuple(row.tuple, leaf.formed, false),
                    );
                    pg::MemoryContextReset(pg::row_memory(executor));
                    let recheck = insert_into_others(leaf, slot, None, |index| index.is_sorted);
                    pg::ExecARInsertTriggers(
                        executor,
                        leaf.table,
                        slot,
                        recheck,
                        (*leaf.modify).mt_transition_capture,
                    );
                    pg::list_free(recheck);
                    if !(*leaf.table).ri_TrigDesc.is_null() {
                        shared.after.note(leaf.oid, (*slot).tts_tid, row.serial);
                    }
                    leaf.references
                        .iter()
                        .for_each(|reference| reference.set_trigger(false));
                }
            });
        }
        any_lacks_parent
    }
}

fn lacks_parent(leaf: &Leaf, row: u32, reference: usize, shared: &Shared) -> bool {
    let ticket = leaf.tickets[row as usize * leaf.references.len() + reference];
    !shared.parents.has(&leaf.references[reference], ticket)
}

/// A thousand partitions must not pin a thousand pages. ReleaseBulkInsertStatePin() would also
/// forget the pages by which the table has been extended.
unsafe fn release_page(state: pg_sys::BulkInsertState) {
    #[repr(C)]
    struct Start {
        strategy: pg_sys::BufferAccessStrategy,
        page: pg_sys::Buffer,
    }
    // SAFETY: the state starts so in every version, and holds a pin on that page.
    unsafe {
        let page = std::mem::take(&mut (*state.cast::<Start>()).page);
        if page != 0 {
            pg_sys::ReleaseBuffer(page);
        }
    }
}
