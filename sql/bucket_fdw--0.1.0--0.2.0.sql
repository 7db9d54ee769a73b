\echo Use "ALTER EXTENSION bucket_fdw UPDATE" to load this file. \quit

CREATE FUNCTION bucket_fdw.create_ledger(target pg_catalog.regclass) RETURNS pg_catalog.regclass
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_create_ledger';
COMMENT ON FUNCTION bucket_fdw.create_ledger(pg_catalog.regclass) IS
  'returns the target''s ledger, creating it if need be, so that load() accepts a target that has rows';

CREATE FUNCTION bucket_fdw.follow_targets() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_follow_targets';
COMMENT ON FUNCTION bucket_fdw.follow_targets() IS
  'event trigger: gives a ledger its target''s new owner or persistence';

CREATE EVENT TRIGGER bucket_fdw_follow_targets ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW')
  EXECUTE FUNCTION bucket_fdw.follow_targets();
ALTER EVENT TRIGGER bucket_fdw_follow_targets ENABLE ALWAYS;

CREATE FUNCTION bucket_fdw.relabel_load() RETURNS pg_catalog.trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NEW.version > 0 THEN
    NEW.target := coalesce(
      (SELECT tgconstrrelid FROM pg_trigger WHERE tgrelid = TG_RELID AND tgname = 'bucket_fdw_target'), NEW.target::oid);
  ELSIF NEW.loaded_at <> OLD.loaded_at THEN
    -- The publisher's upgrade renumbers history as ours has, and the old number is another row's here.
    RETURN NULL;
  END IF;
  RETURN NEW;
END $$;
COMMENT ON FUNCTION bucket_fdw.relabel_load() IS
  'trigger: names the subscriber''s own target in a ledger''s row, for which binary replication sends an OID';

CREATE FUNCTION bucket_fdw.upgrade_tables() RETURNS pg_catalog.int8
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_upgrade_tables';
COMMENT ON FUNCTION bucket_fdw.upgrade_tables() IS
  'brings along the ledgers and error tables of earlier versions, and returns how many are left for another call';

CREATE FUNCTION bucket_fdw.export(
  query pg_catalog.text, server pg_catalog.name, location pg_catalog.text, options pg_catalog.jsonb DEFAULT '{}')
  RETURNS TABLE (url pg_catalog.text, rows pg_catalog.int8, size pg_catalog.int8)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'bucket_fdw_export';
COMMENT ON FUNCTION bucket_fdw.export(pg_catalog.text, pg_catalog.name, pg_catalog.text, pg_catalog.jsonb) IS
  'writes a query''s result as a write-only table with these options would; creates nothing';

CREATE FUNCTION bucket_fdw.resources()
  RETURNS TABLE (
    reserved_bytes pg_catalog.int8, peak_reserved_bytes pg_catalog.int8,
    allocated_bytes pg_catalog.int8, peak_allocated_bytes pg_catalog.int8,
    open_descriptors pg_catalog.int8, reserved_descriptors pg_catalog.int8)
  LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'bucket_fdw_resources';
COMMENT ON FUNCTION bucket_fdw.resources() IS
  'the memory and descriptors that this session''s scans and exports hold';

CREATE FUNCTION bucket_fdw.note_field_order() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_note_field_order';
COMMENT ON FUNCTION bucket_fdw.note_field_order() IS
  'event trigger: keeps the order of a fixed-width formatter''s arguments, which a dump would lose';

CREATE EVENT TRIGGER bucket_fdw_note_field_order ON ddl_command_end
  WHEN TAG IN ('CREATE FOREIGN TABLE')
  EXECUTE FUNCTION bucket_fdw.note_field_order();
ALTER EVENT TRIGGER bucket_fdw_note_field_order ENABLE ALWAYS;

CREATE FUNCTION bucket_fdw.external_tables()
  RETURNS TABLE (
    reloid pg_catalog.oid, urilocation pg_catalog.text[], execlocation pg_catalog.text[], fmttype pg_catalog.text,
    fmtopts pg_catalog.text, options pg_catalog.text[], command pg_catalog.text, rejectlimit pg_catalog.int4,
    rejectlimittype pg_catalog.text, logerrors pg_catalog.text, encoding pg_catalog.text, writable pg_catalog.bool)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bucket_fdw_external_tables';
COMMENT ON FUNCTION bucket_fdw.external_tables() IS
  'does the work of the view pg_exttable';

CREATE VIEW bucket_fdw.pg_exttable AS
  SELECT reloid, urilocation, execlocation, fmttype::pg_catalog."char", fmtopts, options, command, rejectlimit,
    rejectlimittype::pg_catalog."char", logerrors::pg_catalog."char",
    pg_catalog.pg_char_to_encoding(encoding::pg_catalog.name) AS encoding, writable
  FROM bucket_fdw.external_tables();
COMMENT ON VIEW bucket_fdw.pg_exttable IS
  'the wrapper''s foreign tables, as Greenplum shows its external tables';
GRANT SELECT ON bucket_fdw.pg_exttable TO PUBLIC;

-- load() has more results, so it is made again. Its owner and grants wait in a setting.
SELECT pg_catalog.set_config('bucket_fdw_upgrade.load', pg_catalog.jsonb_build_object('proowner', proowner, 'proacl', proacl)::pg_catalog.text, true)
FROM pg_catalog.pg_proc WHERE oid OPERATOR(pg_catalog.=) 'bucket_fdw.load(regclass, regclass, bool)'::pg_catalog.regprocedure;
DROP FUNCTION bucket_fdw.load(pg_catalog.regclass, pg_catalog.regclass, pg_catalog.bool);

