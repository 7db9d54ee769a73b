//! A version's protocol and metadata: whether it can be read, and its columns.

use super::actions::{Add, Metadata, Properties, Protocol};
use super::log::{self, Segment};
use super::schema::{self, Mapping};
use crate::Result;
use crate::format::columnar::types::FileType;
use crate::format::lake::fetch::Fetching;
use crate::format::lake::reach::Reach;
use crate::format::lake::read::Constants;
use crate::format::lake::schema::Schema;
use crate::format::lake::value::Value;
use crate::format::lake::{damaged, unsupported};

const KINDS: &[&str] = &["protocol", "metaData"];
/// Those of variants only allow such columns, which fail when a query needs one.
const FEATURES: [&str; 11] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

pub struct Head {
    pub schema: Schema,
    pub properties: Properties,
    /// The place of each partition column, and what the log calls it.
    partitions: Vec<(usize, String)>,
}

impl Head {
    pub fn read(reach: &Reach, segment: &Segment, fetching: &Fetching) -> Result<Self> {
        let (mut protocol, mut metadata) = (None, None);
        let mut files = (segment.read_commits(KINDS, fetching)).chain(log::read(
            &segment.checkpoint,
            KINDS,
            fetching,
        ));
        let mut is_found = false;
        while !is_found && let Some(mut actions) = files.next().transpose()? {
            while !is_found && let Some(action) = actions.next_action()? {
                (protocol, metadata) =
                    (protocol.or(action.protocol), metadata.or(action.meta_data));
                is_found = protocol.is_some() && metadata.is_some();
            }
        }
        let head = (protocol.zip(metadata))
            .ok_or_else(|| damaged("its log lacks the protocol or the metadata"))
            .and_then(|(protocol, metadata)| Self::new(&protocol, metadata));
        head.map_err(|error| {
            error.with_context(format!("Delta table \"{}\"", reach.url(&reach.folder())))
        })
    }

    fn new(protocol: &Protocol, metadata: Metadata) -> Result<Self> {
        let features = protocol.reader_features.as_deref().unwrap_or_default();
        if !(1..=3).contains(&protocol.min_reader_version) {
            return Err(unsupported(
                "reader version",
                &protocol.min_reader_version.to_string(),
            ));
        }
        if let Some(feature) = features.iter().find(|it| !FEATURES.contains(&it.as_str())) {
            return Err(unsupported("reader feature", feature));
        }
        if let Some(other) =
            (metadata.format.and_then(|it| it.provider)).filter(|it| it != "parquet")
        {
            return Err(unsupported("file format", &other));
        }
        let properties = metadata.configuration.unwrap_or_default();
        let may_map =
            protocol.min_reader_version == 2 || features.iter().any(|it| it == "columnMapping");
        let mode = property(&properties, "delta.columnMapping.mode").filter(|_| may_map);
        let mapping = match mode.map(str::to_lowercase).as_deref() {
            None | Some("none") => Mapping::None,
            Some("name") => Mapping::Name,
            Some("id") => Mapping::Id,
            Some(other) => return Err(unsupported("column mapping", other)),
        };
        let schema = schema::parse(&metadata.schema_string.unwrap_or_default(), mapping)?;
        let mut partitions = Vec::new();
        for name in metadata.partition_columns.unwrap_or_default() {
            let place = (schema
                .iter()
                .position(|it| it.name.to_lowercase() == name.to_lowercase()))
            .ok_or_else(|| damaged("it is partitioned by a column that it lacks"))?;
            partitions.extend(
                schema[place]
                    .stored_names
                    .first()
                    .map(|name| (place, name.clone())),
            );
        }
        Ok(Self {
            schema,
            properties,
            partitions,
        })
    }

    pub fn partition_values(&self, add: &Add) -> Result<Constants> {
        let value = |(place, name): &(usize, String)| {
            let member = &self.schema[*place];
            let text = add.partition_values.as_ref().and_then(|values| {
                let folded = || {
                    values
                        .iter()
                        .find(|(key, _)| key.to_lowercase() == name.to_lowercase())
                };
                values.get(name).or_else(|| Some(folded()?.1))?.as_deref()
            });
            let value = match text {
                None | Some("") => Some(Value::Null),
                Some(text) => match member.ty.file_type() {
                    FileType::Binary if let Some(bytes) = escaped_bytes(text) => Some(bytes),
                    ty => Value::parse(text, &ty),
                },
            };
            let invalid = || {
                damaged(format!(
                    "a file's value for partition column \"{}\" is not valid",
                    member.name
                ))
            };
            Ok((member.number, value.ok_or_else(invalid)?))
        };
        self.partitions.iter().map(value).collect()
    }
}

/// delta-rs spells each byte as the six characters `\u00XX`.
fn escaped_bytes(text: &str) -> Option<Value> {
    let digits = Vec::from_iter(text.strip_prefix("\\u00")?.split("\\u00"));
    Value::of_hex(&digits.concat()).filter(|_| digits.iter().all(|pair| pair.len() == 2))
}

pub fn property<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    properties.get(name)?.as_deref()
}
