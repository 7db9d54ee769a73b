//! An index of a leaf. A B-tree takes the keys of a window in their own order, which visits each
//! of its pages once.

use std::ptr;

use pgrx::pg_sys::{
    self, Datum, EState, IndexInfo, IndexUniqueCheck, ItemPointerData, ResultRelInfo,
    TupleTableSlot,
};

use super::leaf::Leaf;
use super::unguarded as pg;
use super::unique::Repeats;
use super::writer::Blame;
use crate::pg::exec::expression::columns_of;
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::prefetch;

const AHEAD: usize = 2;
const BTREE_METHOD: pg_sys::Oid = pg_sys::Oid::from_u32(403);

pub struct Index {
    pub relation: pg_sys::Relation,
    pub info: *mut IndexInfo,
    /// With the columns that it only includes.
    pub width: usize,
    /// Otherwise the executor gives it each row.
    pub is_sorted: bool,
    /// It may refuse a row at once, and so is asked before one is stored.
    pub is_checked: bool,
    /// The places of the table's columns that decide on a row's key. `None` for all.
    columns: Option<Vec<usize>>,
    /// Null unless it is partial.
    predicate: *mut pg_sys::ExprState,
    ranks: Vec<Rank>,
    pub keys: Keys,
    pub repeats: Repeats,
}

/// Those of a window.
#[derive(Default)]
pub struct Keys {
    /// For each, the number of its row among the leaf's.
    pub rows: Vec<u32>,
    pub values: Vec<Datum>,
    pub nulls: Vec<bool>,
    /// Their numbers, nearly or wholly in the index's order. Empty until that is needed.
    pub order: Vec<u32>,
}

/// How a key column becomes bits that sort about as it does. Any order would be correct.
#[derive(Clone, Copy)]
enum Rank {
    /// Of so many bits.
    Integer(u32),
    Uuid,
    Bytes,
}

impl Index {
    /// No two rows have the same values at `distinct`, unless that is empty.
    ///
    /// # Safety
    /// The table must have this many indexes open.
    pub unsafe fn open(
        table: *mut ResultRelInfo,
        number: usize,
        distinct: &[usize],
        executor: *mut EState,
    ) -> Self {
        // SAFETY: passed on to the caller.
        unsafe {
            let (relation, info) = (
                *(*table).ri_IndexRelationDescs.add(number),
                *(*table).ri_IndexRelationInfo.add(number),
            );
            let (all, class) = (&*info, &*(*relation).rd_rel);
            let numbers = &all.ii_IndexAttrNumbers[..all.ii_NumIndexKeyAttrs as usize];
            let plain = Vec::from_iter(
                numbers
                    .iter()
                    .filter_map(|&number| (number as usize).checked_sub(1)),
            );
            let others = columns_of(
                pg_sys::list_concat_copy(all.ii_Expressions, all.ii_Predicate).cast(),
                1,
            );
            let excludes = !all.ii_ExclusionOps.is_null();
            let is_immediate = all.ii_ReadyForInserts && (*(*relation).rd_index).indimmediate;
            let is_settled = !excludes
                && !distinct.is_empty()
                && distinct.iter().all(|place| plain.contains(place));
            let is_checked = is_immediate && (all.ii_Unique || excludes) && !is_settled;
            let is_sorted = is_immediate && class.relam == BTREE_METHOD && !excludes;
            if is_checked && is_sorted {
                pg_sys::BuildSpeculativeIndexInfo(relation, info);
            }
            let rank = |column: usize| match *(*relation).rd_opcintype.add(column) {
                pg_sys::INT2OID => Some(Rank::Integer(16)),
                pg_sys::INT4OID | pg_sys::DATEOID => Some(Rank::Integer(32)),
                pg_sys::INT8OID
                | pg_sys::TIMESTAMPOID
                | pg_sys::TIMESTAMPTZOID
                | pg_sys::TIMEOID => Some(Rank::Integer(64)),
                pg_sys::UUIDOID => Some(Rank::Uuid),
                pg_sys::TEXTOID | pg_sys::BPCHAROID | pg_sys::BYTEAOID => Some(Rank::Bytes),
                _ => None,
            };
            Self {
                relation,
                info,
                width: all.ii_NumIndexAttrs as usize,
                is_sorted,
                is_checked,
                columns: others.map(|others| [plain, others].concat()),
                predicate: guard(|| pg::ExecPrepareQual(all.ii_Predicate, executor)),
                ranks: (0..numbers.len()).map_while(rank).collect(),
                keys: Keys::default(),
                repeats: Repeats::default(),
            }
        }
    }

