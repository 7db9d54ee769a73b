//! The event trigger that keeps the order of a fixed-width formatter's arguments in an option.

use bucket_engine::definition::new_field_order;

use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::exec::spi;
use crate::pg::runtime::error::OrRaise;
use crate::pg::runtime::{settings, text};

sql_function!(bucket_fdw_note_field_order, note_field_order);

fn note_field_order(call: &Call) {
    for table in call.event_trigger().changed_tables() {
        let columns = Vec::from_iter(table.attributes.iter().map(|it| it.column.name.as_str()));
        let order = new_field_order(&table.options, &columns, settings::is_restoring());
        if let Some(order) = order.or_raise() {
            let (name, order) = (table.qualified_name(), text::quote_literal(&order));
            let sql = format!("ALTER FOREIGN TABLE {name} OPTIONS (ADD field_order {order})");
            spi::execute(&sql, &[]);
        }
    }
}
