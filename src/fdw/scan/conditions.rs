//! The query's conditions that may be tested before the executor does, which still tests them all.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bucket_engine::definition::{Column, ColumnSource, ColumnType, Meta, TableDefinition};
use bucket_engine::files::{FolderJudge, FolderVerdict, Narrowing};
use bucket_engine::format::archive::{is_surely_plain, may_be_archive, may_have_members};
use bucket_engine::store::Object;
use bucket_engine::value::input::{Comparison, Condition, Scalar, Test};

use crate::fdw::read::{Decoder, ObjectColumns, ObjectFilter, is_of_object};
use crate::pg::catalog::relation::{Attribute, Relation};
use crate::pg::exec::qual::Qual;
use crate::pg::runtime::text;
use crate::pg::runtime::wait::block_on;

pub struct Conditions {
    pub relation: Relation,
    pub table: TableDefinition,
    /// Those that use only columns which are the same throughout an object.
    on_objects: Vec<Qual>,
    on_rows: Vec<Qual>,
    object_columns: RefCell<ObjectColumns>,
    /// By their URLs, whether objects may be archives, for later passes.
    looked_at: RefCell<HashMap<String, bool>>,
}

impl Conditions {
    pub fn new(relation: Relation, table: TableDefinition, quals: Vec<Qual>) -> Self {
        let columns = || relation.attributes.iter().zip(&table.columns);
        let (on_objects, on_rows): (Vec<_>, Vec<_>) = quals.into_iter().partition(|qual| {
            qual.columns().is_some_and(|used| !used.is_empty())
                && columns()
                    .all(|(attribute, column)| is_of_object(column) || !uses(qual, attribute))
        });
        let tested: Vec<bool> = (relation.attributes.iter())
            .map(|attribute| on_objects.iter().any(|qual| uses(qual, attribute)))
            .collect();
        Self {
            object_columns: ObjectColumns::new(&relation, &table, &tested).into(),
            relation,
            table,
            on_objects,
            on_rows,
            looked_at: RefCell::default(),
        }
    }

    /// Whether another pass may read other objects.
    pub fn objects_vary(&self) -> bool {
        self.on_objects.iter().any(Qual::varies)
    }

    /// Whether another pass may want other rows of an object.
    pub fn rows_vary(&self) -> bool {
        self.on_rows.iter().any(Qual::varies)
    }

    /// The names of the columns by which objects are skipped.
    pub fn skipping_columns(&self) -> Vec<&str> {
        let is_tested =
            |attribute: &&Attribute| self.on_objects.iter().any(|qual| uses(qual, attribute));
        let tested = self.relation.attributes.iter().filter(is_tested);
        tested
            .map(|attribute| attribute.column.name.as_str())
            .collect()
    }

    /// Prepares a pass, with the values that the parameters have now.
    #[cold]
    pub fn steer(self: &Rc<Self>, decoder: &mut Decoder) {
        if !self.on_objects.is_empty() {
            decoder.objects.narrow(self.narrowing(), self.clone());
        }
        decoder.set_conditions(self.on_rows());
    }

    /// Like [`Self::steer`], but it drops no row that a later pass could want.
    #[cold]
    pub fn steer_for_keeping(self: &Rc<Self>, decoder: &mut Decoder) {
        if !self.on_objects.is_empty() {
            decoder.objects.narrow(self.narrowing(), self.clone());
        }
        decoder.set_conditions(self.tests(|qual| !qual.varies()));
    }

    /// The listing serves every pass, so only what never changes may narrow it.
    pub fn narrowing(self: &Rc<Self>) -> Narrowing {
        let constant = self.on_objects.iter().filter(|qual| !qual.varies());
        let prefixes = constant.flat_map(|qual| self.key_prefixes(qual));
        Narrowing {
            key_prefix: prefixes.max_by_key(String::len).unwrap_or_default(),
            folders: (!self.on_objects.is_empty()).then(|| self.clone() as _),
            ..Narrowing::default()
        }
    }

    /// As the helper threads can test them, with the values that the parameters have now.
    pub fn on_rows(&self) -> Vec<Condition> {
        self.tests(|_| true)
    }

    fn tests(&self, is_chosen: fn(&&Qual) -> bool) -> Vec<Condition> {
        let in_file = self
            .columns()
            .enumerate()
            .filter(|(_, (_, column))| column.is_in_file());
        let conditions = in_file.flat_map(|(column, (attribute, _))| {
            let tests = self
                .on_rows
                .iter()
                .filter(is_chosen)
                .filter_map(|qual| qual.test(attribute));
            tests.map(move |test| Condition { column, test })
        });
        conditions.collect()
    }

