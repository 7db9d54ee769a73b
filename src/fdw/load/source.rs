//! The foreign table or view that a load reads, and its rows in the target's types.
//!
//! ```text
//! Decoder ─► serial numbers ─► the view, if it does anything ─► casts
//! ```

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bucket_engine::definition::{ColumnSource, Meta, RejectLimit, TableDefinition};
use bucket_engine::files::Files;
use bucket_engine::store::Object;
use bucket_engine::{Error, SqlState};

use super::intake::Intake;
use super::request::Request;
use super::score::Shared;
use crate::fdw::catalog::{Table, require_storable_key, require_version};
use crate::fdw::read::{Decoder, ObjectFilter, require_readable};
use crate::fdw::scan::{Intent, Supply, TableScan};
use crate::pg::Oid;
use crate::pg::catalog::relation::{Kind, Relation};
use crate::pg::exec::plan::Field;
use crate::pg::exec::projection::Projection;
use crate::pg::exec::row::{Row, RowBuffer};
use crate::pg::exec::view::{Started, View};
use crate::pg::runtime::error::{notify, raise};

pub struct Source {
    /// What the caller has named.
    pub relation: Relation,
    pub foreign: Relation,
    table: Table,
    pub definition: Arc<TableDefinition>,
    view: View,
    /// The columns that are loaded, and the target's of the same names.
    own_fields: Vec<Field>,
    pub fields: Vec<Field>,
}

impl Source {
    /// A column of data that the target lacks is an error, as the object would not be read again.
    pub fn open(relation: Relation, target: &Relation, request: &Request) -> Self {
        if relation.kind != Kind::View && !is_ours(relation.oid) {
            let message = format!(
                "\"{}\" is not a bucket_fdw foreign table, or a view of one",
                relation.name
            );
            raise(
                Error::new(SqlState::WRONG_OBJECT_TYPE, message)
                    .with_hint("The source comes first, and then the target."),
            );
        }
        let all = Vec::from_iter(relation.attributes.iter().map(Field::of));
        let whole = plan(&relation, &all);
        let foreign = Relation::open(whole.table).expect("the planner has locked it");
        let table = Table::define(&foreign);
        require_readable(&foreign, &table.definition);
        if table.definition.format.has_log() {
            let message = format!(
                "cannot load a table of format \"{}\" once",
                table.definition.format.name()
            );
            raise(
                Error::unsupported(message)
                    .with_detail("Updates and compaction move its rows to new files, which would be loaded again.")
                    .with_hint("Use INSERT ... SELECT or MERGE."),
            );
        }
        let (mut own_fields, mut fields) = (Vec::new(), Vec::new());
        for (own, &origin) in all.iter().zip(&whole.origins) {
            match target.attributes.iter().find(|column| column.column.name == own.name) {
                Some(column) => {
                    own_fields.push(own.clone());
                    fields.push(Field::of(column));
                }
                None if meta(&foreign, &table.definition, origin).is_some() => {}
                None => raise(
                    Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{}\" of relation \"{}\" does not exist", own.name, target.name))
                        .with_detail(format!("Each column of \"{}\" is loaded into the column of the same name.", relation.name))
                        .with_hint("Add the column to the target, or rename it in the source or drop it there."),
                ),
            }
        }
        if fields.is_empty() {
            let message = format!(
                "\"{}\" and \"{}\" have no column in common",
                relation.name, target.name
            );
            raise(Error::new(SqlState::UNDEFINED_COLUMN, message));
        }
        let mut definition = table.definition.clone();
        // Which of two rows with one key wins must not depend on how an archive was packed.
        definition.selection.orders_members = request.mode.matches();
        // A bad row must leave PostgreSQL in a state to go on with the next object.
        if request.skips {
            definition
                .rejects
                .limit
                .get_or_insert(RejectLimit::Allow(0));
        }
        let view = if fields.len() == all.len() {
            whole
        } else {
            plan(&relation, &own_fields)
        };
        Self {
            relation,
            foreign,
            table,
            definition: definition.into(),
            view,
            own_fields,
            fields,
        }
    }

    /// As the catalog has it.
    pub fn declared(&self) -> &TableDefinition {
        &self.table.definition
    }

    /// The place among the fields of one that is the object's key.
    pub fn key_field(&self) -> Option<usize> {
        (self.view.origins.iter())
            .position(|&origin| meta(&self.foreign, &self.definition, origin) == Some(Meta::Key))
    }

    /// Fails unless the caller may read it, and its columns fit the target's. Sends no request.
    pub fn start(&self) -> Reading<'_> {
        let mut started = self.view.start();
        let intent = started.scan::<TableScan>().map(|scan| scan.intent());
        let (bare_places, table_fields) = (started.bare_places(), self.table_fields());
        let casts = match &bare_places {
            Some(places) => Projection::casts(&table_fields, places, &self.fields),
            None => Projection::casts(
                &self.own_fields,
                &Vec::from_iter(0..self.fields.len()),
                &self.fields,
            ),
        };
        Reading {
            source: self,
            started,
            intent,
            is_bare: bare_places.is_some(),
            casts,
        }
    }

    /// One for each place in a row.
    fn table_fields(&self) -> Vec<Field> {
        let mut fields = vec![Field::bigint("dropped"); self.foreign.width];
        self.foreign
            .attributes
            .iter()
            .for_each(|column| fields[column.index] = Field::of(column));
        fields
    }
}

