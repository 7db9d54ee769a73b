-- Greenplum's tables show the options that gp_exttable_fdw gives them, in its order.
SELECT bucket_fdw.execute($$
  CREATE EXTERNAL TABLE plain (a int) LOCATION ('s3://drop/a', 's3://drop/b') FORMAT 'TEXT' (DELIMITER '|');
  CREATE READABLE EXTERNAL TABLE strict (a int, b text)
    LOCATION ('s3://s3.amazonaws.com/drop/ config=/etc/s3.conf')
    FORMAT 'CSV' (NEWLINE 'CRLF' FORCE NOT NULL a, b HEADER FILL MISSING FIELDS) ENCODING 'gbk'
    LOG ERRORS PERSISTENTLY SEGMENT REJECT LIMIT 5 PERCENT;
  CREATE WRITABLE EXTERNAL TABLE unload (LIKE strict) LOCATION ('s3://out/u/')
    FORMAT 'CSV' (FORCE QUOTE *) DISTRIBUTED RANDOMLY;
  CREATE EXTERNAL TABLE feed (a int) LOCATION ('demoprot://etl/a') FORMAT 'CSV';
$$);
\pset format unaligned
\det+
TABLE feed;

SELECT bucket_fdw.translate($$
  CREATE FOREIGN TABLE t (a int POSITION(0, 4) UNIQUE NOT ENFORCED, b smalldatetime POSITION(4, 19))
  SERVER gsmpp_server
  OPTIONS (location 'obs://b/p/', format 'fixed', ACCESS_KEY 'id', SECRET_ACCESS_KEY 'hush')
  READ ONLY LOG INTO t_err PER NODE REJECT LIMIT '10';
  DROP EXTENSION cos_ext;
  DROP EXTERNAL TABLE IF EXISTS plain
$$);

-- Errors say where, and never show the text.
SELECT bucket_fdw.execute($$
  CREATE EXTERNAL TABLE u (a int) LOCATION ('s3://drop/')
  FORMAT 'CSV' (DELIMETER ',')
$$);
SELECT bucket_fdw.execute($$ CREATE FOREIGN TABLE u (a int PRIMARY KEY) SERVER lake $$);
SELECT bucket_fdw.execute($$ SELECT 1; CREATE FOREIGN TABLE u (a nothing) SERVER lake READ ONLY $$);
SELECT bucket_fdw.execute($$ SELECT 1;
  CREATE EXTERNL TABLE u (a int) $$);
