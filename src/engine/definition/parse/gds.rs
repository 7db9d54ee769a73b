//! DWS's `gsfs://host:port/path`, whose path is looked for below the server's `gds_root`.

use super::location_list::Written;
use super::{invalid_location, is_authority, split_locations};
use crate::definition::options::{Given, invalid, is_location};
use crate::definition::{FixedClock, Location};
use crate::{Error, Result, SqlState};

/// Stands in while a table is checked, when its server is not known.
pub const ANY_ROOT: &str = "s3a://gds/";

pub fn is_gds(piece: &Written) -> bool {
    matches!(piece.scheme.as_str(), "gsfs" | "gsfss")
}

pub fn is_on_gds(options: &[(String, String)]) -> bool {
    let lists = options.iter().filter(|(name, _)| is_location(name));
    let mut pieces = lists.flat_map(|(_, list)| split_locations(list).unwrap_or_default());
    pieces.any(|piece| is_gds(&piece))
}

/// With its closing slash.
pub fn root(given: &Given) -> Result<Option<String>> {
    let Some(text) = given.text("gds_root").map(str::trim) else {
        return Ok(None);
    };
    let locations = Location::parse_list(text, false, &FixedClock(0))
        .map_err(|error| error.with_context("option \"gds_root\""))?;
    // A space would start a parameter, which may be a key.
    let is_plain = !text.contains(['|', '*', '?']) && !text.contains("@{");
    let has_parameters = !super::location_parameters(text)?.is_empty();
    if !is_plain || has_parameters || !locations[0].bucket.protocol().is_listable {
        return Err(invalid("invalid value for option \"gds_root\"")
            .with_detail("The value must be one folder, with no globs, macros or parameters."));
    }
    Ok(Some(format!("{}/", text.strip_suffix('/').unwrap_or(text))))
}

/// The location that it stands for.
pub fn locate(piece: &Written, root: Option<&str>) -> Result<String> {
    let rest = piece.address.split_once("://").map_or("", |(_, rest)| rest);
    let (host, path) = super::first_segment(rest);
    if !is_authority(host) {
        return Err(invalid_location("Its host is not a valid host name."));
    }
    if path.split('/').any(|name| name == "..") {
        return Err(invalid_location("A path takes no \"..\"."));
    }
    let root = root.ok_or_else(|| {
        let message = "gsfs:// locations need the server option \"gds_root\"";
        Error::new(SqlState::FEATURE_NOT_SUPPORTED, message)
            .with_detail("No GDS is contacted: its files are read and written where they lie.")
            .with_hint("Set gds_root to the folder that GDS serves, as in 'file:///input_data/' or 's3://bucket/gds/'.")
    })?;
    Ok(format!("{root}{}", path.trim_start_matches('/')))
}
