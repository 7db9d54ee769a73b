-- The foreign-data wrapper itself.

GRANT USAGE ON SCHEMA bucket_fdw TO PUBLIC;

CREATE FUNCTION bucket_fdw.handler() RETURNS pg_catalog.fdw_handler
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bucket_fdw_handler';
COMMENT ON FUNCTION bucket_fdw.handler() IS
  'the callbacks of the bucket_fdw wrapper';

CREATE FUNCTION bucket_fdw.validator(options pg_catalog.text[], catalog pg_catalog.oid) RETURNS pg_catalog.void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bucket_fdw_validator';
COMMENT ON FUNCTION bucket_fdw.validator(pg_catalog.text[], pg_catalog.oid) IS
  'checks the options of a server, user mapping, foreign table or column';

CREATE FOREIGN DATA WRAPPER bucket_fdw HANDLER bucket_fdw.handler VALIDATOR bucket_fdw.validator;
COMMENT ON FOREIGN DATA WRAPPER bucket_fdw IS
  'external tables over S3-compatible object storage';

-- Greenplum's, DWS's and Tencent's DDL. These run as the caller and under the caller's search_path,
-- as the statements in a script must.

CREATE FUNCTION bucket_fdw.execute(script pg_catalog.text, server pg_catalog.name DEFAULT NULL)
  RETURNS SETOF pg_catalog.text
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_execute';
COMMENT ON FUNCTION bucket_fdw.execute(pg_catalog.text, pg_catalog.name) IS
  'runs a script of Greenplum, DWS or Tencent DDL, and returns each statement''s command tag';

CREATE FUNCTION bucket_fdw.translate(script pg_catalog.text, server pg_catalog.name DEFAULT NULL)
  RETURNS pg_catalog.text
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_translate';
COMMENT ON FUNCTION bucket_fdw.translate(pg_catalog.text, pg_catalog.name) IS
  'returns the plain SQL for a script of Greenplum, DWS or Tencent DDL, with its keys masked';

CREATE FUNCTION bucket_fdw.create_vendor_servers(endpoint pg_catalog.text DEFAULT NULL)
  RETURNS pg_catalog.void
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_create_vendor_servers';
COMMENT ON FUNCTION bucket_fdw.create_vendor_servers(pg_catalog.text) IS
  'creates gp_exttable_server and gsmpp_server if they are missing, and points both at the endpoint';

-- Keys that are written in a table's options move to a user mapping on a server of their own.

CREATE FOREIGN DATA WRAPPER bucket_fdw_keys;
COMMENT ON FOREIGN DATA WRAPPER bucket_fdw_keys IS
  'holds the keys that were written in the options of bucket_fdw tables';

CREATE FUNCTION bucket_fdw.move_keys() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_move_keys';
COMMENT ON FUNCTION bucket_fdw.move_keys() IS
  'event trigger: moves keys out of a foreign table''s options, and keeps them with its owner';

