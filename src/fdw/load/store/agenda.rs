//! What the staged rows have to do with the target's and with each other, worked out in one query.

use bucket_engine::memory::{self, Reservation};

use crate::fdw::load::matching::Matching;
use crate::fdw::load::request::Mode;
use crate::fdw::load::score::Shared;
use crate::fdw::load::stage::{Stage, StageReader};
use crate::fdw::load::target::Target;
use crate::fdw::spool::{Cursor, Spool};
use crate::pg::Datum;
use crate::pg::exec::plan::{Field, Given, Statement};
use crate::pg::exec::row::RowBuffer;
use crate::pg::heap::Stored;

use crate::pg::runtime::{settings, text};

/// Items in the order of the rows that they are about. A row with none has no match and no rival.
#[derive(Default)]
pub struct Agenda {
    items: Spool,
    /// For every so many items, the offset of its row and its own.
    marks: Vec<(u64, u64)>,
    count: usize,
    pub has_rivals: bool,
}

/// How the rows that share a key are dealt with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rivalry {
    /// At the best one's place, in their own order.
    ByLine,
    /// There, from the best down.
    ByRank,
    /// Each is written at its own place, since the rows between them could tell.
    InTurn,
}

/// A row's items come in this order.
pub enum Item {
    /// It is dealt with among the rivals of the best row of its key.
    Later,
    Match(Stored),
    /// One of the rows with this row's key, this one too: its offset, and its rank from 1.
    Rival(u64, u64),
    /// It has rivals, and is written in its turn.
    Repeat,
}

impl Agenda {
    pub fn new(
        target: &Target,
        matching: &Matching,
        mode: Mode,
        rivalry: Rivalry,
        rows: (&Stage, StageReader),
        score: &Shared,
    ) -> Self {
        let (stage, mut reader) = rows;
        let (key, latest) = (&matching.assignment.key, matching.assignment.latest);
        let places = Vec::from_iter(
            key.iter()
                .copied()
                .chain(latest.filter(|latest| !key.contains(latest))),
        );
        let fields = places
            .iter()
            .map(|&place| target.fields[place].named(&format!("c{place}")));
        let given = Given::new(&Vec::from_iter(fields.chain([Field::bigint("at")])));
        let mut seen = Seen::new();
        let mut agenda = Self::default();
        given.with(|keys| {
            let (mut buffer, mut count) = (RowBuffer::new(places.len() + 1), 0);
            while let Some((offset, _)) = reader.next(stage, score) {
                let (row, mut narrow) = (reader.buffer.row(), buffer.row());
                if key.iter().all(|&place| !row.nulls[place]) {
                    (places.iter().enumerate())
                        .for_each(|(to, &from)| narrow.set(to, row.get(from)));
                    narrow.set(places.len(), Some(Datum::from(offset)));
                    keys.push(&narrow);
                    seen.note(|| matching.hash(&row));
                    count += 1;
                }
            }
            given.expect_rows(count);
            settings::with_work_memory(memory::limit() / 16, || {
                let sql = match seen.are_distinct() {
                    true => format!("{} ORDER BY 1", matches_sql(target, matching)),
                    false => sql(target, matching, mode, rivalry),
                };
                Statement::plan(&sql, Some(given)).query(|row| {
                    let [at, kind, offset, rank] =
                        [0, 1, 2, 3].map(|place| row.values[place].value() as u64);
                    let [one, other] = if kind == MATCH {
                        Stored::in_row(row, 4).pack()
                    } else {
                        [offset, rank]
                    };
                    if agenda.count % ITEMS_PER_MARK == 0 {
                        agenda.marks.push((at, agenda.items.end()));
                    }
                    agenda.count += 1;
                    agenda
                        .items
                        .push([at, kind, one, other].map(u64::to_ne_bytes).as_flattened());
                    agenda.has_rivals |= kind >= RIVAL;
                });
            });
        });
        agenda
    }

    /// Of an item shortly before those of the row at this offset.
    pub fn offset_before(&self, row: u64) -> u64 {
        let earlier = &self.marks[..self.marks.partition_point(|(at, _)| *at < row)];
        earlier.last().map_or(0, |(_, offset)| *offset)
    }