    /// Whether it refuses no row, and nobody else has it open.
    pub fn may_wait(&self) -> bool {
        // SAFETY: the index is open.
        unsafe {
            let info = &*self.info;
            !info.ii_Unique
                && info.ii_ExclusionOps.is_null()
                && (*self.relation).rd_refcnt == 1
                && (*(*self.relation).rd_index).indisvalid
        }
    }

    pub fn uses_any(&self, changed: &[bool]) -> bool {
        (self.columns.as_ref()).is_none_or(|columns| columns.iter().any(|&place| changed[place]))
    }

    /// Whether an update leaves a row's entry in this plain B-tree as it was.
    pub fn keeps_key(&self, changed: &[bool]) -> bool {
        // SAFETY: the index is open.
        let is_plain = unsafe {
            (*self.info).ii_Expressions.is_null() && (*(*self.relation).rd_index).indisvalid
        };
        self.is_sorted && is_plain && self.predicate.is_null() && !self.uses_any(changed)
    }

    /// Adds the new version of a row that [`Self::keeps_key`]. The old one, which is locked, shows
    /// that the key is free. And the executor would have the index look for dead versions in vain,
    /// since the last ones are this transaction's.
    ///
    /// # Safety
    /// The slot must hold a stored row of the leaf. Call it under a guard.
    pub unsafe fn insert_again(&self, leaf: &Leaf, slot: *mut TupleTableSlot) {
        const MOST: usize = pg_sys::INDEX_MAX_KEYS as usize;
        let (mut values, mut nulls) = ([Datum::from(0); MOST], [true; MOST]);
        let (values, nulls) = (values.as_mut_ptr(), nulls.as_mut_ptr());
        // SAFETY: the arrays hold any key.
        unsafe {
            pg::FormIndexDatum(self.info, slot, leaf.executor(), values, nulls);
            let (place, check) = (&raw mut (*slot).tts_tid, IndexUniqueCheck::UNIQUE_CHECK_NO);
            pg::index_insert(
                self.relation,
                values,
                nulls,
                place,
                leaf.relation(),
                check,
                false,
                self.info,
            );
        }
    }

    /// Adds the key of the leaf's next row. What an expression gives stays in the executor's memory
    /// for rows.
    ///
    /// # Safety
    /// The slot must hold a row of the table. Call it under a guard.
    #[inline]
    pub unsafe fn note(&mut self, row: u32, slot: *mut TupleTableSlot, executor: *mut EState) {
        // SAFETY: this follows ExecInsertIndexTuples(); the arrays have room for one more key.
        unsafe {
            let context = (*executor).es_per_tuple_exprcontext;
            (*context).ecxt_scantuple = slot;
            if let Some(predicate) = self.predicate.as_mut() {
                let mut is_null = false;
                if predicate.evalfunc.unwrap_unchecked()(predicate, context, &raw mut is_null)
                    .value()
                    == 0
                {
                    return;
                }
            }
            let Keys {
                rows,
                values,
                nulls,
                ..
            } = &mut self.keys;
            let start = values.len();
            rows.push(row);
            values.resize(start + self.width, Datum::from(0));
            nulls.resize(start + self.width, true);
            pg::FormIndexDatum(
                self.info,
                slot,
                executor,
                values.as_mut_ptr().add(start),
                nulls.as_mut_ptr().add(start),
            );
        }
    }

    /// Equal keys keep the order of their rows.
    pub fn sort_roughly(&mut self) {
        let count = self.keys.rows.len() as u32;
        if !self.keys.order.is_empty() {
            return;
        }
        // SAFETY: each key has a value of each column's type.
        let mut ranked = Vec::from_iter(
            (0..count).map(|key| unsafe { self.rank(key as usize) } << 32 | u128::from(key)),
        );
        ranked.sort_unstable();
        self.keys
            .order
            .extend(ranked.into_iter().map(|rank| rank as u32));
    }

