//! What a role may see of a table.

use pgrx::pg_sys::{self, Oid};

/// `place` is the column's in a row.
pub fn may_select_column(table: Oid, place: usize, role: Oid) -> bool {
    let select = pg_sys::ACL_SELECT as pg_sys::AclMode;
    // SAFETY: catalog lookups by value.
    let verdicts = unsafe {
        [
            pg_sys::pg_class_aclcheck(table, role, select),
            pg_sys::pg_attribute_aclcheck(table, place as i16 + 1, role, select),
        ]
    };
    verdicts.contains(&pg_sys::AclResult::ACLCHECK_OK)
}

/// Whether a policy limits the role's rows in a table of which this is a partition or a child.
pub fn has_row_security_above(table: Oid, role: Oid) -> bool {
    // SAFETY: catalog lookups by value.
    let is_secured = |parent: Oid| unsafe {
        pg_sys::check_enable_rls(parent, role, true)
            == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32
    };
    parents(table)
        .into_iter()
        .any(|parent| is_secured(parent) || has_row_security_above(parent, role))
}

/// Reads the catalog directly, as a parallel query may not run SQL of its own.
fn parents(table: Oid) -> Vec<Oid> {
    const PG_INHERITS: Oid = Oid::from_u32(2611);
    const BY_CHILD: Oid = Oid::from_u32(2680);
    let (mut key, mut parents) = (pg_sys::ScanKeyData::default(), Vec::new());
    // SAFETY: a row of pg_inherits starts with the child's OID and the parent's. After an error the
    // abort closes the scan.
    unsafe {
        let catalog = pg_sys::table_open(PG_INHERITS, pg_sys::AccessShareLock as i32);
        pg_sys::ScanKeyInit(
            &raw mut key,
            1,
            pg_sys::BTEqualStrategyNumber as u16,
            pg_sys::F_OIDEQ.into(),
            table.into(),
        );
        let scan = pg_sys::systable_beginscan(
            catalog,
            BY_CHILD,
            true,
            std::ptr::null_mut(),
            1,
            &raw mut key,
        );
        while let Some(row) = pg_sys::systable_getnext(scan).as_mut() {
            parents.push(*pg_sys::GETSTRUCT(row).cast::<Oid>().add(1));
        }
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(catalog, pg_sys::AccessShareLock as i32);
    }
    parents
}
