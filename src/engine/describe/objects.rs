//! Lists a location, and chooses the objects to sample.

use std::cmp::Reverse;
use std::sync::Arc;

use super::recognise;
use crate::definition::{Container, Declares, Format, SetKind, TableDefinition, as_folder};
use crate::files::{Files, Narrowing};
use crate::format::content::Promise;
use crate::format::draft::{Draft, nothing_to_describe};
use crate::store::{Account, Object};
use crate::{Result, SqlState, format};

const MAX_LISTED: usize = 1000;
/// Besides the newest.
const MAX_SAMPLED: usize = 4;

/// The first objects of the location, in the order of their keys, and of typed ones also the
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
    if !draft.is_given("file_filter") && table.format.container != Container::Value {
        let (patterns, other) = keep_commonest_kind(table, &mut objects, draft);
        if let Some(other) = other {
            draft.set("file_filter", patterns.join(","));
            let example = format!("One of them is \"{}\".", other.url);
            draft.note(
                "file_filter leaves out files of another kind",
                Some(example),
            );
        }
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
        let closed = table.locations.iter().filter(|it| it.is_folder()).count();
        let has_globs = table.locations.iter().any(|it| it.glob.is_some());
        // At a vendor's location, names that start so may yet come.
        let is_vendors = table.locations.iter().any(|it| it.is_vendors);
        match self {
            _ if has_globs
                || table.selection.exact
                || table.selection.set == SetKind::ManifestFile =>
            {
                false
            }
            Self::Key => closed == 0 && !draft.is_given("exact"),
            Self::Folder => closed < table.locations.len() && !is_vendors,
        }
    }

    fn apply(self, table: &mut TableDefinition) {
        match self {
            Self::Key => table.selection.exact = true,
            Self::Folder => (table.locations.iter_mut())
                .filter(|it| !it.is_folder())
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
            is_found[object.location] |= !object.is_empty();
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
    let mut listing = format::files(account, table, Narrowing::default())?;
    let mut objects = Vec::new();
    while let Some(object) = listing.try_next().await? {
        objects.push(Arc::new(object));
        if objects.len() == MAX_LISTED {
            if have_schemas(table, &objects).await? {
                objects.extend(latest_of_the_rest(listing).await?);
            }
            break;
        }
    }
    Ok(objects)
}

fn is_typed(format: &Format) -> bool {
    format.declares == Declares::NamesAndTypes
}

/// Whether each object declares its columns, which newer ones may have added to.
async fn have_schemas(table: &TableDefinition, objects: &[Arc<Object>]) -> Result<bool> {
    let is_named_so = |object: &Arc<Object>| matches!(kind_of(object), Some(Promise::Format(format)) if is_typed(format));
    if is_typed(table.format) || objects.iter().any(is_named_so) {
        return Ok(true);
    }
    match objects.iter().find(|it| is_unnamed(it)) {
        Some(unnamed) => Ok(recognise(unnamed)
            .await?
            .is_some_and(|it| is_typed(&it.format))),
        None => Ok(false),
    }
}

fn kind_of(object: &Object) -> Option<Promise> {
    Promise::of(&object.key).map(|(kind, _)| kind)
}

fn is_unnamed(object: &Object) -> bool {
    !object.is_empty() && kind_of(object).is_none()
}

/// For each kind of name, the newest object and the one with the last key.
async fn latest_of_the_rest(mut listing: Files) -> Result<Vec<Arc<Object>>> {
    let mut latest: Vec<[Arc<Object>; 2]> = Vec::new();
    while let Some(object) = listing.try_next().await? {
        if object.is_empty() {
            continue;
        }
        let (kind, object) = (kind_of(&object), Arc::new(object));
        let Some([newest, last]) = latest.iter_mut().find(|[it, _]| kind_of(it) == kind) else {
            latest.push([object.clone(), object]);
            continue;
        };
        if recency(&object) > recency(newest) {
            *newest = object.clone();
        }
        if object.key > last.key {
            *last = object;
        }
    }
    let mut objects = Vec::from_iter(latest.into_iter().flatten());
    objects.dedup_by(|one, other| Arc::ptr_eq(one, other));
    Ok(objects)
}

/// Greater for a newer object. Many stores give whole seconds, so the key breaks a tie.
fn recency(object: &Object) -> (i64, &str) {
    (object.last_modified, &object.key)
}

/// Gives the patterns that leave the other kinds of file out, and one of those.
pub fn keep_commonest_kind(
    table: &TableDefinition,
    objects: &mut Vec<Arc<Object>>,
    draft: &Draft,
) -> (Vec<String>, Option<Arc<Object>>) {
    let commonest = commonest_kind(table, objects, draft);
    let (mut patterns, mut example) = (Vec::new(), None);
    objects.retain(|object| {
        let Some((_, suffix)) =
            Promise::of(&object.key).filter(|(kind, _)| Some(*kind) != commonest)
        else {
            return true;
        };
        patterns.push(format!("^*.{suffix}"));
        example.get_or_insert_with(|| object.clone());
        false
    });
    patterns.sort();
    patterns.dedup();
    (patterns, example)
}

fn commonest_kind(
    table: &TableDefinition,
    objects: &[Arc<Object>],
    draft: &Draft,
) -> Option<Promise> {
    let kinds = Vec::from_iter(objects.iter().filter_map(|object| kind_of(object)));
    // Of two equally common kinds, the earlier is data.
    let mut formats = format::all().to_vec();
    formats.sort_by_key(|format| !is_typed(format));
    let of_data = formats
        .into_iter()
        .map(Promise::Format)
        .chain([Promise::Archive, Promise::Text]);
    let counted = of_data.map(|kind| (kind, kinds.iter().filter(|it| **it == kind).count()));
    let wanted = match draft.is_given("member_filter") && kinds.contains(&Promise::Archive) {
        true => Some(Promise::Archive),
        false => (draft.is_given("format")).then_some(Promise::Format(table.format)),
    };
    let commonest = (counted.filter(|&(_, count)| count > 0))
        .min_by_key(|&(kind, count)| Reverse((Some(kind) == wanted, count)));
    // Notes and checksums are not the data where some objects have no suffix, as Hive's have none.
    let other = (!objects.iter().any(|it| is_unnamed(it))).then_some(Promise::Other);
    commonest.map(|(kind, _)| kind).or(other)
}

/// Of the objects that are not empty: the first, the last, some between, and the newest.
pub fn choose(listed: &[Arc<Object>]) -> Result<Vec<Arc<Object>>> {
    let filled = Vec::from_iter(listed.iter().filter(|object| !object.is_empty()));
    let newest = (0..filled.len()).max_by_key(|&place| recency(filled[place]));
    let (newest, last) = (newest.ok_or_else(nothing_to_describe)?, filled.len() - 1);
    let mut places = Vec::from_iter((0..MAX_SAMPLED).map(|n| n * last / (MAX_SAMPLED - 1)));
    places.push(newest);
    places.sort_unstable();
    places.dedup();
    Ok(places.iter().map(|&place| filled[place].clone()).collect())
}
