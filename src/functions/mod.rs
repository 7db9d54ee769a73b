//! The SQL functions and event triggers, a file each.

mod create_error_table;
mod describe;
mod error_log;
mod execute;
mod export;
mod external_tables;
mod follow_targets;
mod list;
mod load;
mod move_keys;
mod note_field_order;
mod preview;
mod resources;
mod upgrade;
mod vendor_servers;
