//! The scans of one query: when a limit fails it, all of them keep their bad rows.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::limit::Tally;
use super::pending::Pending;
use crate::pg::callbacks::scan::QueryId;

thread_local! {
    static SCANS: RefCell<Vec<(QueryId, Weak<Account>)>> = const { RefCell::new(Vec::new()) };
}

/// What a scan has rejected so far.
pub struct Account {
    /// Absent with no limit, when the first bad row fails the statement.
    pub tally: Option<RefCell<Tally>>,
    pub pending: Option<RefCell<Pending>>,
}

/// A recheck runs a copy of the scan, which gets the original's account in place of `fresh`.
pub fn join(scan: QueryId, fresh: Account) -> Rc<Account> {
    SCANS.with_borrow_mut(|scans| {
        scans.retain(|(_, account)| account.strong_count() > 0);
        let original = scans.iter().find(|(id, _)| *id == scan);
        (original.and_then(|(_, account)| account.upgrade())).unwrap_or_else(|| {
            let account = Rc::new(fresh);
            scans.push((scan, Rc::downgrade(&account)));
            account
        })
    })
}

/// Stores the rows that the query's failure is about to lose.
pub fn store_apart(query: QueryId) {
    let accounts: Vec<_> = SCANS.with_borrow(|scans| {
        let own = scans.iter().filter(|(id, _)| id.is_same_query(query));
        own.filter_map(|(_, account)| account.upgrade()).collect()
    });
    for pending in accounts.iter().flat_map(|account| &account.pending) {
        pending.borrow_mut().store_apart();
    }
}
