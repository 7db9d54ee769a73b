//! Splits a columnar file into its row groups or stripes, and each of those into batches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::bind::{Members, bind};
use super::exact::Rules;
use super::limits::{self, Budget, MAX_GROUP_ROWS};
use super::sift::{Summary, sift};
use super::types::Field;
use super::vector::{Vector, View};
use super::{cells, direct, nested};
use crate::definition::Encoding;
use crate::format::read::{Part, Splitter, Yield};
use crate::format::{Batch, Origin, RawRecord, ReadPlan};
use crate::memory::{self, Reservation};
use crate::value::input::{Rows, RowsBuilder, Target};
use crate::{Error, Notice, Result, SqlState};

const MAX_GROUPS_AHEAD: usize = 8;

/// A file whose footer or header has been read.
pub trait File: Send {
    fn fields(&self) -> &[Field];

    fn has_rows(&self) -> bool;

    /// Before the first group: for each field, whether it holds more than NULL, if the footer tells.
    fn holds_values(&self) -> Result<Vec<Option<bool>>>;

    /// Starts fetching the next group that the selection may need.
    fn next_group(&mut self, selection: &Selection) -> Result<Option<Group>>;
}

/// A row group or stripe on its way.
pub struct Group {
    /// Its rows' places in the file, from 0.
    pub rows: Range<u64>,
    /// What it has asked the store for.
    pub bytes: u64,
    /// `None` if no column is needed.
    pub decoder: Option<Box<dyn Decoder>>,
}

pub trait Decoder: Send {
    /// About how much it holds between batches: each column's page, block or dictionary.
    fn working_bytes(&self) -> usize;

    /// Decodes at least one of the `left` rows. Gives their number, and a vector for each field of
    /// the selection.
    fn decode(&mut self, left: u64) -> Result<(usize, Vec<Vector>)>;

    /// Takes out of `rows`, which are among those last decoded, the ones that a table has deleted.
    fn drop_deleted(&self, _rows: &mut Vec<u32>) {}
}

/// What a scan needs of one file.
pub struct Selection {
    plan: Arc<ReadPlan>,
    /// The needed fields, in the file's order, and their places among all of its fields.
    fields: Vec<Field>,
    places: Vec<usize>,
    /// Each converted column of the table that the file has, and which of `fields` fills it.
    bindings: Vec<(usize, usize, Members)>,
}

impl Selection {
    /// The fields at `places`, which are in order, bound to no column.
    pub fn of_places(plan: Arc<ReadPlan>, file: &dyn File, places: Vec<usize>) -> Self {
        Self {
            plan,
            fields: places.iter().map(|&at| file.fields()[at].clone()).collect(),
            places,
            bindings: Vec::new(),
        }
    }

    /// For a file that this one is made from. Groups are skipped by the fields that `unchanged` finds
    /// in it, which must be among `places`.
    pub fn within(
        &self,
        file: &dyn File,
        places: Vec<usize>,
        unchanged: impl Fn(usize) -> Option<usize>,
    ) -> Self {
        let binding = |&(column, slot, _): &(usize, usize, Members)| {
            let slot = places.binary_search(&unchanged(self.places[slot])?).ok()?;
            Some((column, slot, Members::default()))
        };
        Self {
            bindings: self.bindings.iter().filter_map(binding).collect(),
            ..Self::of_places(self.plan.clone(), file, places)
        }
    }

    /// The places of the needed fields among the file's, in order.
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    pub fn batch_rows(&self) -> usize {
        self.plan.batch_rows()
    }

    pub fn budget(&self) -> Budget {
        Budget::new(self.plan.max_record_size, self.fields.len())
    }

    /// How many bytes one group may fetch ahead of its decoder.
    pub fn ahead_bytes(&self) -> u64 {
        let spare = Reservation::NONE.share().max(1 << 20);
        spare.min(self.plan.table.read_ahead_bytes / 4) as u64
    }

    pub fn has_tests(&self) -> bool {
        self.tested().next().is_some()
    }

    /// Whether a group could hold a wanted row. `summary` tells of the field at a place.
    pub fn may_match<'a>(&self, summary: impl Fn(usize) -> Summary<'a>) -> bool {
        self.tested().all(|(slot, target)| {
            let ty = &self.fields[slot].ty;
            ty.is_nested() || summary(self.places[slot]).may_pass(ty, target)
        })
    }

    /// Under a reject limit there are none, since every row must be checked.
    fn tested(&self) -> impl Iterator<Item = (usize, &Target)> {
        let may_skip = self.plan.table.rejects.limit.is_none();
        self.bindings.iter().filter_map(move |&(column, slot, _)| {
            let target = self.plan.targets[column].as_ref()?;
            (may_skip && !target.tests.is_empty()).then_some((slot, target))
        })
    }

    fn rules(&self) -> Rules {
        let mut targets = self.plan.targets.iter().flatten();
        Rules {
            zone_offset: targets.next().and_then(|target| target.zone.fixed_offset()),
            fill_missing_fields: self.plan.table.fill_missing_fields,
            strict: self.plan.table.strict,
        }
    }
}

