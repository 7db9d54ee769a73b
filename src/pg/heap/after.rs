//! Fires a statement's `AFTER` triggers, and finds the row for which one has failed.

use pgrx::pg_sys::{self, EState, ItemPointerData, Oid, ResultRelInfo, TupleTableSlot};

use super::unguarded as pg;
use super::writer::Blame;
use crate::pg::exec::list;
use crate::pg::runtime::error::try_guard;

#[derive(Default)]
pub struct AfterTriggers(Vec<Run>);

/// Rows that follow each other both in a page and in their serial numbers.
struct Run {
    table: Oid,
    block: u32,
    first: u16,
    count: u16,
    serial: u64,
}

impl Run {
    fn offset_of(&self, table: Oid, place: ItemPointerData) -> Option<u16> {
        let (block, item) = pgrx::itemptr::item_pointer_get_both(place);
        item.checked_sub(self.first)
            .filter(|_| (table, block) == (self.table, self.block))
    }
}

impl AfterTriggers {
    /// For a row whose triggers have been queued.
    pub fn note(&mut self, table: Oid, place: ItemPointerData, serial: u64) {
        if let Some(last) = self.0.last_mut()
            && last.offset_of(table, place) == Some(last.count)
            && last.serial + u64::from(last.count) == serial
        {
            last.count += 1;
        } else {
            let (block, first) = pgrx::itemptr::item_pointer_get_both(place);
            self.0.push(Run {
                table,
                block,
                first,
                count: 1,
                serial,
            });
        }
    }

    /// # Safety
    /// The innermost query must be that of `executor`. This ends it.
    pub unsafe fn fire(&mut self, executor: *mut EState, blame: &Blame) {
        // SAFETY: a trigger gets its row in one of these slots, which is emptied when it returns.
        unsafe {
            slots(executor).for_each(|(_, slot)| (*(*slot).tts_ops).clear.unwrap_unchecked()(slot));
            if let Err(thrown) = try_guard(|| pg::AfterTriggerEndQuery(executor)) {
                let mut full = slots(executor)
                    .filter(|(_, slot)| (**slot).tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 == 0);
                blame.set(full.find_map(|(table, slot)| self.serial(table, (*slot).tts_tid)));
                thrown.rethrow();
            }
        }
        self.0.clear();
    }

    fn serial(&self, table: Oid, place: ItemPointerData) -> Option<u64> {
        self.0.iter().find_map(|run| {
            let offset = run
                .offset_of(table, place)
                .filter(|&offset| offset < run.count)?;
            Some(run.serial + u64::from(offset))
        })
    }
}

/// An update's new row comes before its old one.
unsafe fn slots(executor: *mut EState) -> impl Iterator<Item = (Oid, *mut TupleTableSlot)> {
    // SAFETY: these lists hold the tables that the executor has open.
    unsafe {
        let all = &*executor;
        let lists = [
            all.es_opened_result_relations,
            all.es_tuple_routing_result_relations,
            all.es_trig_target_relations,
        ];
        let tables = lists
            .into_iter()
            .flat_map(|list| list::members::<ResultRelInfo>(list));
        tables
            .flat_map(|table| {
                [(*table).ri_TrigNewSlot, (*table).ri_TrigOldSlot]
                    .map(|slot| ((*(*table).ri_RelationDesc).rd_id, slot))
            })
            .filter(|(_, slot)| !slot.is_null())
    }
}
