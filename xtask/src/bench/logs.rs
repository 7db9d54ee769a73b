//! Writes the logs of Delta and Iceberg tables of `lineitem`, with no more in them than a reader needs.

use anyhow::Result;
use roaring::RoaringTreemap;
use serde_json::{Value, json};

use super::data::LINEITEM;

const FILES_PER_COMMIT: usize = 1000;

/// A file as a log lists it.
pub struct File {
    pub url: String,
    pub size: u64,
    pub rows: u64,
    pub keys: [i64; 2],
}

/// With its length and checksum, and how many rows it deletes.
pub fn deletion_vector(rows: u64) -> Result<(Vec<u8>, u64)> {
    let (deleted, mut vector) = (
        RoaringTreemap::from_iter((0..rows).step_by(100)),
        vec![0xD1, 0xD3, 0x39, 0x64],
    );
    deleted.serialize_into(&mut vector)?;
    let [length, checksum] = [vector.len() as u32, crc32fast::hash(&vector)].map(u32::to_be_bytes);
    Ok(([&length[..], &vector, &checksum].concat(), deleted.len()))
}

/// Each with its type, which only `int` keeps from being the same in both formats.
fn columns(int: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    LINEITEM
        .split(", ")
        .filter_map(|column| column.split_once(' '))
        .map(move |(name, ty)| match ty {
            "bigint" => (name, "long"),
            "int" => (name, int),
            "numeric(15,2)" => (name, "decimal(15,2)"),
            "date" => (name, ty),
            _ => (name, "string"),
        })
}

type Objects = Vec<(String, Vec<u8>)>;

/// Commits alone, which take longer to read than a checkpoint.
pub fn delta(location: &str, files: &[File], vector: Option<(Vec<u8>, u64)>) -> Objects {
    let fields = Vec::from_iter(
        columns("integer")
            .map(|(name, ty)| json!({"name": name, "type": ty, "nullable": true, "metadata": {}})),
    );
    let schema = json!({"type": "struct", "fields": fields}).to_string();
    let features = ["deletionVectors"];
    let head = [
        json!({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}}),
        json!({"metaData": {"id": "lineitem", "format": {"provider": "parquet"}, "schemaString": schema, "partitionColumns": [], "configuration": {}}}),
    ];
    let descriptor = vector.as_ref().map(|(framed, count)| {
        json!({"storageType": "p", "pathOrInlineDv": format!("{location}vector.bin"), "offset": 1, "sizeInBytes": framed.len() - 8, "cardinality": count})
    });
    let nulls = Value::from_iter(columns("").map(|(name, _)| (name, 0)));
    let add = |File {
                   url,
                   size,
                   rows,
                   keys,
               }: &File| {
        let stats = json!({"numRecords": rows, "minValues": {"l_orderkey": keys[0]}, "maxValues": {"l_orderkey": keys[1]}, "nullCount": nulls});
        json!({"add": {"path": url, "size": size, "partitionValues": {}, "modificationTime": 0, "dataChange": true, "stats": stats.to_string(), "deletionVector": descriptor}})
    };
    let commit = |(version, files): (usize, &[File])| {
        let actions = head
            .iter()
            .filter(|_| version == 0)
            .cloned()
            .chain(files.iter().map(add));
        (
            format!("_delta_log/{version:020}.json"),
            String::from_iter(actions.map(|it| format!("{it}\n"))).into_bytes(),
        )
    };
    let commits = files.chunks(FILES_PER_COMMIT).enumerate().map(commit);
    commits
        .chain(vector.map(|(framed, _)| ("vector.bin".to_owned(), [&[1], &framed[..]].concat())))
        .collect()
}

