//! Finds a table's metadata, and the snapshot that its options ask for.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::metadata::{self, Metadata, Snapshot};
use super::partition::Spec;
use super::{catalog, schema};
use crate::definition::catalog_name;
use crate::format::lake::reach::{Reach, is_absolute};
use crate::format::lake::schema::{Member, Schema, path_to};
use crate::format::lake::{Context, damaged, json_tree};
use crate::store::source::Watch;
use crate::store::{Entry, Object};
use crate::{Error, Result, SqlState};

const FOLDER: &str = "metadata/";
const SUFFIXES: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];
const MAX_HINT_BYTES: usize = 1024;

/// One snapshot of a table.
pub struct Table {
    reach: Reach,
    /// Where its metadata says that it is, and where it has been found.
    folders: [String; 2],
    pub schema: Schema,
    /// Absent if nothing was ever committed.
    pub snapshot: Option<Snapshot>,
    pub specs: HashMap<i32, Spec>,
    /// Each column that it ever had may be one by which rows are partitioned or deleted.
    history: Vec<metadata::Json>,
    mapping: Json,
}

fn is_metadata(key: &str) -> bool {
    key.ends_with(".json") || key.ends_with(".json.gz")
}

pub fn is_at(context: &Context) -> Result<bool> {
    let reach = Reach::of_location(context)?;
    if reach.key.rsplit('/').next().and_then(version_of).is_some() {
        return Ok(true);
    }
    let folder = reach.folder() + FOLDER;
    let first = context
        .fetching
        .watch
        .wait(reach.root.bucket.probe(&folder))?;
    Ok(first
        .iter()
        .filter_map(|it| it.key.strip_prefix(&folder))
        .any(crate::files::is_iceberg_metadata))
}

impl Table {
    pub fn open(context: &Context) -> Result<Self> {
        let name = &context.table.lake.name;
        let (reach, metadata, folder, identity, shown) = if name.is_empty() {
            let reach = Reach::of_location(context)?;
            let (object, folder) = find_metadata(&reach, context)?;
            let metadata = Metadata::read(object, &context.fetching)?;
            let (folder, identity, shown) =
                (reach.url(&folder), reach.identity(), reach.url(&reach.key));
            (reach, metadata, folder, identity, shown)
        } else {
            let (loaded, identity) = catalog::load(context)?;
            let url = loaded
                .metadata_location
                .as_ref()
                .unwrap_or(&loaded.metadata.location);
            let folder = format!("{}/", loaded.metadata.location.trim_end_matches('/'));
            (
                Reach::of_catalog(context, url)?,
                loaded.metadata,
                folder,
                identity,
                catalog_name(name),
            )
        };
        let open = || {
            metadata.check()?;
            let travel = context.table.lake.travel;
            let [snapshot, schema] = context
                .pins
                .pin(format!("{identity} {travel:?}"), metadata.choose(travel)?);
            let mapping = metadata
                .name_mapping()
                .map(json_tree)
                .transpose()?
                .unwrap_or_default();
            let history = Vec::from_iter(metadata.schemas(schema)?.into_iter().cloned());
            let mut table = Self {
                reach,
                folders: [metadata.location.clone(), folder],
                schema: schema::parse(history[0].get(), &mapping)?,
                snapshot: metadata.snapshot(snapshot)?,
                specs: HashMap::new(),
                history,
                mapping,
            };
            for spec in metadata.specs() {
                context.fetching.watch.check()?;
                table.specs.insert(spec.spec_id, Spec::new(&spec, &table));
            }
            Ok(table)
        };
        open().map_err(|error: Error| error.with_context(format!("Iceberg table \"{shown}\"")))
    }

    pub fn spec(&self, id: i32) -> Result<&Spec> {
        (self.specs.get(&id))
            .ok_or_else(|| damaged(format!("its metadata lacks partition spec {id}")))
    }

    /// The structs that lead to a column and then itself, even if it has been dropped.
    pub fn column(&self, id: i32) -> Option<Vec<Member>> {
        let find = |schema: &Schema| Some(path_to(schema, id)?.into_iter().cloned().collect());
        find(&self.schema).or_else(|| {
            self.history[1..]
                .iter()
                .find_map(|json| find(&schema::parse(json.get(), &self.mapping).ok()?))
        })
    }

    /// A path that is neither a URL nor absolute moves with the table.
    pub fn named(&self, path: &str, size: Option<i64>, watch: &Watch) -> Result<Object> {
        if is_absolute(path) {
            return self.reach.named(path, size, watch);
        }
        let [written, found] = &self.folders;
        let (path, written) = (
            path.trim_start_matches("./"),
            written.trim_start_matches("./"),
        );
        let own = format!("{}/", written.trim_end_matches('/'));
        let url = match (path.strip_prefix(&own), found.strip_suffix(&own)) {
            (Some(below), _) => format!("{found}{below}"),
            (None, base) => format!("{}{path}", base.unwrap_or(found)),
        };
        self.reach.named(&url, size, watch)
    }
}

