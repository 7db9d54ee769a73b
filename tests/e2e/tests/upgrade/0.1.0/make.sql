-- What the snapshot holds. Version 0.1.0 ran this: see "Releases" in docs/development.md.

CREATE SERVER lake FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint :'endpoint');
CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (access_key :'access_key', secret_access_key :'secret_key');
CREATE SERVER keyless FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint :'endpoint');

-- Stored keys, an error table and a ledger, with a view and a grant.
CREATE FOREIGN TABLE orders_in (id int, day date, total numeric) SERVER keyless
  OPTIONS (location 's3://drop/orders/', format 'csv', header 'true', reject_limit '10', log_into 'orders_err',
           access_key :'access_key', secret_access_key :'secret_key');
CREATE TABLE orders (LIKE orders_in);
SELECT bucket_fdw.load('orders_in', 'orders');
CREATE VIEW history AS SELECT * FROM orders_loads WHERE target = 'orders'::regclass;
GRANT SELECT ON orders_loads, orders_err TO pg_monitor;

-- An object that was reloaded.
CREATE FOREIGN TABLE feed_out (id int) SERVER lake
  OPTIONS (location 's3://out/feed/', format 'csv', write_only 'true', file_name 'a.csv', write_mode 'overwrite');
CREATE FOREIGN TABLE feed (id int) SERVER lake OPTIONS (location 's3://out/feed/', format 'csv');
CREATE TABLE reloaded (id int);
INSERT INTO feed_out VALUES (1);
SELECT bucket_fdw.load('feed', 'reloaded');
INSERT INTO feed_out VALUES (2);
SELECT bucket_fdw.load('feed', 'reloaded', reload_changed => true);

-- A staging table that was renamed, moved and emptied.
CREATE SCHEMA archive;
CREATE UNLOGGED TABLE staging (id int);
SELECT bucket_fdw.load('feed', 'staging');
TRUNCATE staging;
ALTER TABLE staging RENAME TO moved;
ALTER TABLE moved SET SCHEMA archive;

-- A renamed table and its successor, which share a ledger.
CREATE TABLE sales (id int);
SELECT bucket_fdw.load('feed', 'sales');
ALTER TABLE sales RENAME TO sales_2024;
CREATE TABLE sales (id int);
SELECT bucket_fdw.load('feed', 'sales');

-- A table that was dropped and loaded again, whose ledger has history.
CREATE TABLE again (id int);
SELECT bucket_fdw.load('feed', 'again');
DROP TABLE again;
CREATE TABLE again (id int);
SELECT bucket_fdw.load('feed', 'again');

-- A table that was rebuilt. Its old OID becomes one that no test's cluster reaches.
CREATE TABLE rebuilt (id int);
SELECT bucket_fdw.load('feed', 'rebuilt');
CREATE TABLE copy AS TABLE rebuilt;
DROP TABLE rebuilt;
ALTER TABLE copy RENAME TO rebuilt;
UPDATE rebuilt_loads SET target = 4000000000::oid;

-- Greenplum's logs, one of each kind.
SELECT bucket_fdw.execute($$
  CREATE EXTERNAL TABLE logged (id int, day date, total numeric) LOCATION ('s3://drop/orders/')
    FORMAT 'CSV' (HEADER) LOG ERRORS SEGMENT REJECT LIMIT 10;
  CREATE EXTERNAL TABLE logged_persistently (id int, day date, total numeric) LOCATION ('s3://drop/orders/')
    FORMAT 'CSV' (HEADER) LOG ERRORS PERSISTENTLY SEGMENT REJECT LIMIT 10$$, 'lake');
TABLE logged;
TABLE logged_persistently;
CREATE TABLE log_as_read AS SELECT * FROM bucket_fdw.gp_read_error_log('logged');
CREATE TABLE persistent_log_as_read AS SELECT * FROM bucket_fdw.gp_read_persistent_error_log('logged_persistently');

-- Exports with manifests, and a table that reads each.
CREATE TABLE exported (id int, note text, total numeric, at timestamptz, tags text[], part text);
INSERT INTO exported VALUES
  (1, E'a "b",\nc', 10.500, '2025-03-01 12:00+01', '{x,"y z"}', 'p'), (2, NULL, NULL, NULL, NULL, 'p'),
  (3, 'é', 1e-25, '1500-01-01 00:00+00', '{}', 'q');
SELECT format($$
  CREATE FOREIGN TABLE %1$s_out (%2$s) SERVER lake
    OPTIONS (location 's3://out/%1$s/', format %1$L, write_only 'true', manifest 'true' %3$s);
  INSERT INTO %1$s_out TABLE exported;
  CREATE FOREIGN TABLE %1$s_back (%2$s) SERVER lake OPTIONS (location 's3://out/%1$s/', format %1$L)$$,
  kind, $$id int, note text, total numeric, at timestamptz, tags text[], part text OPTIONS (partition 'true')$$, more)
FROM (VALUES ('csv', $$, compression 'gzip'$$), ('json', ''), ('parquet', ''), ('orc', '')) AS formats (kind, more) \gexec
