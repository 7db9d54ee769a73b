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

CREATE FUNCTION bucket_fdw.resources()
  RETURNS TABLE (
    reserved_bytes pg_catalog.int8, peak_reserved_bytes pg_catalog.int8,
    allocated_bytes pg_catalog.int8, peak_allocated_bytes pg_catalog.int8,
    open_descriptors pg_catalog.int8, reserved_descriptors pg_catalog.int8)
  LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'bucket_fdw_resources';
COMMENT ON FUNCTION bucket_fdw.resources() IS
  'the memory and descriptors that this session''s scans and exports hold';

-- Last, as it needs all of the above.
SELECT bucket_fdw.upgrade_tables();