fn is_ours(table: Oid) -> bool {
    Relation::open(table)
        .is_some_and(|table| table.kind == Kind::Foreign && table.server().wrapper == "bucket_fdw")
}

fn plan(source: &Relation, fields: &[Field]) -> View {
    View::plan(source, fields, is_ours).unwrap_or_else(|obstacle| {
        raise(
            Error::new(
                SqlState::WRONG_OBJECT_TYPE,
                format!(
                    "cannot load from view \"{}\", which has {obstacle}",
                    source.name
                ),
            )
            .with_detail("Each of a view's rows must come from one row of one bucket_fdw table.")
            .with_hint("Load into a staging table, and run the query on that."),
        )
    })
}

fn meta(foreign: &Relation, table: &TableDefinition, place: Option<usize>) -> Option<Meta> {
    let number = foreign
        .attributes
        .iter()
        .position(|column| Some(column.index) == place)?;
    match table.columns[number].options.source {
        ColumnSource::Meta(meta) => Some(meta),
        _ => None,
    }
}

/// One run of the source's query.
pub struct Reading<'a> {
    source: &'a Source,
    started: Started,
    /// Absent if the view can have no rows.
    pub intent: Option<Intent>,
    /// The view only picks columns, so the executor is not needed.
    is_bare: bool,
    casts: Projection,
}

impl<'a> Reading<'a> {
    pub fn wants(&self, object: &Object) -> bool {
        self.intent
            .as_ref()
            .is_some_and(|intent| intent.conditions.wants(object))
    }

    /// Those that the view's conditions do not skip.
    pub fn list(&self) -> impl Iterator<Item = Object> {
        let list = |intent: &Intent| {
            self.source
                .table
                .objects(&intent.account, intent.conditions.narrowing(), notify)
        };
        (self.intent.iter().flat_map(list))
            .filter(|object| self.wants(object))
            .inspect(require_storable_key)
            .inspect(require_version)
    }

    /// Reads these of the score's objects. `adapt` may change how.
    pub fn rows(
        mut self,
        objects: Range<usize>,
        score: &Shared,
        adapt: impl FnOnce(&mut Intake),
    ) -> Rows<'a> {
        let Source {
            foreign,
            definition,
            view,
            ..
        } = self.source;
        let intent = self
            .intent
            .take()
            .expect("there are objects, so there is a scan");
        let mut decoder = Decoder::new(
            foreign,
            definition,
            intent.account,
            Some(&intent.used_columns),
        );
        decoder.set_conditions(intent.conditions.on_rows());
        let claims = score.clone();
        decoder.objects.replace(Files::given(
            objects
                .clone()
                .map(move |object| claims.borrow_mut().claim(object).object),
        ));
        let mut intake = Intake::new(decoder, objects, score);
        adapt(&mut intake);
        let feed = match self.is_bare {
            true => Feed::Bare(Box::new(intake), RowBuffer::new(foreign.width)),
            false => {
                let supply: Rc<RefCell<dyn Supply>> = match view.is_joined {
                    true => Rc::new(RefCell::new(intake.staged(&self.source.table_fields()))),
                    false => Rc::new(RefCell::new(intake)),
                };
                self.started
                    .scan::<TableScan>()
                    .expect("there is a scan")
                    .supply_from(Rc::downgrade(&supply));
                Feed::View {
                    _supply: supply,
                    last: None,
                }
            }
        };
        Rows {
            cast: RowBuffer::new(self.source.fields.len()),
            reading: self,
            feed,
            score: score.clone(),
        }
    }

    pub fn finish(self) {
        self.started.finish();
    }
}

pub struct Rows<'a> {
    reading: Reading<'a>,
    feed: Feed,
    cast: RowBuffer,
    score: Shared,
}

enum Feed {
    Bare(Box<Intake>, RowBuffer),
    View {
        _supply: Rc<RefCell<dyn Supply>>,
        last: Option<u64>,
    },
}

impl Rows<'_> {
    /// Hands over the next row with its serial number, which never falls. False at the end.
    #[inline]
    pub fn next(&mut self, take: impl FnOnce(u64, &Row)) -> bool {
        let Reading {
            started,
            casts,
            source,
            ..
        } = &mut self.reading;
        loop {
            let next = match &mut self.feed {
                Feed::Bare(intake, buffer) => intake
                    .next(&mut buffer.row())
                    .map(|serial| (serial, buffer.row())),
                Feed::View { last, .. } => {
                    self.score.borrow().blame.set(None);
                    started.next().inspect(|&(serial, _)| {
                        if last.replace(serial) == Some(serial) {
                            self.score.borrow_mut().note_multiplied(serial);
                        }
                    })
                }
            };
            let Some((serial, row)) = next else {
                return false;
            };
            if casts.changes_nothing() {
                take(serial, &row);
                return true;
            }
            self.score.borrow().blame.set(Some(serial));
            let mut cast = self.cast.row();
            match casts.apply(&row, &mut cast) {
                Ok(()) => {
                    take(serial, &cast);
                    return true;
                }
                Err((column, violation)) => {
                    self.score.borrow_mut().violation(
                        serial,
                        violation,
                        Some(&source.fields[column].name),
                    );
                }
            }
        }
    }

    pub fn finish(self) {
        self.score.borrow().blame.set(None);
        self.reading.finish();
    }
}
