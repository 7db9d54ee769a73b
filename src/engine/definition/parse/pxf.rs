//! `pxf://path?PROFILE=store:format&…`, as the location and options that reach the same objects.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::location_list::{Parameter, Written};
use super::{invalid_location, split_locations};
use crate::definition::options::{Scope, find, invalid, is_location, looks_secret};
use crate::{Error, Result};

/// The name of every parameter that is hidden, but is not one of a bucket's keys.
pub const PASSWORD: &str = "password";

/// The stores of the profiles that are served, each with how its locations start.
const STORES: [(&str, &str); 4] = [
    ("s3", "s3a://"),
    ("gs", "gs://"),
    ("abfss", "abfss://"),
    ("file", "file:///"),
];
const TEXT_FORMATS: [&str; 4] = ["text", "csv", "text:multi", "fixedwidth"];
const OWN_FORMATS: [&str; 4] = ["json", "parquet", "orc", "avro"];
const PARAMETERS: [&str; 7] = [
    "profile",
    "server",
    "accesskey",
    "secretkey",
    "skip_header_count",
    "ignore_missing_path",
    "compression_codec",
];
/// With a format of the profile's own, these tell only how PXF would have passed the rows on.
const TRANSPORT_OPTIONS: [&str; 8] = [
    "format",
    "formatter",
    "delimiter",
    "null",
    "escape",
    "quote",
    "eol",
    "encoding",
];

pub struct Pxf<'a> {
    path: &'a str,
    /// Each name is in lower case.
    parameters: Vec<(String, String)>,
}

/// Each `name=value` after the `?`, with where its value lies.
fn items(text: &str) -> impl Iterator<Item = (String, Range<usize>)> {
    let mut next = text.find('?').map_or(text.len(), |mark| mark + 1);
    text[next..].split('&').map(move |item| {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        let start = next + item.len() - value.trim_ascii_start().len();
        next += item.len() + 1;
        let span = start..start + value.trim_ascii().len();
        (name.trim_ascii().to_ascii_lowercase(), span)
    })
}

/// The keys and passwords in a location that starts at `offset` of its list.
pub fn secrets(text: &str, offset: usize) -> Vec<Parameter<'_>> {
    let secret = |(name, span): (String, Range<usize>)| {
        let value = &text[span.clone()];
        // A JDBC URL may have one of its own.
        let holds_one = |word| value.to_ascii_lowercase().contains(word);
        let name = match name.as_str() {
            "accesskey" => "secretId",
            "secretkey" => "secretKey",
            "pass" | "pwd" => PASSWORD,
            _ if looks_secret(&name) || holds_one("password=") || holds_one("pwd=") => PASSWORD,
            _ => return None,
        };
        let span = offset + span.start..offset + span.end;
        (!value.is_empty()).then_some(Parameter { name, value, span })
    };
    items(text).filter_map(secret).collect()
}

/// The foreign server that a table's location names, in the place of the table's own.
pub fn pxf_server(options: &[(String, String)]) -> Option<String> {
    let pxf = Pxf::find(options).ok()??;
    pxf.parameter("server").map(str::to_owned)
}

