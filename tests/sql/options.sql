-- What the validator says of options that it cannot honour.
CREATE FOREIGN TABLE t (a int, b text) SERVER lake OPTIONS (LOCATION 's3://drop/a/', Format 'CSV');
\det+
CREATE FOREIGN TABLE u (a int) SERVER lake;
ALTER FOREIGN TABLE t OPTIONS (delimeter ';');
ALTER FOREIGN TABLE t OPTIONS (SET format 'carbondata');
ALTER FOREIGN TABLE t OPTIONS (compression 'gizp');
ALTER FOREIGN TABLE t OPTIONS (format_type 't');
ALTER FOREIGN TABLE t OPTIONS (endpoint 'store.example');
ALTER FOREIGN TABLE t OPTIONS (width_unit 'chars');
ALTER FOREIGN TABLE t OPTIONS (write_mode 'append');
ALTER FOREIGN TABLE t OPTIONS (quote ',');
ALTER FOREIGN TABLE t OPTIONS (log_into 'err');
ALTER FOREIGN TABLE t OPTIONS (SET location 's3://drop/a | ftp://store.example/b');
ALTER FOREIGN TABLE t OPTIONS (SET location 's3://drop/@{dateformat("YYYY")}@');
ALTER FOREIGN TABLE t ALTER a OPTIONS (meta 'name');
ALTER SERVER lake OPTIONS (secret_access_key 'hush');
ALTER SERVER lake OPTIONS (encrypt 'true');
ALTER FOREIGN DATA WRAPPER bucket_fdw OPTIONS (verbose 'true');

-- Rules that involve columns are checked on use.
ALTER FOREIGN TABLE t ALTER b OPTIONS (path 'x.y');
EXPLAIN (COSTS OFF) TABLE t;
