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

CREATE FUNCTION bucket_fdw.forget(target pg_catalog.regclass, key pg_catalog.text DEFAULT NULL)
  RETURNS pg_catalog.int8
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_forget';
COMMENT ON FUNCTION bucket_fdw.forget(pg_catalog.regclass, pg_catalog.text) IS
  'lets the object with this key or URL, or all objects, load again; removes no row from the target';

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
