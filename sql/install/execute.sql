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
