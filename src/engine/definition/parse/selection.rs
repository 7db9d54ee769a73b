//! The options that choose a table's objects.

use crate::Result;
use crate::definition::options::{Given, invalid, invalid_value};
use crate::definition::{Location, NameFilter, Selection, SetKind, Shard};

pub fn parse(given: &Given, writes: bool) -> Result<Selection> {
    Ok(Selection {
        set: if writes {
            SetKind::Prefixes
        } else {
            set(given)?
        },
        exact: given.is_set("exact"),
        include_hidden: given.is_set("include_hidden"),
        allow_empty: given.is_set("allow_empty"),
        ignore_table_log: given.is_set("ignore_table_log"),
        is_inventory: false,
        has_whole_names: false,
        path_filter: filters(given, "path_filter")?,
        file_filter: filters(given, "file_filter")?,
        member_filter: filters(given, "member_filter")?,
        orders_members: false,
        shard: given.text("shard").map(shard).transpose()?,
    })
}

fn set(given: &Given) -> Result<SetKind> {
    given.check_apart("manifest", "manifest_file")?;
    given.check_apart("manifest", "require_marker")?;
    given.check_apart("manifest_file", "require_marker")?;
    Ok(match given.text("require_marker") {
        Some(name) if matches!(name, "" | "." | "..") || name.contains('/') => {
            let expected =
                "The value must be the name of an object, such as _SUCCESS, without a folder.";
            return Err(invalid_value("require_marker", name, expected));
        }
        Some(name) => SetKind::Marked(name.to_owned()),
        None if given.is_set("manifest") => SetKind::Manifests,
        None if given.is_set("manifest_file") => SetKind::ManifestFile,
        None => SetKind::Prefixes,
    })
}

/// For a reader and a writer alike.
pub fn check_location(given: &Given, location: &Location) -> Result<()> {
    let protocol = location.bucket.protocol();
    if let Some(name) = ["manifest", "require_marker"]
        .into_iter()
        .find(|name| given.is_set(name) && !protocol.is_listable)
    {
        return Err(invalid(format!(
            "option \"{name}\" does not apply to {}",
            protocol.noun()
        )));
    }
    if given.is_set("manifest") && !(location.is_folder() && location.glob.is_none()) {
        let error = invalid("option \"manifest\" needs a location that ends in \"/\"");
        return Err(match given.is_set("write_only") {
            true => error,
            false => error.with_hint("Choose among its objects with path_filter and file_filter. If the location is itself a manifest, set manifest_file 'true'."),
        });
    }
    if given.is_set("manifest_file") && location.is_folder() && location.glob.is_none() {
        return Err(invalid(
            "option \"manifest_file\" needs a location that names an object, not a folder",
        )
        .with_hint("To read by the manifests in a folder, set manifest 'true'."));
    }
    Ok(())
}

fn filters(given: &Given, name: &str) -> Result<Vec<NameFilter>> {
    let Some(list) = given.text(name) else {
        return Ok(Vec::new());
    };
    let filter = |item: &str| {
        let excluded = item.strip_prefix('^');
        match excluded.unwrap_or(item) {
            "" => Err(invalid_value(
                name,
                list,
                "The list holds an empty pattern.",
            )),
            pattern if name == "file_filter" && pattern.contains('/') => {
                Err(invalid_value(name, list, "A file's name holds no slash.")
                    .with_hint("Choose folders with the option path_filter."))
            }
            pattern => Ok(NameFilter {
                pattern: pattern.to_owned(),
                excludes: excluded.is_some(),
            }),
        }
    };
    list.split(',').map(str::trim).map(filter).collect()
}

fn shard(text: &str) -> Result<Shard> {
    let parsed = text.split_once('/').and_then(|(index, count)| {
        Some(Shard {
            index: index.trim().parse().ok()?,
            count: count.trim().parse().ok()?,
        })
    });
    parsed
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or_else(|| invalid_value("shard", text, "The value must be i/n, with i from 1 to n."))
}
