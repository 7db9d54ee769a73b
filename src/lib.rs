//! External tables for PostgreSQL over any S3-compatible store.

mod fdw;
mod functions;
mod pg;

pgrx::pg_module_magic!();

// The parts of the install script: wrapper.sql, then the others by name.
pgrx::extension_sql_file!("../sql/install/wrapper.sql", bootstrap);
pgrx::extension_sql_file!("../sql/install/execute.sql");
pgrx::extension_sql_file!("../sql/install/export.sql", requires = ["execute"]);
pgrx::extension_sql_file!("../sql/install/keys.sql", requires = ["export"]);
pgrx::extension_sql_file!("../sql/install/list.sql", requires = ["keys"]);
pgrx::extension_sql_file!("../sql/install/loading.sql", requires = ["list"]);
pgrx::extension_sql_file!("../sql/install/rejects.sql", requires = ["loading"]);
pgrx::extension_sql_file!("../sql/install/resources.sql", requires = ["rejects"]);
pgrx::extension_sql_file!("../sql/install/upgrade.sql", requires = ["resources"]);