    fn columns(&self) -> impl Iterator<Item = (&Attribute, &Column)> {
        self.relation.attributes.iter().zip(&self.table.columns)
    }

    fn key_prefixes(&self, qual: &Qual) -> impl Iterator<Item = String> {
        let keys = self.columns().filter(|(_, column)| {
            column.options.source == ColumnSource::Meta(Meta::Key)
                && matches!(column.ty, ColumnType::Text | ColumnType::Varchar { .. })
        });
        keys.filter_map(move |(key, _)| key_prefix(qual, key))
    }

    /// Whether a member of this object might meet the conditions.
    fn wants_members(&self, object: &Object) -> bool {
        let folder = format!("{}/", object.key);
        let agrees = |prefix: String| prefix.starts_with(&folder) || folder.starts_with(&prefix);
        if is_surely_plain(&self.table, &object.key) {
            return false;
        }
        let is_unclear = (self.object_columns.borrow_mut().enter_archive(object)).is_err();
        let may_meet =
            |qual| self.decide(qual).unwrap_or(true) && self.key_prefixes(qual).all(agrees);
        (is_unclear || self.on_objects.iter().all(may_meet))
            && (may_have_members(&self.table, &object.key) || self.looks_packed(object))
    }

    /// For an object whose name does not tell. Reading it gives any error.
    fn looks_packed(&self, object: &Object) -> bool {
        let known = self.looked_at.borrow().get(&object.url).copied();
        known.unwrap_or_else(|| {
            let is_packed = !object.is_empty() && block_on(may_be_archive(object)).unwrap_or(true);
            if self.objects_vary() {
                self.looked_at
                    .borrow_mut()
                    .insert(object.url.clone(), is_packed);
            }
            is_packed
        })
    }

    /// `None` if a value is not known. One that its type refuses is not: it makes bad rows.
    fn decide(&self, qual: &Qual) -> Option<bool> {
        let values = self.object_columns.borrow();
        values.are_known(qual.columns()?).then(|| {
            qual.may_hold(|row| {
                row.nulls.fill(true);
                values.fill(row);
            })
        })
    }
}

impl ObjectFilter for Conditions {
    fn wants(&self, object: &Object) -> bool {
        if self.on_objects.is_empty() {
            return true;
        }

        // Reading the object gives the error.
        let is_unclear = self.object_columns.borrow_mut().enter(object).is_err();
        is_unclear
            || self
                .on_objects
                .iter()
                .all(|qual| self.decide(qual).unwrap_or(true))
            || self.wants_members(object)
    }
}

impl FolderJudge for Conditions {
    fn judge(&self, path: &str) -> FolderVerdict {
        if self.object_columns.borrow_mut().enter_folder(path).is_err() {
            return FolderVerdict::ListWhole;
        }
        let is_about_folders = |qual: &&Qual| {
            !qual.varies()
                && self.columns().all(|(attribute, column)| {
                    column.options.source == ColumnSource::Partition || !uses(qual, attribute)
                })
        };
        let mut verdict = FolderVerdict::ListWhole;
        for qual in self.on_objects.iter().filter(is_about_folders) {
            match self.decide(qual) {
                Some(false) => return FolderVerdict::Unwanted,
                Some(true) => {}
                None => verdict = FolderVerdict::LookInside,
            }
        }
        verdict
    }
}

fn uses(qual: &Qual, attribute: &Attribute) -> bool {
    qual.columns()
        .is_none_or(|used| used.contains(&attribute.index))
}

/// What every key that meets the condition starts with.
fn key_prefix(qual: &Qual, key: &Attribute) -> Option<String> {
    let alternatives = match qual.test(key) {
        Some(Test::Compare(Comparison::Equal, only)) => vec![only],
        Some(Test::AnyOf(several)) => several,
        _ => return qual.required_prefix(key),
    };
    let keys = alternatives.iter().map(|scalar| match scalar {
        Scalar::Bytes(key) => text::from_database(key),
        _ => String::new(),
    });
    keys.reduce(|common, key| {
        let shared = common.chars().zip(key.chars()).take_while(|(a, b)| a == b);
        shared.map(|(character, _)| character).collect()
    })
}
