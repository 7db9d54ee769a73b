//! The catalogs that hold options.

use bucket_engine::definition::Scope;
use pgrx::pg_sys::{self, Oid};

/// What a validator's `catalog` argument stands for.
pub fn of_catalog(catalog: Oid) -> Option<Scope> {
    match catalog {
        pg_sys::ForeignDataWrapperRelationId => Some(Scope::Wrapper),
        pg_sys::ForeignServerRelationId => Some(Scope::Server),
        pg_sys::UserMappingRelationId => Some(Scope::UserMapping),
        pg_sys::ForeignTableRelationId => Some(Scope::Table),
        pg_sys::AttributeRelationId => Some(Scope::Column),
        _ => None,
    }
}