/// With the table's folder.
fn find_metadata(reach: &Reach, context: &Context) -> Result<(Object, String)> {
    let (watch, may_guess) = (&context.fetching.watch, context.table.lake.guess_version);
    let missing = |message: String| Error::new(SqlState::UNDEFINED_FILE, message);
    if is_metadata(&reach.key) {
        let object = reach.find(&reach.key, watch)?;
        let object = object.ok_or_else(|| {
            missing(format!(
                "metadata file \"{}\" does not exist",
                reach.url(&reach.key)
            ))
        })?;
        let folder = reach
            .key
            .rmatch_indices('/')
            .nth(1)
            .map_or(0, |(slash, _)| slash + 1);
        return Ok((object, reach.key[..folder].to_owned()));
    }
    let folder = reach.folder();
    let url = reach.url(&folder);
    if let Some(object) = hinted(reach, watch)? {
        return Ok((object, folder));
    }
    let newest = newest(reach, watch)?;
    match &newest[..] {
        [] => Err(missing(format!("there is no Iceberg table at \"{url}\""))
            .with_hint("The location must be a metadata file, or the folder that holds the folder \"metadata\".")),
        [only] if may_guess => Ok((reach.own(only.clone())?, folder)),
        [one, other, ..] if may_guess => Err(missing(format!("the Iceberg table at \"{url}\" has several newest metadata files"))
            .with_detail(format!("At most one of \"{}\" and \"{}\" was committed.", one.key, other.key))
            .with_hint("Give the right one as the location, or read the table through its catalog.")),
        _ => Err(missing(format!("the Iceberg table at \"{url}\" has no version-hint.text to say which metadata is current"))
            .with_hint("Read it through its catalog, or give its metadata file as the location. The option guess_version 'true' takes the newest, which may never have been committed.")),
    }
}

/// The hint is written after a commit and may lag behind. A numbered file's name is the commit itself.
fn hinted(reach: &Reach, watch: &Watch) -> Result<Option<Object>> {
    let folder = reach.folder() + FOLDER;
    let read = || {
        let hint = reach.find(&format!("{folder}version-hint.text"), watch)?;
        hint.map(|hint| watch.wait(hint.get_start(MAX_HINT_BYTES)))
            .transpose()
    };
    let content = match read() {
        Err(error) if error.sqlstate == SqlState::SERIALIZATION_FAILURE => read()?,
        content => content?,
    };
    let Some(content) = content else {
        return Ok(None);
    };
    let text = String::from_utf8_lossy(&content);
    let name = text.trim();
    if name.is_empty() || name.contains(|it: char| it == '/' || it.is_control()) {
        return Err(damaged("its version-hint.text names no version"));
    }
    let first_of = |stem: &str, suffixes: &[&str]| -> Result<Option<Object>> {
        let asked = Vec::from_iter(
            suffixes
                .iter()
                .map(|it| reach.root.bucket.head(&format!("{folder}{stem}{it}"))),
        );
        let found = asked
            .into_iter()
            .find_map(|head| watch.wait(head).transpose());
        found.map(|entry| reach.own(entry?)).transpose()
    };
    let (mut current, mut version) = (None, name.parse::<u32>().ok().map(u64::from));
    while let Some(number) = version
        && let Some(next) = first_of(&format!("v{number}"), &SUFFIXES)?
    {
        (current, version) = (Some(next), Some(number + 1));
    }
    if current.is_none() {
        current = first_of(name, if is_metadata(name) { &[""] } else { &SUFFIXES })?;
    }
    let lacking = || {
        Error::new(
            SqlState::UNDEFINED_FILE,
            format!(
                "the metadata file that \"{}version-hint.text\" names is missing",
                reach.url(&folder)
            ),
        )
    };
    current.map(Some).ok_or_else(lacking)
}

/// The metadata files with the highest version.
fn newest(reach: &Reach, watch: &Watch) -> Result<Vec<Entry>> {
    let folder = reach.folder() + FOLDER;
    let (mut pages, mut highest, mut newest) = (reach.root.bucket.list(&folder), 0, Vec::new());
    while let Some(entry) = watch.wait(pages.try_next())? {
        let Some(version) = entry
            .key
            .strip_prefix(&folder)
            .and_then(version_of)
            .filter(|it| *it >= highest)
        else {
            continue;
        };
        if std::mem::replace(&mut highest, version) < version {
            newest.clear();
        }
        newest.push(entry);
    }
    Ok(newest)
}

/// Of `v7.metadata.json` or `00007-….metadata.json`.
fn version_of(name: &str) -> Option<u64> {
    let stem = SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))?;
    let number = stem.split(['-', '.']).next()?;
    number
        .trim_start_matches('v')
        .parse()
        .ok()
        .filter(|_| !stem.contains('/'))
}
