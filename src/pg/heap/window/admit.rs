//! Decides which of a window's rows may be stored.

use std::ptr;

use pgrx::pg_sys::{self, HeapTuple};

use super::{Waiting, Window, lacks_parent};
use crate::pg::heap::leaf::Leaf;
use crate::pg::heap::unguarded as pg;
use crate::pg::heap::unique::{Holder, LeafRows};
use crate::pg::heap::writer::{Shared, Witness};
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::violation::Violation;

impl Window {
    /// Leaves out the rows that break a key. Of two with one key the first stays, if it does stay.
    pub(super) unsafe fn admit(
        &mut self,
        leaves: &mut [Leaf],
        shared: &mut Shared,
        witness: &mut impl Witness,
    ) {
        // SAFETY: the keys have been noted.
        unsafe {
            for &number in &self.touched {
                let (leaf, rows) = (LeafRows::of(&leaves[number]), &mut leaves[number]);
                for index in rows
                    .indexes
                    .iter_mut()
                    .filter(|index| index.is_checked && index.is_sorted)
                {
                    index.find_repeats(&leaf, |row| {
                        self.rows[rows.rows[row as usize] as usize].tuple
                    });
                }
            }
            let mut memory = MemoryContext::new();
            for place in 0..self.rows.len() {
                let Waiting {
                    tuple,
                    serial,
                    leaf,
                    number,
                } = self.rows[place];
                let leaf = &mut leaves[leaf as usize];
                if tuple.is_null() {
                    continue;
                }
                let Some(fault) = self.fault(leaf, tuple, number, shared) else {
                    let holders = leaf
                        .indexes
                        .iter_mut()
                        .filter_map(|index| index.repeats.holder(number));
                    holders.for_each(|holder| *holder = Holder::Row(place as u32));
                    continue;
                };
                self.rows[place].tuple = ptr::null_mut();
                let violation = memory.run(|| fault.violation(leaf, tuple, shared));
                memory.reset();
                if let Some(serials) = witness.refused(serial, violation) {
                    self.withdraw(serials);
                }
            }
        }
    }

    #[inline]
    unsafe fn fault(
        &self,
        leaf: &mut Leaf,
        tuple: HeapTuple,
        number: u32,
        shared: &Shared,
    ) -> Option<Fault> {
        for place in 0..leaf.indexes.len() {
            let index = &mut leaf.indexes[place];
            let is_taken = match index.repeats.holder(number).copied() {
                Some(Holder::Table) => true,
                Some(Holder::Row(other)) => !self.rows[other as usize].tuple.is_null(),
                // SAFETY: the tuple is the leaf's, and with such an index the only one that waits.
                _ if index.is_checked && !index.is_sorted => unsafe {
                    let slot = pg_sys::ExecStoreHeapTuple(tuple, leaf.formed, false);
                    leaf.indexes[place].finds_conflict(leaf, slot, None)
                },
                _ => false,
            };
            if is_taken {
                return Some(Fault::Index(place));
            }
        }
        (0..leaf.references.len())
            .find(|&place| lacks_parent(leaf, number, place, shared))
            .map(Fault::Reference)
    }
}

/// With its place among the leaf's.
enum Fault {
    Index(usize),
    Reference(usize),
}

impl Fault {
    unsafe fn violation(self, leaf: &Leaf, tuple: HeapTuple, shared: &Shared) -> Violation {
        // SAFETY: the tuple is one of the leaf's.
        unsafe {
            let slot = pg_sys::ExecStoreHeapTuple(tuple, leaf.formed, false);
            guard(|| pg::deform(slot, leaf.width));
            match self {
                Self::Index(place) => leaf.indexes[place].violation(leaf, slot),
                Self::Reference(place) => {
                    shared
                        .parents
                        .violation(&leaf.references[place], leaf.relation(), slot)
                }
            }
        }
    }
}