    /// The first 96 bits of a key.
    #[inline]
    unsafe fn rank(&self, key: usize) -> u128 {
        let (mut bits, mut room) = (0, 96);
        for (column, &rank) in self.ranks.iter().enumerate() {
            let value = self.keys.values[key * self.width + column];
            // SAFETY: the value has the column's type. A varlena that is not plain is not looked into.
            let (own, size) = unsafe {
                match (rank, self.keys.nulls[key * self.width + column]) {
                    (Rank::Integer(size), true) => (u128::MAX, size),
                    (_, true) => (u128::MAX, 128),
                    (Rank::Integer(size), _) => {
                        (((value.value() as u128) << (128 - size)) ^ 1 << 127, size)
                    }
                    (Rank::Uuid, _) => (u128::from_be_bytes(*value.cast_mut_ptr()), 128),
                    (Rank::Bytes, _) => {
                        let (text, mut start) = (value.cast_mut_ptr::<pg_sys::varlena>(), [0; 16]);
                        if pgrx::varatt_is_4b_u(text)
                            || (pgrx::varatt_is_1b(text) && !pgrx::varatt_is_1b_e(text))
                        {
                            let content = pgrx::varlena_to_byte_slice(text);
                            let length = content.len().min(start.len());
                            start[..length].copy_from_slice(&content[..length]);
                        }
                        (u128::from_be_bytes(start), 128)
                    }
                }
            };
            let taken = size.min(room);
            room -= taken;
            bits |= own >> (128 - taken) << room;
            if room == 0 {
                break;
            }
        }
        bits
    }

    /// `stored` has the serial number and place of each of the leaf's rows, unless it was left out.
    pub fn insert(
        &mut self,
        table: pg_sys::Relation,
        blame: &Blame,
        stored: &[Option<(u64, ItemPointerData)>],
    ) {
        self.sort_roughly();
        // SAFETY: this follows ExecInsertIndexTuples(), for an index that is checked at once.
        unsafe {
            let check = match (*self.info).ii_Unique {
                true => IndexUniqueCheck::UNIQUE_CHECK_YES,
                false => IndexUniqueCheck::UNIQUE_CHECK_NO,
            };
            let Keys {
                rows,
                values,
                nulls,
                order,
            } = &self.keys;
            guard(|| {
                for (turn, &key) in order.iter().enumerate() {
                    // In this order, each key lies far from the last.
                    if let Some(&[soon, .., later]) = order.get(turn + AHEAD..=turn + 2 * AHEAD) {
                        prefetch(ptr::from_ref(&stored[rows[soon as usize] as usize]).addr());
                        prefetch(ptr::from_ref(&rows[later as usize]).addr());
                        prefetch(ptr::from_ref(&values[later as usize * self.width]).addr());
                        prefetch(ptr::from_ref(&nulls[later as usize * self.width]).addr());
                    }
                    let Some((serial, mut place)) = stored[rows[key as usize] as usize] else {
                        continue;
                    };
                    blame.set(Some(serial));
                    pg::check_for_interrupts();
                    let start = key as usize * self.width;
                    pg::index_insert(
                        self.relation,
                        values.as_ptr().add(start),
                        nulls.as_ptr().add(start),
                        &raw mut place,
                        table,
                        check,
                        false,
                        self.info,
                    );
                }
            });
        }
    }

    pub fn clear(&mut self) {
        // Among many partitions, each would come to keep room for a whole window.
        self.keys = Keys::default();
        self.repeats.clear();
    }
}

/// Gives a stored row to the indexes that do not have it yet. Returns those that must look again.
/// `update` is set for one, and says whether only those that summarise pages need it.
///
/// # Safety
/// The slot must hold a stored row of the leaf. Call it under a guard.
pub unsafe fn insert_into_others(
    leaf: &Leaf,
    slot: *mut TupleTableSlot,
    update: Option<bool>,
    has_it: impl Fn(&Index) -> bool,
) -> *mut pg_sys::List {
    if leaf.indexes.iter().all(&has_it) {
        return ptr::null_mut();
    }
    // SAFETY: the executor passes over an index that is not ready.
    unsafe {
        let set_ready = |is_ready| {
            for index in leaf.indexes.iter().filter(|index| has_it(index)) {
                (*index.info).ii_ReadyForInserts = is_ready;
            }
        };
        set_ready(false);
        let recheck = pg::ExecInsertIndexTuples(
            leaf.table,
            slot,
            leaf.executor(),
            update.is_some(),
            false,
            ptr::null_mut(),
            ptr::null_mut(),
            #[cfg(not(feature = "pg15"))]
            {
                update == Some(true)
            },
        );
        set_ready(true);
        recheck
    }
}
