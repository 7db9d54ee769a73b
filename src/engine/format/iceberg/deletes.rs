//! A snapshot's delete files, and which rows of a data file they delete.
//!
//! Those that are about one data file are read with it. The others are read a partition at a time,
//! and kept for its next files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use roaring::RoaringBitmap;

use super::Note;
use super::locate::Table;
use super::manifest::{Content, Entries, Listed};
use super::partition::Partition;
use crate::format::columnar::blocks::Blocks;
use crate::format::columnar::types::Field;
use crate::format::lake::fetch::Fetching;
use crate::format::lake::keys::{DeletedKeys, KeyColumns, KeyReader};
use crate::format::lake::prune::Pruner;
use crate::format::lake::schema::Type;
use crate::format::lake::{bitmap, damaged, unsupported, within};
use crate::memory::{self, Reservation};
use crate::{Error, Result, SqlState};

/// What a listed file takes in memory besides its paths, roughly.
const ENTRY_BYTES: usize = 400;

#[derive(Default)]
pub struct Deletes {
    /// By the data file's path.
    of_file: HashMap<String, Vec<Listed>>,
    positions: HashMap<Partition, Vec<Listed>>,
    /// By partition, or for all, and then by their columns.
    keys: HashMap<Option<Partition>, BTreeMap<Vec<i32>, Vec<Listed>>>,
    memory: Reservation,
    kept_positions: Kept<Positions>,
    kept_keys: Kept<DeletedKeys>,
}

/// By each data file's path: rows, with the sequence number of the commit that deleted them.
type Positions = HashMap<Vec<u8>, Vec<(i64, RoaringBitmap)>>;

/// What a scan may hold of each kind.
fn allowance() -> usize {
    (memory::limit() / 2).min(DeletedKeys::MAX_SIZE)
}

fn check_size(bytes: usize, what: &str) -> Result<()> {
    if bytes <= allowance() {
        return Ok(());
    }
    let message = format!(
        "the table's {what} need more than {} MB of memory",
        allowance() >> 20
    );
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
        .with_hint("Have the table compacted, or raise bucket_fdw.max_memory, of which they may take half."))
}

impl Deletes {
    pub fn read(mut entries: Entries, pruner: &Pruner) -> Result<Self> {
        let (mut deletes, mut bytes) = (Self::default(), 0);
        while let Some(file) = entries.next_file(pruner)? {
            bytes += ENTRY_BYTES + 3 * file.path.len();
            check_size(bytes, "lists of delete files")?;
            let group = match &file.content {
                Content::Vector { of, .. } | Content::Positions(Some(of)) => {
                    deletes.of_file.entry(of.clone()).or_default()
                }
                Content::Positions(None) => {
                    deletes.positions.entry(file.partition.clone()).or_default()
                }
                Content::Keys(ids) => {
                    let is_global = entries.table.spec(file.partition.spec)?.is_unpartitioned();
                    let scope = deletes
                        .keys
                        .entry((!is_global).then(|| file.partition.clone()))
                        .or_default();
                    scope.entry(ids.clone()).or_default()
                }
                Content::Rows => unreachable!("a manifest of deletes lists no others"),
            };
            group.reserve_exact(usize::from(group.is_empty()));
            group.push(file);
        }
        deletes.memory.resize(bytes);
        Ok(deletes)
    }

    pub fn rows_of(
        &self,
        note: &Note,
        table: &Table,
        fetching: &Fetching,
    ) -> Result<RoaringBitmap> {
        let own = self.of_file.get(&note.path).into_iter().flatten();
        let own = Vec::from_iter(own.filter(|file| file.sequence >= note.sequence));
        let mut vectors = own.iter().filter_map(|file| match file.content {
            Content::Vector { offset, length, .. } => Some((file, offset, length)),
            _ => None,
        });
        // A deletion vector holds all that was deleted by position before it.
        if let Some((file, offset, length)) = vectors.next() {
            if vectors.next().is_some() {
                return Err(damaged("a file has several deletion vectors"));
            }
            let object = table.named(&file.path, None, &fetching.watch)?;
            return bitmap::read(&object, offset, length, file.rows, &fetching.watch);
        }
        let of = |positions: &Positions| {
            let all = positions.get(note.path.as_bytes()).into_iter().flatten();
            all.filter(|(sequence, _)| *sequence >= note.sequence)
                .fold(RoaringBitmap::new(), |all, (_, rows)| all | rows)
        };
        let mut rows = of(&read_positions(own, table, fetching)?.0);
        if let Some(files) = self.positions.get(&note.partition)
            && files.iter().any(|file| file.sequence >= note.sequence)
        {
            rows |= of(&*self
                .kept_positions
                .get(files, || read_positions(files, table, fetching))?);
        }
        Ok(rows)
    }

