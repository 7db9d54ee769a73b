//! Gives all the rows to one `INSERT`: for a foreign table, a view with triggers, or rules.

use crate::fdw::load::score::Shared;
use crate::fdw::load::target::Target;
use crate::pg::exec::plan::Filling;
use crate::pg::exec::row::{Row, RowBuffer};

/// `next` hands over one row, or returns false.
pub fn store(
    target: &Target,
    score: &Shared,
    mut next: impl FnMut(&mut dyn FnMut(u64, &Row)) -> bool,
) {
    let insert = target.insert.as_ref().expect("the mode inserts");
    let (blame, mut buffer) = (
        score.borrow().blame.clone(),
        RowBuffer::new(target.fields.len() + 2),
    );
    let mut push =
        |given: &Filling, row: &Row| given.push(&buffer.starting_with(row, target.fields.len()));
    target.given.with(|given| {
        if target.table.is_none() {
            // Each of a rule's statements reads them all, and none says what became of a row.
            let loaded = u64::from(!insert.does_nothing());
            while next(&mut |serial, row| {
                push(given, row);
                score.borrow_mut().wrote(serial, loaded, 0);
            }) {}
            blame.set(None);
            insert.execute();
            return;
        }
        let (mut last, mut counted) = (None, 0);
        insert.execute_fed(&mut |taken| {
            if let Some(serial) = last.take() {
                score
                    .borrow_mut()
                    .wrote(serial, taken - std::mem::replace(&mut counted, taken), 0);
            }
            given.clear();
            next(&mut |serial, row| {
                push(given, row);
                last = Some(serial);
            });
            blame.set(last);
        });
    });
}