pub fn iceberg(location: &str, files: &[File], vector: Option<(Vec<u8>, u64)>) -> Objects {
    let bounds = |name: &str| json!({"type": "array", "logicalType": "map", "items": record(name, &[("key", json!("int")), ("value", json!("bytes"))])});
    let (long, text) = (json!("long"), json!("string"));
    let fields = [
        ("content", long.clone()),
        ("file_path", text.clone()),
        ("file_format", text.clone()),
        ("record_count", long.clone()),
        ("file_size_in_bytes", long.clone()),
        ("referenced_data_file", text.clone()),
        ("content_offset", long.clone()),
        ("content_size_in_bytes", long.clone()),
        ("lower_bounds", bounds("lower")),
        ("upper_bounds", bounds("upper")),
    ];
    let entry = record(
        "entry",
        &[
            ("status", long.clone()),
            ("data_file", record("file", &fields)),
        ],
    );
    let listed = |file: &File, content: i64, format: &str, of: &str| {
        let bound = |key: i64| [int(1), int(1), bytes(key.to_le_bytes()), int(0)].concat();
        let (rows, size) = (int(file.rows as i64), int(file.size as i64));
        [
            int(1),
            int(content),
            bytes(&file.url),
            bytes(format),
            rows,
            size.clone(),
            bytes(of),
            int(0),
            size,
            bound(file.keys[0]),
            bound(file.keys[1]),
        ]
        .concat()
    };
    let of_data = |files: &[File]| {
        (
            0,
            avro(
                &entry,
                files
                    .iter()
                    .map(|file| listed(file, 0, "PARQUET", ""))
                    .collect(),
            ),
        )
    };
    let (mut manifests, mut objects) = (
        Vec::from_iter(files.chunks(FILES_PER_COMMIT).map(of_data)),
        Objects::new(),
    );
    if let Some((framed, rows)) = vector {
        let file = File {
            url: format!("{location}vector.puffin"),
            size: framed.len() as u64,
            rows,
            keys: [0; 2],
        };
        manifests.push((
            1,
            avro(&entry, vec![listed(&file, 1, "PUFFIN", &files[0].url)]),
        ));
        objects.push(("vector.puffin".to_owned(), framed));
    }
    let mut list = Vec::new();
    for (number, (content, manifest)) in manifests.into_iter().enumerate() {
        let key = format!("metadata/m{number}.avro");
        list.push(
            [
                bytes(format!("{location}{key}")),
                int(manifest.len() as i64),
                int(0),
                int(content),
                int(1),
            ]
            .concat(),
        );
        objects.push((key, manifest));
    }
    let of_list = [
        ("manifest_path", text),
        ("manifest_length", long.clone()),
        ("partition_spec_id", long.clone()),
        ("content", long.clone()),
        ("sequence_number", long),
    ];
    objects.push((
        "metadata/snap-1.avro".to_owned(),
        avro(&record("manifest", &of_list), list),
    ));
    let fields =
        Vec::from_iter(columns("int").zip(1..).map(
            |((name, ty), id)| json!({"id": id, "name": name, "type": ty, "required": false}),
        ));
    let mapping = Value::from_iter(
        fields
            .iter()
            .map(|field| json!({"field-id": field["id"], "names": [field["name"]]})),
    );
    let total: u64 = files.iter().map(|file| file.rows).sum();
    let metadata = json!({
        "format-version": 3, "location": location, "properties": {"schema.name-mapping.default": mapping.to_string()},
        "current-schema-id": 0, "schemas": [{"type": "struct", "schema-id": 0, "fields": fields}], "partition-specs": [{"spec-id": 0, "fields": []}],
        "current-snapshot-id": 1, "snapshots": [{"snapshot-id": 1, "manifest-list": format!("{location}metadata/snap-1.avro"), "summary": {"total-records": total.to_string()}}],
    });
    objects.push((
        "metadata/v1.metadata.json".to_owned(),
        metadata.to_string().into(),
    ));
    objects.push(("metadata/version-hint.text".to_owned(), "1".into()));
    objects
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = Vec::from_iter(
        fields
            .iter()
            .map(|(name, ty)| json!({"name": name, "type": ty})),
    );
    json!({"type": "record", "name": name, "fields": fields})
}

/// An Avro file of one block, from records that are already encoded.
fn avro(schema: &Value, records: Vec<Vec<u8>>) -> Vec<u8> {
    let (magic, sync) = (b"Obj\x01".to_vec(), vec![7; 16]);
    let header = [
        magic,
        int(1),
        bytes("avro.schema"),
        bytes(schema.to_string()),
        int(0),
        sync.clone(),
    ];
    [
        header.concat(),
        int(records.len() as i64),
        bytes(records.concat()),
        sync,
    ]
    .concat()
}

fn int(value: i64) -> Vec<u8> {
    let (mut rest, mut encoded) = (value as u64 * 2, Vec::new());
    while rest >= 0x80 {
        encoded.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    encoded.push(rest as u8);
    encoded
}

fn bytes(content: impl AsRef<[u8]>) -> Vec<u8> {
    [&int(content.as_ref().len() as i64), content.as_ref()].concat()
}