    pub fn keys_of(
        &self,
        note: &Note,
        table: &Table,
        fetching: &Fetching,
    ) -> Result<Vec<Arc<DeletedKeys>>> {
        let scopes = [None, Some(note.partition.clone())];
        let groups = scopes
            .iter()
            .filter_map(|scope| self.keys.get(scope))
            .flatten();
        (groups.filter(|(_, files)| files.iter().any(|file| file.sequence > note.sequence)))
            .map(|(ids, files)| {
                self.kept_keys
                    .get(files, || read_keys(ids, files, table, fetching))
            })
            .collect()
    }
}

/// Groups of files that have been read, with the most recently used last.
struct Kept<T>(Mutex<Vec<(usize, Arc<T>, Reservation)>>);

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Kept<T> {
    /// `read` gives its size too.
    fn get(&self, group: &[Listed], read: impl FnOnce() -> Result<(T, usize)>) -> Result<Arc<T>> {
        let id = group.as_ptr().addr();
        let find = || {
            let mut kept = self.0.lock();
            let place = kept.iter().position(|(known, ..)| *known == id)?;
            kept[place..].rotate_left(1);
            kept.last().map(|(_, content, _)| content.clone())
        };
        // A thread may not wait for another, so only the one that the backend needs reads a group.
        if find().is_none() {
            memory::take_turn()?;
        }
        if let Some(content) = find() {
            return Ok(content);
        }
        let (content, bytes) = read()?;
        let (content, mut kept) = (Arc::new(content), self.0.lock());
        while !kept.is_empty()
            && bytes + kept.iter().map(|it| it.2.bytes()).sum::<usize>() > allowance()
        {
            drop(kept.remove(0));
        }
        kept.push((id, content.clone(), Reservation::of(bytes)));
        Ok(content)
    }
}

fn each_file<'a>(
    files: impl IntoIterator<Item = &'a Listed>,
    table: &Table,
    fetching: &Fetching,
    is_wanted: fn(&Field) -> bool,
    mut read: impl FnMut(&Listed, Blocks) -> Result<u64>,
) -> Result<()> {
    let mut queue = fetching.queue([]);
    for file in files {
        let stored = file.stored()?;
        queue.push(
            table.named(&file.path, file.size, &fetching.watch)?,
            stored.access(),
            (file, stored),
        );
    }
    for (source, (file, stored)) in queue {
        let url = source.object().url.clone();
        let source = fetching.at_own_size(source, stored.access(), Some(file.rows))?;
        let rows = (stored
            .open(source)
            .and_then(|it| Blocks::new(it, |_, field| is_wanted(field))))
        .and_then(|it| read(file, it));
        if within(&url, rows)? == 0 && file.rows > 0 {
            return within(&url, Err(damaged("a delete file lacks its columns")));
        }
    }
    Ok(())
}

fn read_positions<'a>(
    files: impl IntoIterator<Item = &'a Listed>,
    table: &Table,
    fetching: &Fetching,
) -> Result<(Positions, usize)> {
    let (mut positions, mut bytes) = (Positions::new(), 0);
    let is_wanted = |field: &Field| matches!(&*field.name, "file_path" | "pos");
    each_file(files, table, fetching, is_wanted, |file, mut records| {
        let (mut path, mut rows, mut count) = (Vec::new(), RoaringBitmap::new(), 0);
        let mut keep = |path: &Vec<u8>, rows: RoaringBitmap| {
            bytes += ENTRY_BYTES + rows.serialized_size();
            positions
                .entry(path.clone())
                .or_default()
                .push((file.sequence, rows));
            check_size(bytes, "position deletes")
        };
        while let Some(record) = records.next_record()? {
            let (own, place) = (record
                .bytes("file_path")
                .zip(record.int("pos").and_then(|it| it.try_into().ok())))
            .ok_or_else(|| damaged("a position delete is not valid"))?;
            if own != path {
                keep(&path, std::mem::take(&mut rows))?;
                path = own.to_vec();
            }
            rows.insert(bitmap::row(place)?);
            count += 1;
        }
        keep(&path, rows).map(|()| count)
    })?;
    Ok((positions, bytes))
}

fn read_keys(
    ids: &[i32],
    files: &[Listed],
    table: &Table,
    fetching: &Fetching,
) -> Result<(DeletedKeys, usize)> {
    let column = |&id: &i32| {
        let path = table
            .column(id)
            .ok_or_else(|| damaged(format!("rows are deleted by the unknown field {id}")))?;
        match path.last().map(|leaf| &leaf.ty) {
            Some(Type::Leaf(_)) => Ok(path),
            _ => Err(unsupported("feature", "equality deletes by a nested value")),
        }
    };
    let mut keys = DeletedKeys::new(ids.iter().map(column).collect::<Result<KeyColumns>>()?);
    each_file(
        files,
        table,
        fetching,
        |_| true,
        |file, mut records| {
            let (reader, mut key, mut count) = (
                KeyReader::new(&keys.columns, records.fields(), None)?,
                Vec::new(),
                0,
            );
            while let Some(record) = records.next_record()? {
                reader.read(record, &mut key)?;
                keys.add(&key, file.sequence);
                check_size(keys.size(), "equality deletes")?;
                count += 1;
            }
            Ok(count)
        },
    )?;
    let bytes = keys.size();
    Ok((keys, bytes))
}
