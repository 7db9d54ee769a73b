//! Locations that name a warehouse's go-between, PXF or GDS, made into those of the files behind it.

use super::pxf::Pxf;
use super::{as_folder, gds, split_locations};
use crate::Result;
use crate::definition::Column;
use crate::definition::options::{is_location, parse_bool, table_option};

type Options = Vec<(String, String)>;

pub fn is_taken(options: &[(String, String)]) -> bool {
    let lists = options.iter().filter(|(name, _)| is_location(name));
    let mut pieces = lists.flat_map(|(_, list)| split_locations(list).unwrap_or_default());
    pieces.any(|piece| piece.scheme == "pxf" || gds::is_gds(&piece))
}

/// The options of a table that names the files themselves. `None` if these do.
pub fn direct_options(
    options: &[(String, String)],
    gds_root: Option<&str>,
) -> Result<Option<Options>> {
    let writes = table_option(options, "write_only").and_then(parse_bool) == Some(true);
    let (pxf, mut direct) = (Pxf::find(options)?, options.to_vec());
    let mut has_changed = false;
    for (_, list) in direct.iter_mut().filter(|(name, _)| is_location(name)) {
        let pieces = split_locations(list)?;
        let located = match &pxf {
            Some(pxf) if pieces[0].scheme == "pxf" => pxf.locate()?,
            _ if pieces.iter().all(gds::is_gds) => {
                let located = pieces.iter().map(|piece| gds::locate(piece, gds_root));
                let mut located = located.collect::<Result<Vec<_>>>()?;
                // Several hosts now stand for one folder.
                located.sort();
                located.dedup();
                located.join("|")
            }
            _ => continue,
        };
        *list = if writes {
            as_folder(&located)?
        } else {
            located
        };
        has_changed = true;
    }
    if let Some(pxf) = pxf {
        pxf.adjust(&mut direct, writes)?;
    }
    Ok(has_changed.then_some(direct))
}

/// Gives each column of a PXF table on JSON that is named like a path that path.
pub fn add_paths(options: &[(String, String)], columns: &mut [(Column, Options)]) -> Result<()> {
    let writes = table_option(options, "write_only").and_then(parse_bool) == Some(true);
    if !writes && Pxf::find(options)?.is_some_and(|pxf| pxf.is_json()) {
        for (column, options) in columns {
            if options.is_empty() && column.name.contains(['.', '[']) {
                options.push(("path".to_owned(), column.name.clone()));
            }
        }
    }
    Ok(())
}
