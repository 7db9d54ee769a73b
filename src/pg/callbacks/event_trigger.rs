//! What an event trigger can know of the command that fired it.

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Oid};

use super::function::Call;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::{list, spi};
use crate::pg::runtime::error::raise;

/// Proof that a function was called as an event trigger.
pub struct EventTrigger(*mut pg_sys::Node);

/// What an `ALTER TABLE` or `ALTER FOREIGN TABLE` changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alteration {
    Options,
    Owner,
    /// Whether a crash empties the table, or a part of it.
    Persistence,
    Other,
}

impl Call {
    /// Raises an error if the function was called in any other way.
    pub fn event_trigger(&self) -> EventTrigger {
        // SAFETY: the context of a call is null or a node.
        let context = unsafe { (*self.0).context.as_ref() };
        if context.is_none_or(|node| node.type_ != pg_sys::NodeTag::T_EventTriggerData) {
            let message = "this function can only be called as an event trigger";
            raise(Error::new(SqlState(*b"39P03"), message));
        }
        // SAFETY: the tag says what the node is.
        EventTrigger(unsafe { (*(*self.0).context.cast::<pg_sys::EventTriggerData>()).parsetree })
    }
}

impl EventTrigger {
    /// `None` if the command is one that creates foreign tables.
    pub fn alterations(&self) -> Option<Vec<Alteration>> {
        // SAFETY: the statement outlives the trigger, and is read as the type that its tag names.
        unsafe {
            let alteration = |command: *mut pg_sys::AlterTableCmd| match (*command).subtype {
                pg_sys::AlterTableType::AT_GenericOptions => Alteration::Options,
                pg_sys::AlterTableType::AT_ChangeOwner => Alteration::Owner,
                pg_sys::AlterTableType::AT_SetLogged
                | pg_sys::AlterTableType::AT_SetUnLogged
                | pg_sys::AlterTableType::AT_AttachPartition
                | pg_sys::AlterTableType::AT_AddInherit => Alteration::Persistence,
                _ => Alteration::Other,
            };
            match (*self.0).type_ {
                pg_sys::NodeTag::T_CreateForeignTableStmt
                | pg_sys::NodeTag::T_ImportForeignSchemaStmt => None,
                pg_sys::NodeTag::T_AlterTableStmt => {
                    let commands = (*self.0.cast::<pg_sys::AlterTableStmt>()).cmds;
                    Some(list::members(commands).map(alteration).collect())
                }
                _ => Some(vec![Alteration::Other]),
            }
        }
    }

    /// At `ddl_command_end`: this wrapper's tables that the command created or altered.
    pub fn changed_tables(&self) -> Vec<Relation> {
        let changed = spi::find_objects(
            "SELECT DISTINCT t.ftrelid
             FROM pg_event_trigger_ddl_commands() c
             JOIN pg_foreign_table t ON t.ftrelid = c.objid AND c.classid = 'pg_class'::regclass
             JOIN pg_foreign_server s ON s.oid = t.ftserver
             JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
             JOIN pg_proc h ON h.oid = w.fdwhandler
             WHERE h.prosrc = 'bucket_fdw_handler'",
            &[],
        );
        changed.into_iter().filter_map(Relation::open).collect()
    }

    /// At `ddl_command_end`: the relations, of any kind, that the command names.
    pub fn changed_relations(&self) -> Vec<Oid> {
        spi::find_objects(
            "SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass",
            &[],
        )
    }

    /// At `ddl_command_end`: who owned the table before the command.
    pub fn former_owner(&self, table: Oid) -> Option<Oid> {
        roles::run_as(roles::BOOTSTRAP_SUPERUSER, || {
            spi::value_before_statement("SELECT relowner FROM pg_class WHERE oid = $1", &[&table])
        })
    }

    /// At `sql_drop`: the foreign tables, of any wrapper, that the command dropped.
    pub fn dropped_tables(&self) -> Vec<Oid> {
        spi::find_objects(
            "SELECT objid FROM pg_event_trigger_dropped_objects() WHERE object_type = 'foreign table'",
            &[],
        )
    }
}

/// False in single-user mode.
pub fn can_fire() -> bool {
    // SAFETY: it reads a variable.
    unsafe { pg_sys::IsUnderPostmaster }
}