    /// The next item, with the offset of its row.
    pub fn next(&self, cursor: &mut Cursor) -> Option<(u64, Item)> {
        let record = self.items.next(cursor)?;
        let [at, kind, one, other] =
            std::array::from_fn(|place| u64::from_ne_bytes(record.as_chunks().0[place]));
        Some((
            at,
            match kind {
                LATER => Item::Later,
                REPEAT => Item::Repeat,
                MATCH => Item::Match(Stored::unpack([one, other])),
                _ => Item::Rival(one, other),
            },
        ))
    }
}

/// The hashes of the keys, while memory is spare. Mostly they show that no key comes twice.
struct Seen {
    is_whole: bool,
    hashes: Vec<u64>,
    memory: Reservation,
}

impl Seen {
    /// So many sort in a moment, during which no cancel is served.
    const MOST: usize = 8 << 20;

    fn new() -> Self {
        Self {
            is_whole: true,
            hashes: Vec::new(),
            memory: Reservation::default(),
        }
    }

    fn note(&mut self, hash: impl FnOnce() -> Option<u64>) {
        let count = self.hashes.len();
        if self.is_whole && count == self.hashes.capacity() {
            let room = (2 * count).max(1024);
            self.is_whole = room <= Self::MOST && self.memory.try_resize(room * size_of::<u64>());
            self.hashes
                .reserve_exact(if self.is_whole { room - count } else { 0 });
        }
        match self.is_whole.then(hash).flatten() {
            Some(hash) => self.hashes.push(hash),
            None => self.is_whole = false,
        }
    }

    fn are_distinct(mut self) -> bool {
        self.hashes.sort_unstable();
        self.is_whole && self.hashes.is_sorted_by(|one, other| one < other)
    }
}

fn matches_sql(target: &Target, matching: &Matching) -> String {
    format!(
        "SELECT given.at, {MATCH}::pg_catalog.int8, 0::pg_catalog.int8, 0::pg_catalog.int8, t.tableoid, t.ctid FROM given, {} t WHERE {}",
        target.relation.qualified_name(),
        matching.same_key
    )
}

const LATER: u64 = 0;
const MATCH: u64 = 1;
const RIVAL: u64 = 2;
const REPEAT: u64 = 3;
const ITEMS_PER_MARK: usize = 1024;

fn sql(target: &Target, matching: &Matching, mode: Mode, rivalry: Rivalry) -> String {
    let key = Vec::from_iter(
        matching
            .assignment
            .key
            .iter()
            .map(|place| format!("c{place}")),
    )
    .join(", ");
    let latest = (matching.assignment.latest)
        .map_or(String::new(), |place| format!("c{place} DESC NULLS LAST, "));
    let direction = if mode == Mode::Ignore { "ASC" } else { "DESC" };
    let (matches, same_key) = (matches_sql(target, matching), &matching.same_key);
    let (none, order) = (
        "NULL::pg_catalog.oid, NULL::pg_catalog.tid",
        if rivalry == Rivalry::ByRank { 4 } else { 3 },
    );
    let names = Vec::from_iter(
        matching
            .key_names()
            .map(|name| text::quote_identifier(&name)),
    )
    .join(", ");
    let repeats = format!(
        "FROM given WHERE EXISTS (
           SELECT FROM (SELECT {key} FROM given GROUP BY {key} HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1) t ({names}) WHERE {same_key})"
    );
    if rivalry == Rivalry::InTurn {
        return format!(
            "{matches} UNION ALL SELECT at, {REPEAT}, 0, 0, {none} {repeats} ORDER BY 1, 2"
        );
    }
    format!(
        "WITH rivals AS MATERIALIZED (
           SELECT at, pg_catalog.first_value(at) OVER rivalry AS best, pg_catalog.row_number() OVER rivalry AS rank
           {repeats}
           WINDOW rivalry AS (PARTITION BY {key} ORDER BY {latest}at {direction})
         ), later AS (SELECT at FROM rivals WHERE rank OPERATOR(pg_catalog.>) 1)
         SELECT at, {LATER}::pg_catalog.int8, 0::pg_catalog.int8, 0::pg_catalog.int8, {none} FROM later
         UNION ALL {matches} AND NOT EXISTS (SELECT FROM later WHERE later.at OPERATOR(pg_catalog.=) given.at)
         UNION ALL SELECT best, {RIVAL}, at, rank, {none} FROM rivals
         ORDER BY 1, 2, {order}"
    )
}
