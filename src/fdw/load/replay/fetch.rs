//! Takes the rows that may be replayed from the error table, and locks them.

use std::collections::HashMap;
use std::iter;
use std::ops::Range;
use std::rc::Rc;

use bucket_engine::format::RawRecord;
use bucket_engine::scan::Kept;
use bucket_engine::store::Object;

use crate::fdw::load::call::Call;
use crate::fdw::load::claim::{Claim, Status};
use crate::fdw::load::later_keys::LaterKeys;
use crate::fdw::load::ledger::Rejecting;
use crate::fdw::load::members::Members;
use crate::fdw::load::source::Reading;
use crate::fdw::rejects::error_table::ErrorTable;
use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::exec::plan::{Statement, Values, scratch};
use crate::pg::runtime::error::OrRaise;
use crate::pg::runtime::text;

/// In the order of their loads, members and lines.
#[derive(Default)]
pub struct Rejected {
    /// Those that have rows. They are the score's objects.
    pub loads: Vec<Rejecting>,
    pub groups: Vec<Group>,
    /// The `ctid` of each row. Its place here is its serial number.
    pub places: Vec<Box<str>>,
    pub strays: u64,
}

/// Loads that follow each other, and had one time zone.
pub struct Group {
    pub objects: Range<usize>,
    records: Spool,
}

impl Rejected {
    pub fn fetch(
        table: &ErrorTable,
        call: &Call,
        reading: &Reading,
        loads: Vec<Rejecting>,
    ) -> Self {
        let with_object = loads
            .into_iter()
            .map(|load| (object_of(&load, call, reading), load));
        let is_wanted = |(object, _): &(Option<Object>, _)| {
            reading.intent.is_some() && object.as_ref().is_none_or(|object| reading.wants(object))
        };
        let candidates = Vec::from_iter(with_object.filter(is_wanted));
        let ids = Vec::from_iter(candidates.iter().map(|(_, load)| &*load.load_id)).join(",");
        // Another table's rows need its options. A name that none has any more is this one's former.
        let sql = format!(
            "SELECT load_id, ctid, rownum, convert_to(rawrecord, getdatabaseencoding()), rawbytes, filename FROM ONLY {} own
             WHERE load_id = ANY ('{{{ids}}}') AND (relname = {} OR NOT EXISTS (SELECT FROM pg_class c WHERE c.relname = own.relname::name AND relkind = 'f'))
             ORDER BY load_id, filename COLLATE \"C\", rownum, ctid FOR UPDATE OF own",
            table.qualified_name(),
            text::quote_literal(&call.source.foreign.name),
        );
        let (mut candidates, mut rejected) = (candidates.into_iter(), Self::default());
        let (mut current, mut is_stray) = (None, false);
        let read = |row: &Values| {
            let load_id = row.get::<String>(0);
            if current != load_id {
                let found = candidates.find(|(_, load)| Some(&load.load_id) == load_id.as_ref());
                let (object, load) = found.expect("both are in order");
                (current, is_stray) = (
                    load_id,
                    object
                        .map(|object| rejected.add_load(object, load, call))
                        .is_none(),
                );
            }
            match is_stray {
                true => rejected.strays += 1,
                false => rejected.add_row(row),
            }
        };
        table.as_owner("reading", || {
            scratch(|| Statement::plan(&sql, None).read(read))
        });
        rejected
    }

    fn add_load(&mut self, object: Object, load: Rejecting, call: &Call) {
        let claim = Claim {
            status: Status::Loaded,
            version: Some(load.version),
            ..Claim::pending(object)
        };
        let (number, mut score) = (self.loads.len(), call.score.borrow_mut());
        score.add_object(&claim, load.is_overtaken);
        score.objects[number].members =
            (load.members.as_ref()).map(|it| Members::replaying(it).into());
        score.objects[number].later_keys = load
            .later_keys
            .as_deref()
            .and_then(LaterKeys::from_bytes)
            .map(Box::new);
        match self
            .groups
            .last_mut()
            .filter(|_| self.loads[number - 1].time_zone == load.time_zone)
        {
            Some(group) => group.objects.end += 1,
            None => self.groups.push(Group {
                objects: number..number + 1,
                records: Spool::default(),
            }),
        }
        self.loads.push(load);
    }

    fn add_row(&mut self, row: &Values) {
        let (group, mut record) = (
            self.groups.last_mut().expect("a row has its load"),
            Record::default(),
        );
        record
            .number(group.objects.len() as u64 - 1)
            .number(row.get::<i64>(2).unwrap_or(0) as u64);
        let (load, url) = (
            self.loads.last().expect("a row has its load"),
            row.get::<String>(5),
        );
        let member = (url.as_deref().filter(|_| load.members.is_some()))
            .and_then(|url| url.strip_prefix(&load.url)?.strip_prefix('/'));
        record.bytes(member.unwrap_or_default());
        record.bytes(row.get::<Vec<u8>>(3).unwrap_or_default());
        if let Some(bytes) = row.get::<Vec<u8>>(4) {
            record.bytes(bytes);
        }
        group.records.push(&record.0);
        self.places
            .push(row.get::<String>(1).unwrap_or_default().into());
    }
}

impl Group {
    /// `loads` are its own.
    pub fn kept(self, loads: &[Rejecting]) -> impl Iterator<Item = Kept> + use<> {
        // By the number of the object and the name of the member, which is empty if it has none.
        let mut headers: HashMap<(usize, String), Rc<str>> = HashMap::new();
        for (object, load) in loads.iter().enumerate() {
            let own = (String::new(), load.header.clone());
            for (name, header) in load.members.iter().flatten().chain([&own]) {
                headers.extend(
                    header
                        .as_deref()
                        .map(|it| ((object, name.clone()), it.into())),
                );
            }
        }
        let mut cursor = Cursor::default();
        iter::from_fn(move || {
            let record = self.records.next(&mut cursor)?;
            let mut fields = Fields(&record);
            let (object, line) = (fields.number()? as usize, fields.number()?);
            let file = (object, fields.text()?.to_owned());
            let record = RawRecord {
                text: fields.bytes()?.to_vec(),
                bytes: fields.bytes().map(<[u8]>::to_vec),
            };
            Some(Kept {
                object,
                header: headers.get(&file).cloned(),
                member: Some(file.1).filter(|name| !name.is_empty()),
                line,
                record,
            })
        })
    }
}

/// As the source would list it. Its location may have moved on to another day's folder.
fn object_of(load: &Rejecting, call: &Call, reading: &Reading) -> Option<Object> {
    let account = &reading.intent.as_ref()?.account;
    let mut locations = Vec::from_iter(call.source.definition.locations.iter().enumerate());
    locations.sort_by_key(|(_, location)| !load.entry.key.starts_with(&location.prefix));
    let mut buckets = locations
        .into_iter()
        .map(|(number, location)| (number, account.bucket(&location.bucket).or_raise()));
    let (location, bucket) = buckets.find(|(_, bucket)| bucket.name() == load.bucket)?;
    Some(Object {
        url: load.url.clone(),
        location,
        ..bucket.object(load.entry.clone())
    })
}