/// The places of the `count` rows that follow the first `before`.
pub fn group_rows(before: u64, count: u64) -> Result<Range<u64>> {
    limits::check("a row group or stripe", count, MAX_GROUP_ROWS, "rows")?;
    Ok(before..before + count)
}

pub fn split(plan: &Arc<ReadPlan>, file: Box<dyn File>, url: &str) -> Result<Box<dyn Splitter>> {
    // For an empty result, writers leave out the columns, or keep those of an older schema.
    let (bound, warnings) = match file.has_rows() {
        false => Default::default(),
        true => bind(plan, file.fields(), url)?,
    };
    let mut places: Vec<usize> = bound.iter().map(|bound| bound.place).collect();
    places.sort_unstable();
    places.dedup();
    let slot = |place| places.partition_point(|&other| other < place);
    let bindings = (bound.into_iter())
        .map(|bound| (bound.column, slot(bound.place), bound.members))
        .collect();
    let selection = Arc::new(Selection {
        bindings,
        ..Selection::of_places(plan.clone(), &*file, places)
    });
    Ok(Box::new(Groups {
        file,
        selection,
        warnings: warnings.into(),
        started: VecDeque::new(),
        handed_out: 0,
    }))
}

struct Groups {
    file: Box<dyn File>,
    selection: Arc<Selection>,
    warnings: VecDeque<Notice>,
    /// Groups that are being fetched before a thread is free for them, so that it need not wait.
    started: VecDeque<Result<Group>>,
    handed_out: usize,
}

impl Groups {
    /// The lead grows with the scan, so that a short one wastes little.
    fn wants_more(&self) -> bool {
        let bytes: u64 = self.started.iter().flatten().map(|group| group.bytes).sum();
        self.started.len() <= self.handed_out.min(MAX_GROUPS_AHEAD)
            && bytes < self.selection.ahead_bytes()
            && !matches!(self.started.back(), Some(Err(_)))
    }
}

impl Splitter for Groups {
    fn advance(&mut self) -> Result<Option<Yield>> {
        if let Some(warning) = self.warnings.pop_front() {
            return Ok(Some(Yield::Notice(warning)));
        }
        while self.wants_more()
            && let Some(group) = self.file.next_group(&self.selection).transpose()
        {
            self.started.push_back(group);
        }
        self.handed_out += 1;
        let group = self.started.pop_front().transpose()?;
        Ok(group.map(|group| {
            Yield::Part(Box::new(Batches {
                selection: self.selection.clone(),
                group,
                pending: None,
                working: None,
            }))
        }))
    }
}

/// Consecutive rows, as a decoder gave them.
struct Decoded {
    selection: Arc<Selection>,
    first_row: u64,
    count: usize,
    vectors: Vec<Vector>,
    /// The rows that may pass the scan's conditions.
    wanted: Vec<u32>,
}

impl Decoded {
    fn view(&self, slot: usize) -> View<'_> {
        View::new(&self.selection.fields[slot].ty, &self.vectors[slot])
    }

    /// An aggregation takes the columns that it can as they are, and cells are made of those only
    /// if it leaves a row.
    fn convert(&self, wanted: &[u32]) -> Rows {
        let (plan, rules) = (&self.selection.plan, self.selection.rules());
        let mut rows = plan.rows(wanted.len());
        rows.add_rows(wanted.len());
        let push = |rows: &mut RowsBuilder, (column, slot, members): &(usize, usize, Members)| {
            let writer = rows.column(*column).expect("a bound column is converted");
            cells::push_column(self.view(*slot), members, wanted, rules, writer);
        };
        let (mut given, mut unpushed) = (vec![None; plan.targets.len()], Vec::new());
        for binding @ &(column, slot, _) in &self.selection.bindings {
            let target = plan.aggregation.as_ref().and(plan.targets[column].as_ref());
            given[column] =
                target.and_then(|target| direct::vector(self.view(slot), wanted, target, rules));
            match given[column] {
                Some(_) => unpushed.push(binding),
                None => push(&mut rows, binding),
            }
        }
        rows.aggregate(given);
        if rows.has_wanted_rows() {
            (unpushed.into_iter()).for_each(|binding| push(&mut rows, binding));
        }
        rows.finish()
    }

    /// The weight of the rows that this part of `wanted` spans.
    fn weigh(&self, part: Range<usize>) -> usize {
        let wanted = &self.wanted[part];
        let (Some(&first), Some(&last)) = (wanted.first(), wanted.last()) else {
            return 0;
        };
        self.weigh_rows(first as usize..last as usize + 1)
    }

    fn weigh_rows(&self, rows: Range<usize>) -> usize {
        (0..self.vectors.len())
            .map(|slot| self.view(slot).weigh(rows.clone()))
            .sum()
    }
}

struct Batches {
    selection: Arc<Selection>,
    /// Its `rows` are those that have not been decoded.
    group: Group,
    /// Rows that were too heavy for one batch, and how many of the wanted ones are done.
    pending: Option<(Arc<Decoded>, usize)>,
    /// For the decoder, from its first batch on.
    working: Option<Reservation>,
}