CREATE EVENT TRIGGER bucket_fdw_move_keys ON ddl_command_end
  WHEN TAG IN ('CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'ALTER TABLE', 'IMPORT FOREIGN SCHEMA')
  EXECUTE FUNCTION bucket_fdw.move_keys();
ALTER EVENT TRIGGER bucket_fdw_move_keys ENABLE ALWAYS;

CREATE FUNCTION bucket_fdw.attach_keys() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_attach_keys';
COMMENT ON FUNCTION bucket_fdw.attach_keys() IS
  'event trigger: ties restored keys to their table, so that they are dropped with it';

CREATE EVENT TRIGGER bucket_fdw_attach_keys ON ddl_command_end
  WHEN TAG IN ('CREATE SERVER', 'ALTER SERVER', 'CREATE USER MAPPING')
  EXECUTE FUNCTION bucket_fdw.attach_keys();
ALTER EVENT TRIGGER bucket_fdw_attach_keys ENABLE ALWAYS;

-- pg_upgrade restores with event triggers off, so a table may be dropped before it is tied again.
CREATE EVENT TRIGGER bucket_fdw_attach_keys_before_drop ON ddl_command_start
  WHEN TAG IN ('DROP FOREIGN TABLE', 'DROP OWNED', 'DROP SCHEMA', 'DROP SERVER')
  EXECUTE FUNCTION bucket_fdw.attach_keys();
ALTER EVENT TRIGGER bucket_fdw_attach_keys_before_drop ENABLE ALWAYS;

-- Looking into a bucket.

CREATE FUNCTION bucket_fdw.list_stream(server pg_catalog.name, location pg_catalog.text, include_hidden pg_catalog.bool)
  RETURNS TABLE (key pg_catalog.text, size pg_catalog.int8, last_modified pg_catalog.timestamptz, etag pg_catalog.text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_list_stream';
COMMENT ON FUNCTION bucket_fdw.list_stream(pg_catalog.name, pg_catalog.text, pg_catalog.bool) IS
  'does the work of list(), a row at a time';

-- A function in FROM runs to its end before its first row is used. The planner inlines this one, as it is
-- STABLE, not STRICT and has no SET, and so the listing stops with a LIMIT.
CREATE FUNCTION bucket_fdw.list(
  server pg_catalog.name, location pg_catalog.text, include_hidden pg_catalog.bool DEFAULT false)
  RETURNS TABLE (key pg_catalog.text, size pg_catalog.int8, last_modified pg_catalog.timestamptz, etag pg_catalog.text)
  LANGUAGE sql STABLE
  AS 'SELECT (object).* FROM (SELECT bucket_fdw.list_stream($1, $2, $3)) AS listed (object)';
COMMENT ON FUNCTION bucket_fdw.list(pg_catalog.name, pg_catalog.text, pg_catalog.bool) IS
  'the objects that a table at this location would read, in key order';

-- From an unknown feed to a table, and loading each of its objects once.

CREATE FUNCTION bucket_fdw.preview(
  server pg_catalog.name, location pg_catalog.text,
  options pg_catalog.jsonb DEFAULT '{}', n pg_catalog.int4 DEFAULT 20)
  RETURNS SETOF pg_catalog.jsonb
  LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'bucket_fdw_preview';
COMMENT ON FUNCTION bucket_fdw.preview(pg_catalog.name, pg_catalog.text, pg_catalog.jsonb, pg_catalog.int4) IS
  'the first n rows at a location, as the table of describe() reads them; creates nothing';

CREATE FUNCTION bucket_fdw.describe(
  server pg_catalog.name, location pg_catalog.text,
  table_name pg_catalog.text DEFAULT NULL, options pg_catalog.jsonb DEFAULT '{}')
  RETURNS pg_catalog.text
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_describe';
COMMENT ON FUNCTION bucket_fdw.describe(pg_catalog.name, pg_catalog.text, pg_catalog.text, pg_catalog.jsonb) IS
  'a CREATE FOREIGN TABLE statement for a location, worked out from a sample of its objects';

CREATE FUNCTION bucket_fdw.load(
  source pg_catalog.regclass, target pg_catalog.regclass, reload_changed pg_catalog.bool DEFAULT false)
  RETURNS TABLE (
    key pg_catalog.text, etag pg_catalog.text, status pg_catalog.text,
    rows_loaded pg_catalog.int8, rows_rejected pg_catalog.int8)
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_load';
COMMENT ON FUNCTION bucket_fdw.load(pg_catalog.regclass, pg_catalog.regclass, pg_catalog.bool) IS
  'inserts the rows of the objects that the target has not had yet, and records them in <target>_loads';

CREATE FUNCTION bucket_fdw.forget(target pg_catalog.regclass, key pg_catalog.text DEFAULT NULL)
  RETURNS pg_catalog.int8
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_forget';
COMMENT ON FUNCTION bucket_fdw.forget(pg_catalog.regclass, pg_catalog.text) IS
  'lets the object with this key or URL, or all objects, load again; removes no row from the target';

-- Bad rows: the error table, and Greenplum's error log.

CREATE FUNCTION bucket_fdw.create_error_table() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_create_error_table';
COMMENT ON FUNCTION bucket_fdw.create_error_table() IS
  'event trigger: creates the table that a foreign table''s log_into option names';

CREATE EVENT TRIGGER bucket_fdw_create_error_table ON ddl_command_end
  WHEN TAG IN ('CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'ALTER TABLE', 'IMPORT FOREIGN SCHEMA')
  EXECUTE FUNCTION bucket_fdw.create_error_table();

CREATE FUNCTION bucket_fdw.drop_error_logs() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_drop_error_logs';
COMMENT ON FUNCTION bucket_fdw.drop_error_logs() IS
  'event trigger: removes the error log of a dropped foreign table';

CREATE EVENT TRIGGER bucket_fdw_drop_error_logs ON sql_drop
  EXECUTE FUNCTION bucket_fdw.drop_error_logs();

CREATE FUNCTION bucket_fdw.gp_read_error_log(table_name pg_catalog.text)
  RETURNS TABLE (cmdtime pg_catalog.timestamptz, relname pg_catalog.text, filename pg_catalog.text,
                 linenum pg_catalog.int4, bytenum pg_catalog.int4, errmsg pg_catalog.text,
                 rawdata pg_catalog.text, rawbytes pg_catalog.bytea)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bucket_fdw_read_error_log';
COMMENT ON FUNCTION bucket_fdw.gp_read_error_log(pg_catalog.text) IS
  'the bad rows of a table with log_errors ''enable''';

CREATE FUNCTION bucket_fdw.gp_truncate_error_log(table_name pg_catalog.text) RETURNS pg_catalog.bool
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bucket_fdw_truncate_error_log';
COMMENT ON FUNCTION bucket_fdw.gp_truncate_error_log(pg_catalog.text) IS
  'empties the error log of a table, of this database (*) or of all (*.*)';

CREATE FUNCTION bucket_fdw.gp_read_persistent_error_log(table_name pg_catalog.text)
  RETURNS TABLE (cmdtime pg_catalog.timestamptz, relname pg_catalog.text, filename pg_catalog.text,
                 linenum pg_catalog.int4, bytenum pg_catalog.int4, errmsg pg_catalog.text,
                 rawdata pg_catalog.text, rawbytes pg_catalog.bytea)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bucket_fdw_read_persistent_error_log';
COMMENT ON FUNCTION bucket_fdw.gp_read_persistent_error_log(pg_catalog.text) IS
  'the bad rows of a table with log_errors ''persistently''';

CREATE FUNCTION bucket_fdw.gp_truncate_persistent_error_log(table_name pg_catalog.text) RETURNS pg_catalog.bool
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bucket_fdw_truncate_persistent_error_log';
COMMENT ON FUNCTION bucket_fdw.gp_truncate_persistent_error_log(pg_catalog.text) IS
  'empties the persistent error log of a table, of this database (*) or of all (*.*)';