CREATE FUNCTION bucket_fdw.load(
  source pg_catalog.regclass, target pg_catalog.regclass, reload_changed pg_catalog.bool DEFAULT false,
  mode pg_catalog.text DEFAULT 'insert', match_columns pg_catalog.text[] DEFAULT NULL,
  update_columns pg_catalog.text[] DEFAULT NULL, latest_by pg_catalog.text DEFAULT NULL,
  on_violation pg_catalog.text DEFAULT 'fail', on_bad_object pg_catalog.text DEFAULT 'fail',
  dry_run pg_catalog.bool DEFAULT false, max_objects pg_catalog.int8 DEFAULT NULL)
  RETURNS TABLE (
    key pg_catalog.text, etag pg_catalog.text, status pg_catalog.text,
    rows_loaded pg_catalog.int8, rows_rejected pg_catalog.int8,
    rows_updated pg_catalog.int8, rows_deleted pg_catalog.int8, rows_skipped pg_catalog.int8, error pg_catalog.text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_load';
COMMENT ON FUNCTION bucket_fdw.load IS
  'loads the rows of the objects that the target has not had yet, and records them in <target>_loads';

CREATE FUNCTION bucket_fdw.replay(
  source pg_catalog.regclass, target pg_catalog.regclass,
  mode pg_catalog.text DEFAULT 'insert', match_columns pg_catalog.text[] DEFAULT NULL,
  update_columns pg_catalog.text[] DEFAULT NULL, latest_by pg_catalog.text DEFAULT NULL,
  dry_run pg_catalog.bool DEFAULT false)
  RETURNS TABLE (rows_loaded pg_catalog.int8, rows_updated pg_catalog.int8, rows_rejected pg_catalog.int8)
  LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'bucket_fdw_replay';
COMMENT ON FUNCTION bucket_fdw.replay IS
  'reads again the rows that loads into the target have rejected, and loads those that now pass';

CREATE FUNCTION bucket_fdw.list_stream(
  server pg_catalog.name, location pg_catalog.text, include_hidden pg_catalog.bool, options pg_catalog.jsonb)
  RETURNS TABLE (key pg_catalog.text, size pg_catalog.int8, last_modified pg_catalog.timestamptz, etag pg_catalog.text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_list_stream_with_options';
COMMENT ON FUNCTION bucket_fdw.list_stream(pg_catalog.name, pg_catalog.text, pg_catalog.bool, pg_catalog.jsonb) IS
  'does the work of list(), a row at a time';

CREATE FUNCTION bucket_fdw.list(
  server pg_catalog.name, location pg_catalog.text, include_hidden pg_catalog.bool, options pg_catalog.jsonb)
  RETURNS TABLE (key pg_catalog.text, size pg_catalog.int8, last_modified pg_catalog.timestamptz, etag pg_catalog.text)
  LANGUAGE sql STABLE
  AS 'SELECT (object).* FROM (SELECT bucket_fdw.list_stream($1, $2, $3, $4)) AS listed (object)';
COMMENT ON FUNCTION bucket_fdw.list(pg_catalog.name, pg_catalog.text, pg_catalog.bool, pg_catalog.jsonb) IS
  'the objects that a table at this location and with these options would read, in key order';

-- Whoever may load may replay, and nobody else. A function with more arguments is as its namesake.
DO $$
DECLARE
  former pg_catalog.pg_proc := pg_catalog.jsonb_populate_record(
    NULL::pg_catalog.pg_proc, pg_catalog.current_setting('bucket_fdw_upgrade.load')::pg_catalog.jsonb);
  new pg_catalog.regprocedure;
  given record;
BEGIN
  FOREACH new IN ARRAY ARRAY[
    'bucket_fdw.load'::pg_catalog.regproc, 'bucket_fdw.replay'::pg_catalog.regproc,
    'bucket_fdw.list(name, text, bool, jsonb)'::pg_catalog.regprocedure,
    'bucket_fdw.list_stream(name, text, bool, jsonb)'::pg_catalog.regprocedure]::pg_catalog.oid[]
  LOOP
    former := coalesce((
      SELECT namesake FROM pg_catalog.pg_proc own JOIN pg_catalog.pg_proc namesake USING (proname, pronamespace)
      WHERE own.oid OPERATOR(pg_catalog.=) new AND namesake.oid OPERATOR(pg_catalog.<>) new), former);
    EXECUTE pg_catalog.format('ALTER FUNCTION %s OWNER TO %s', new, former.proowner::pg_catalog.regrole);
    CONTINUE WHEN former.proacl IS NULL;
    EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', new);
    FOR given IN SELECT * FROM pg_catalog.aclexplode(former.proacl) LOOP
      EXECUTE pg_catalog.format('GRANT EXECUTE ON FUNCTION %s TO %s %s', new,
        CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::pg_catalog.regrole::pg_catalog.text END,
        CASE WHEN given.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    -- These grants are the database's own, not the extension's, so pg_dump must go on writing them.
    DELETE FROM pg_catalog.pg_init_privs
    WHERE classoid OPERATOR(pg_catalog.=) 'pg_catalog.pg_proc'::pg_catalog.regclass AND objoid OPERATOR(pg_catalog.=) new;
    DELETE FROM pg_catalog.pg_shdepend
    WHERE dbid OPERATOR(pg_catalog.=) (SELECT oid FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())
      AND classid OPERATOR(pg_catalog.=) 'pg_catalog.pg_proc'::pg_catalog.regclass AND objid OPERATOR(pg_catalog.=) new
      AND deptype OPERATOR(pg_catalog.=) 'i';
  END LOOP;
END $$;

-- Last, as it needs all of the above.
SELECT bucket_fdw.upgrade_tables();
