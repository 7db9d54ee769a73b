-- What earlier versions stored.

CREATE FUNCTION bucket_fdw.upgrade_tables() RETURNS pg_catalog.int8
  LANGUAGE c AS 'MODULE_PATHNAME', 'bucket_fdw_upgrade_tables';
COMMENT ON FUNCTION bucket_fdw.upgrade_tables() IS
  'brings along the ledgers and error tables of earlier versions, and returns how many are left for another call';
