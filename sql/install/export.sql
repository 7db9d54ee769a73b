-- Exporting without a table.

CREATE FUNCTION bucket_fdw.export(
  query pg_catalog.text, server pg_catalog.name, location pg_catalog.text, options pg_catalog.jsonb DEFAULT '{}')
  RETURNS TABLE (url pg_catalog.text, rows pg_catalog.int8, size pg_catalog.int8)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'bucket_fdw_export';
COMMENT ON FUNCTION bucket_fdw.export(pg_catalog.text, pg_catalog.name, pg_catalog.text, pg_catalog.jsonb) IS
  'writes a query''s result as a write-only table with these options would; creates nothing';
