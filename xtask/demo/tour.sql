-- 1. Connect to the store.
CREATE EXTENSION bucket_fdw;
CREATE SERVER lake FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint :'endpoint');
CREATE USER MAPPING FOR CURRENT_USER SERVER lake
  OPTIONS (access_key :'access_key', secret_access_key :'secret_key');
--
-- 2. Load a dirty feed. Good rows go in, and bad ones go to an error table.
CREATE TABLE orders (id bigint, placed_at timestamptz, customer text, total numeric(10,2), note text);
CREATE FOREIGN TABLE orders_in (id bigint, placed_at timestamptz, customer text, total numeric(10,2), note text)
  SERVER lake OPTIONS (location 's3://drop/orders/', format 'csv', header 'true',
                       reject_limit '100', log_into 'orders_err');
INSERT INTO orders SELECT * FROM orders_in;
SELECT * FROM orders;
SELECT filename, rownum, detail, rawrecord FROM orders_err;
--
-- 3. Export as gzip CSV, and read it back. Objects appear at COMMIT.
CREATE FOREIGN TABLE orders_out (id bigint, customer text, total numeric(10,2))
  SERVER lake OPTIONS (location 's3://out/orders/', format 'csv', compression 'gzip', write_only 'true');
INSERT INTO orders_out SELECT id, customer, total FROM orders;
CREATE FOREIGN TABLE orders_back (id bigint, customer text, total numeric(10,2), key text OPTIONS (meta 'key'))
  SERVER lake OPTIONS (location 's3://out/orders/', format 'csv');
SELECT key, count(*), sum(total) FROM orders_back GROUP BY key;
\det+
--
-- 4. Look at a feed that nobody documented, and let describe() write its table.
SELECT key, size FROM bucket_fdw.list('lake', 's3://drop/refunds/');
SELECT bucket_fdw.describe('lake', 's3://drop/refunds/', 'refunds_in') AS ddl \gset
\echo :ddl
:ddl ;
--
-- 5. Load it. Each object loads exactly once, so the second call adds nothing.
CREATE TABLE refunds (LIKE refunds_in);
SELECT key, status, rows_loaded FROM bucket_fdw.load('refunds_in', 'refunds');
SELECT key, status, rows_loaded FROM bucket_fdw.load('refunds_in', 'refunds');
SELECT * FROM refunds;
--
-- 6. A bad night: a file is cut off, a total is no number, and a shop is unknown. All else is loaded.
CREATE TABLE shops (name text PRIMARY KEY);
INSERT INTO shops VALUES ('north'), ('east'), ('west');
CREATE TABLE sales (id bigint PRIMARY KEY, shop text REFERENCES shops, total numeric, file text);
CREATE FOREIGN TABLE sales_in (id bigint, shop text, total numeric, file text OPTIONS (meta 'key'))
  SERVER lake OPTIONS (location 's3://drop/sales/', format 'csv', header 'true',
                       reject_limit '100', log_into 'sales_err');
SELECT key, status, rows_loaded, rows_rejected
  FROM bucket_fdw.load('sales_in', 'sales', on_violation => 'reject', on_bad_object => 'skip');
SELECT filename, rownum, rawrecord, detail FROM sales_err;
--
-- 7. Mend a row and replay it. The unknown shop stays in the error table.
UPDATE sales_err SET rawrecord = replace(rawrecord, 'N/A', '9.99');
SELECT * FROM bucket_fdw.replay('sales_in', 'sales');
--
-- 8. The vendor corrects north.csv, and the new file replaces the old one's rows.
CREATE FOREIGN TABLE vendor (id bigint, shop text, total numeric)
  SERVER lake OPTIONS (location 's3://drop/sales/', format 'csv', header 'true', write_only 'true',
                       file_name 'north.csv', write_mode 'overwrite');
INSERT INTO vendor VALUES (1, 'north', 19.90), (3, 'north', 12.50);
SELECT key, status, rows_deleted, rows_loaded
  FROM bucket_fdw.load('sales_in', 'sales', mode => 'replace', reload_changed => true, on_bad_object => 'skip');
SELECT * FROM sales ORDER BY id;