impl<'a> Pxf<'a> {
    pub fn find(options: &'a [(String, String)]) -> Result<Option<Self>> {
        for (_, list) in options.iter().filter(|(name, _)| is_location(name)) {
            match &split_locations(list)?[..] {
                [piece] if piece.scheme == "pxf" => return Ok(Some(Self::new(piece))),
                pieces if pieces.iter().any(|piece| piece.scheme == "pxf") => {
                    return Err(invalid_location("A pxf:// location must stand alone."));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn new(piece: &Written<'a>) -> Self {
        let text = piece.address;
        let rest = text.split_once("://").map_or("", |(_, rest)| rest);
        let decoded = |span| percent_decode_str(&text[span]).decode_utf8_lossy().into();
        Self {
            path: rest.split('?').next().unwrap_or_default(),
            parameters: items(text)
                .filter(|(name, _)| !name.is_empty())
                .map(|(name, span): (_, Range<usize>)| (name, decoded(span)))
                .collect(),
        }
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }

    /// How its location starts, and its format unless the table's options give that.
    fn profile(&self) -> Result<(&'static str, Option<&'static str>)> {
        let Some(profile) = self.parameter("profile") else {
            return Err(Error::unsupported(
                "a pxf:// location without a PROFILE is not supported",
            ));
        };
        let profile = profile.to_ascii_lowercase();
        let (store, format) = profile.split_once(':').unwrap_or((&profile, ""));
        let start = STORES.iter().find(|(own, _)| *own == store);
        let own_format = OWN_FORMATS.into_iter().find(|own| *own == format);
        let hint = match (start, store) {
            (Some((_, start)), _) if own_format.is_some() || TEXT_FORMATS.contains(&format) => {
                return Ok((start, own_format));
            }
            (Some(_), _) => {
                "The formats of a profile are text, csv, fixedwidth, json, parquet, orc and avro."
            }
            (None, "jdbc") => {
                "Use the wrapper for that database, such as postgres_fdw, mysql_fdw, oracle_fdw or tds_fdw."
            }
            (None, _) => {
                "The stores of a profile are s3, gs, abfss and file. For Hive, and files that it has on HDFS, use hdfs_fdw."
            }
        };
        // Anything may be glued to a mistyped one.
        let shown = profile.split(|c: char| !c.is_ascii_alphanumeric() && c != ':');
        let shown = shown.into_iter().next().unwrap_or_default();
        Err(Error::unsupported(format!("PXF profile \"{shown}\" is not supported")).with_hint(hint))
    }

    /// Why a table cannot be used that PXF would serve.
    pub fn obstacle(&self) -> Option<Error> {
        let names = self.parameters.iter().map(|(name, _)| name.as_str());
        let unknown = names.into_iter().find(|name| !PARAMETERS.contains(name));
        self.profile().err().or_else(|| {
            let name = unknown?.to_ascii_uppercase();
            let known = PARAMETERS.join(", ").to_ascii_uppercase();
            Some(
                Error::unsupported(format!("PXF parameter \"{name}\" is not supported"))
                    .with_hint(format!("The parameters are {known}.")),
            )
        })
    }

    pub fn locate(&self) -> Result<String> {
        let path = self.path.trim_start_matches('/');
        Ok(format!("{}{path}", self.profile()?.0))
    }

    /// PXF's JSON columns are named by their paths.
    pub fn is_json(&self) -> bool {
        matches!(self.profile(), Ok((_, Some("json"))))
    }

    /// Puts what its parameters say among the table's options.
    pub fn adjust(&self, options: &mut Vec<(String, String)>, writes: bool) -> Result<()> {
        let is = |name: &str, names: &[&str]| {
            find(Scope::Table, name).is_some_and(|spec| names.contains(&spec.name))
        };
        let has_transport =
            (options.iter()).any(|(name, value)| is(name, &["formatter"]) && is_transport(value));
        let mut added = Vec::new();
        match self.profile()?.1 {
            Some(format) => {
                options.retain(|(name, _)| !is(name, &TRANSPORT_OPTIONS));
                added.push(("format", format.to_owned()));
            }
            None if has_transport => {
                return Err(invalid(
                    "a PXF profile for text needs format \"text\" or \"csv\"",
                ));
            }
            None => {}
        }
        // Each is for one direction, and PXF lets a location have it in the other too.
        if writes {
            added.extend(
                (self.parameter("compression_codec")).map(|name| ("compression", codec(name))),
            );
        } else {
            let lines = self
                .parameter("skip_header_count")
                .filter(|count| *count != "0");
            added.extend(lines.map(|count| ("skip_lines", count.to_owned())));
            added.extend(
                (self.parameter("ignore_missing_path")).map(|on| ("allow_empty", on.to_owned())),
            );
        }
        options.extend(
            added
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value)),
        );
        Ok(())
    }
}

/// A formatter that only names how PXF passes rows on.
pub fn is_transport(formatter: &str) -> bool {
    let name = formatter.rsplit('.').next().unwrap_or_default();
    ["pxfwritable_import", "pxfwritable_export"]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
}

/// From an alias, or the name of one of Hadoop's classes.
fn codec(written: &str) -> String {
    let name = written.rsplit('.').next().unwrap_or_default();
    match name.to_ascii_lowercase().trim_end_matches("codec") {
        "uncompressed" => "none",
        "default" => "deflate",
        "zstandard" => "zstd",
        other => other,
    }
    .to_owned()
}