/// A large group is not begun ahead of its turn, or it would leave nothing for the one before it.
fn make_room(decoder: &dyn Decoder) -> Result<Reservation> {
    // This is only a guess, and whatever is allocated beyond it counts too.
    let bytes = decoder.working_bytes().min(memory::limit() / 3);
    if bytes > Reservation::NONE.share() {
        memory::take_turn()?;
    }
    Ok(Reservation::of(bytes))
}

impl Batches {
    fn decode(&mut self) -> Result<Decoded> {
        let (selection, rows) = (&self.selection, &mut self.group.rows);
        let left = rows.end - rows.start;
        let (count, vectors) = match &mut self.group.decoder {
            Some(decoder) => {
                if self.working.is_none() {
                    self.working = Some(make_room(&**decoder)?);
                }
                decoder.decode(left)?
            }
            None => (left.min(selection.batch_rows() as u64) as usize, Vec::new()),
        };
        let mut decoded = Decoded {
            selection: selection.clone(),
            first_row: rows.start,
            count,
            vectors,
            wanted: Vec::new(),
        };
        rows.start += count as u64;
        let tested = selection.tested();
        let tested = tested.map(|(slot, target)| (decoded.view(slot), target));
        decoded.wanted = sift(tested, count, selection.rules());
        if let Some(decoder) = &self.group.decoder {
            decoder.drop_deleted(&mut decoded.wanted);
        }
        Ok(decoded)
    }
}

impl Part for Batches {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let (decoded, done) = match self.pending.take() {
            Some(pending) => pending,
            None if self.group.rows.is_empty() => return Ok(None),
            None => (Arc::new(self.decode()?), 0),
        };
        let mut part = done..decoded.wanted.len();
        let mut bytes = decoded.weigh(part.clone());
        while bytes as u64 > limits::batch_bytes() && part.len() > 1 {
            part.end = done + part.len() / 2;
            bytes = decoded.weigh(part.clone());
        }
        if part.end < decoded.wanted.len() {
            self.pending = Some((decoded.clone(), part.end));
        }
        if done == 0 && decoded.wanted.len() < decoded.count {
            // The batch keeps the unwanted rows alive too.
            bytes = bytes.max(
                decoded
                    .weigh_rows(0..decoded.count)
                    .min(limits::batch_bytes() as usize),
            );
        }
        let origin = Place {
            decoded,
            part,
            bytes,
        };
        origin.check_record_sizes()?;
        if bytes as u64 > limits::batch_bytes() {
            memory::require(bytes)?;
        }

        Ok(Some(Batch {
            rows: origin.decoded.convert(origin.wanted()),
            origin: Box::new(origin),
        }))
    }

    fn bytes(&self) -> usize {
        self.group.bytes as usize
    }

    fn is_spent(&self) -> bool {
        self.pending.is_none() && self.group.rows.is_empty()
    }
}

/// Where a batch's rows are among the decoded ones.
struct Place {
    decoded: Arc<Decoded>,
    part: Range<usize>,
    bytes: usize,
}

impl Place {
    fn wanted(&self) -> &[u32] {
        &self.decoded.wanted[self.part.clone()]
    }

    fn check_record_sizes(&self) -> Result<()> {
        let limit = self.decoded.selection.plan.max_record_size;
        let is_too_large = |&at: &usize| self.decoded.weigh(at..at + 1) > limit;
        let found = (self.bytes > limit).then(|| self.part.clone().find(is_too_large));
        let Some(at) = found.flatten() else {
            return Ok(());
        };
        let row = self.line(at - self.part.start);
        let message = format!("row {row} is larger than {limit} bytes");
        Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
            .with_hint("Raise bucket_fdw.max_record_size."))
    }
}

impl Origin for Place {
    fn line(&self, row: usize) -> u64 {
        self.decoded.first_row + u64::from(self.wanted()[row]) + 1
    }

    /// The fields that were read, as a JSON object.
    fn record(&self, row: usize) -> RawRecord {
        let (selection, row) = (&self.decoded.selection, self.wanted()[row] as usize);
        let column = |field: usize| {
            let (column, _, members) = selection
                .bindings
                .iter()
                .find(|(_, own, _)| *own == field)?;
            Some((&selection.plan.table.columns[*column].ty, members))
        };
        let (fields, vectors) = (&selection.fields, &self.decoded.vectors);
        let bytes = nested::record(fields, vectors, row, selection.rules(), column);
        let mut json = String::new();
        for chunk in bytes.utf8_chunks() {
            json.push_str(chunk.valid());
            json.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
        }
        let bytes = (json.len() > bytes.len()).then_some(bytes);
        let charsets = &selection.plan.charsets;
        let text = match charsets.convert_all(Encoding::UTF8, charsets.database(), json.as_bytes())
        {
            Ok(text) => text.into_owned(),
            Err(_) => escape_non_ascii(&json).into_bytes(),
        };
        RawRecord { text, bytes }
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

fn escape_non_ascii(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ 1..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}
