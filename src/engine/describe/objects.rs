//! Lists a location, and chooses the objects to sample.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Draft, sample};
use crate::definition::{Format, TableDefinition, as_folder};
use crate::files::{Files, Narrowing};
use crate::store::{Account, Object};
use crate::{Error, Result, SqlState};

const MAX_LISTED: usize = 1000;
/// Besides the newest.
const MAX_SAMPLED: usize = 4;

/// Suffixes that hold the same kind of content. Of two equally common kinds, the earlier is data.
const KINDS: [&[&str]; 6] = [
    &["parquet"],
    &["orc"],
    &["csv", "tsv", "psv", "tbl"],
    &["json", "jsonl", "ndjson"],
    &["txt", "log"],
    &[
        "md", "pdf", "html", "xml", "xls", "xlsx", "zip", "crc", "md5", "sha256", "manifest",
        "done", "ok",
    ],
];
const COLUMNAR_KINDS: usize = 2;

/// The first objects of the location, in the order of their keys, and of columnar ones also the
/// newest. A location that is a whole key or folder is pinned to that, in `table` and `draft`.
pub async fn list(
    account: &Account,
    table: &mut TableDefinition,
    draft: &mut Draft,
) -> Result<Vec<Arc<Object>>> {
    let mut objects = match list_some(account, table).await {
        Err(error) if error.sqlstate == SqlState::AMBIGUOUS_ALIAS => {
            let objects = list_narrowed(account, table, draft).await?.ok_or(error)?;
            let text = "the location is also the start of other names, which are left out; \
                        to read them too, end it in \"**\"";
            draft.note(text, None);
            objects
        }
        listed => listed?,
    };
    if let Some(whole) = Whole::ALL
        .into_iter()
        .find(|it| it.suits(table, draft) && it.is_all(table, &objects))
    {
        whole.apply(table);
        match whole {
            Whole::Key => draft.set("exact", true),
            Whole::Folder => draft.set_location(as_folder)?,
        }
    }
    objects.sort_by(|one, other| one.key.cmp(&other.key));
    if !draft.is_given("file_filter") && table.format != Format::Binary {
        keep_commonest_kind(table, &mut objects, draft);
    }
    Ok(objects)
}

/// What a location without a closing slash may be, besides the start of names.
#[derive(Clone, Copy)]
enum Whole {
    Key,
    Folder,
}

impl Whole {
    const ALL: [Self; 2] = [Self::Key, Self::Folder];

    fn suits(self, table: &TableDefinition, draft: &Draft) -> bool {
        let is_closed = |prefix: &str| prefix.is_empty() || prefix.ends_with('/');
        let closed = table
            .locations
            .iter()
            .filter(|it| is_closed(&it.prefix))
            .count();
        let has_globs = table.locations.iter().any(|it| it.glob.is_some());
        // At a vendor's location, names that start so may yet come.
        let is_vendors = table.locations.iter().any(|it| it.is_vendors);
        match self {
            _ if has_globs || table.selection.exact => false,
            Self::Key => closed == 0 && !draft.is_given("exact"),
            Self::Folder => closed < table.locations.len() && !is_vendors,
        }
    }

    fn apply(self, table: &mut TableDefinition) {
        match self {
            Self::Key => table.selection.exact = true,
            Self::Folder => (table.locations.iter_mut())
                .filter(|it| !it.prefix.is_empty() && !it.prefix.ends_with('/'))
                .for_each(|it| it.prefix.push('/')),
        }
    }

    /// Whether every location is such a whole, and all of `objects` belong to one.
    fn is_all(self, table: &TableDefinition, objects: &[Arc<Object>]) -> bool {
        let mut narrowed = table.clone();
        self.apply(&mut narrowed);
        let mut is_found = vec![false; table.locations.len()];
        let belongs = |object: &Arc<Object>| {
            let prefix = &narrowed.locations[object.location].prefix;
            is_found[object.location] |= object.size > 0;
            match self {
                Self::Key => object.key == *prefix,
                Self::Folder => object.key.starts_with(prefix),
            }
        };
        objects.iter().all(belongs) && !is_found.contains(&false)
    }
}

