//! Tests of fixed-width objects that arrive in pieces.

use bytes::Bytes;

use super::*;
use crate::definition::{
    BucketRef, Column, ColumnType, Credentials, ServerDefinition, TableDefinition,
};
use crate::format::ReadRequest;
use crate::format::fixed::FIXED;
use crate::store::source::Lease;
use crate::store::{Account, Entry, Kind};
use crate::value::charset::Utf8Only;
use crate::value::input::Cell;

#[test]
fn widths_count_utf16_units_even_if_the_mark_arrives_in_halves() {
    let mut column = Column::new("a", ColumnType::Other, "other");
    column.options.position = Some(Position {
        offset: 0,
        length: 4,
    });
    let mut table = TableDefinition::new(&FIXED.format, vec![column]);
    table.text.ignore_extra_data = true;
    let request = ReadRequest::of_all(Arc::new(table), Arc::new(Utf8Only), 1 << 20);
    let plan = Arc::new(ReadPlan::new(request).unwrap());
    let content: Bytes = "\u{FEFF}éééééé\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let account = Account::new(
        &ServerDefinition::default(),
        &Credentials::default(),
        None,
        None,
    );

    let entry = Entry {
        key: "a".into(),
        size: content.len() as u64,
        etag: String::new(),
        last_modified: 0,
        kind: Kind::Plain,
    };
    let (object, lease) = (
        Arc::new(account.bucket(&BucketRef::File).unwrap().object(entry)),
        Lease::default(),
    );
    let first_value = |step: usize| {
        let pieces = (0..content.len())
            .step_by(step)
            .map(|start| start..start + step);
        let source = Source::in_memory(object.clone(), content.clone(), pieces, &lease);
        let Some(Yield::Part(mut part)) = open(&plan, source).unwrap().advance().unwrap() else {
            panic!("there is no row");
        };
        let batch = part.next_batch().unwrap().unwrap();
        let Cell::Deferred(text) = batch.rows.cell(0, 0) else {
            panic!("the cell is not text")
        };
        text.to_owned()
    };
    for step in [1, content.len()] {
        assert_eq!(first_value(step).as_c_str(), c"éééé");
    }
}
