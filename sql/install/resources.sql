-- What this session holds.

CREATE FUNCTION bucket_fdw.resources()
  RETURNS TABLE (
    reserved_bytes pg_catalog.int8, peak_reserved_bytes pg_catalog.int8,
    allocated_bytes pg_catalog.int8, peak_allocated_bytes pg_catalog.int8,
    open_descriptors pg_catalog.int8, reserved_descriptors pg_catalog.int8)
  LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'bucket_fdw_resources';
COMMENT ON FUNCTION bucket_fdw.resources() IS
  'the memory and descriptors that this session''s scans and exports hold';