/// The objects that the locations name as whole keys, or else as whole folders.
async fn list_narrowed(
    account: &Account,
    table: &TableDefinition,
    draft: &Draft,
) -> Result<Option<Vec<Arc<Object>>>> {
    for whole in Whole::ALL.into_iter().filter(|it| it.suits(table, draft)) {
        let mut narrowed = table.clone();
        whole.apply(&mut narrowed);
        match list_some(account, &narrowed).await {
            Ok(objects) if whole.is_all(table, &objects) => return Ok(Some(objects)),
            Err(error) if error.sqlstate != SqlState::UNDEFINED_FILE => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}

async fn list_some(account: &Account, table: &TableDefinition) -> Result<Vec<Arc<Object>>> {
    let mut listing = Files::of(account, table, Narrowing::default())?;
    let mut objects = Vec::new();
    while let Some(object) = listing.try_next().await? {
        objects.push(Arc::new(object));
        if objects.len() == MAX_LISTED {
            if is_columnar(table, &objects).await? {
                objects.extend(latest_of_the_rest(listing).await?);
            }
            break;
        }
    }
    Ok(objects)
}

async fn is_columnar(table: &TableDefinition, objects: &[Arc<Object>]) -> Result<bool> {
    let is_columnar = |format| matches!(format, Format::Parquet | Format::Orc);
    let is_named_so =
        |object: &Arc<Object>| kind_of(object).is_some_and(|(kind, _)| kind < COLUMNAR_KINDS);
    if is_columnar(table.format) || objects.iter().any(is_named_so) {
        return Ok(true);
    }
    match objects
        .iter()
        .find(|it| it.size > 0 && kind_of(it).is_none())
    {
        Some(unnamed) => Ok(sample::format_by_magic(unnamed)
            .await?
            .is_some_and(is_columnar)),
        None => Ok(false),
    }
}

/// For each kind of name, the newest object and the one with the last key.
async fn latest_of_the_rest(mut listing: Files) -> Result<Vec<Arc<Object>>> {
    let mut latest: HashMap<Option<usize>, [Arc<Object>; 2]> = HashMap::new();
    while let Some(object) = listing.try_next().await? {
        if object.size == 0 {
            continue;
        }
        let (kind, object) = (kind_of(&object).map(|(kind, _)| kind), Arc::new(object));
        let [newest, last] = latest
            .entry(kind)
            .or_insert_with(|| [object.clone(), object.clone()]);
        if recency(&object) > recency(newest) {
            *newest = object.clone();
        }
        if object.key > last.key {
            *last = object;
        }
    }
    let mut objects = Vec::from_iter(latest.into_values().flatten());
    objects.dedup_by(|one, other| Arc::ptr_eq(one, other));
    Ok(objects)
}

/// Greater for a newer object. Many stores give whole seconds, so the key breaks a tie.
fn recency(object: &Object) -> (i64, &str) {
    (object.last_modified, &object.key)
}

/// Where the location holds several kinds of file, narrows the table to the commonest.
fn keep_commonest_kind(table: &TableDefinition, objects: &mut Vec<Arc<Object>>, draft: &mut Draft) {
    let mut counts = BTreeMap::new();
    for (kind, _) in objects.iter().filter_map(|object| kind_of(object)) {
        *counts.entry(kind).or_insert(0) += usize::from(kind + 1 < KINDS.len());
    }
    let wanted = |kind: usize| draft.is_given("format") && KINDS[kind][0] == table.format.name();
    let rank = |&(&kind, &count): &(&usize, &usize)| (wanted(kind), count);
    // Notes and checksums are not the data where some objects have no suffix, as Hive's have none.
    if objects
        .iter()
        .any(|it| it.size > 0 && kind_of(it).is_none())
    {
        counts.remove(&(KINDS.len() - 1));
    }
    let commonest = counts.iter().rev().max_by_key(rank).map(|(&kind, _)| kind);

    let (mut patterns, mut example) = (Vec::new(), None);
    objects.retain(|object| {
        let Some((_, suffix)) = kind_of(object).filter(|(kind, _)| Some(*kind) != commonest) else {
            return true;
        };
        patterns.push(format!("^*.{suffix}"));
        example.get_or_insert_with(|| format!("One of them is \"{}\".", object.url));
        false
    });
    if example.is_some() {
        patterns.sort();
        patterns.dedup();
        draft.set("file_filter", patterns.join(","));
        draft.note("file_filter leaves out files of another kind", example);
    }
}

/// The kind of content that the name promises, and the name from that suffix on.
fn kind_of(object: &Object) -> Option<(usize, &str)> {
    let name = object.key.rsplit('/').next()?;
    name.rmatch_indices('.').take(2).find_map(|(dot, _)| {
        let suffix = &name[dot + 1..];
        let word = suffix.split('.').next()?.to_ascii_lowercase();
        let kind = KINDS.iter().position(|kind| kind.contains(&&*word))?;
        let is_plain = suffix.chars().all(|c| c.is_alphanumeric() || c == '.');
        is_plain.then_some((kind, suffix))
    })
}

/// Of the objects that are not empty: the first, the last, some between, and the newest.
pub fn choose(listed: &[Arc<Object>]) -> Result<Vec<Arc<Object>>> {
    let filled = Vec::from_iter(listed.iter().filter(|object| object.size > 0));
    let newest = (0..filled.len()).max_by_key(|&place| recency(filled[place]));
    let (newest, last) = (newest.ok_or_else(nothing_to_describe)?, filled.len() - 1);
    let mut places = Vec::from_iter((0..MAX_SAMPLED).map(|n| n * last / (MAX_SAMPLED - 1)));
    places.push(newest);
    places.sort_unstable();
    places.dedup();
    Ok(places.iter().map(|&place| filled[place].clone()).collect())
}

pub fn nothing_to_describe() -> Error {
    let message = "the location holds no data to work out a table from";
    Error::new(SqlState::UNDEFINED_FILE, message).with_detail("Its objects are empty.")
}
