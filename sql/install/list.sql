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

-- Functions of their own, as replacing the two above would take users' views of them along.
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
