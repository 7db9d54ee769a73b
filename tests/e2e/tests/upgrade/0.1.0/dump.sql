SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA archive;
ALTER SCHEMA archive OWNER TO postgres;
CREATE SCHEMA bucket_fdw;
ALTER SCHEMA bucket_fdw OWNER TO postgres;
CREATE EXTENSION IF NOT EXISTS bucket_fdw WITH SCHEMA bucket_fdw;
COMMENT ON EXTENSION bucket_fdw IS 'external tables over S3-compatible object storage';
CREATE SERVER keyless FOREIGN DATA WRAPPER bucket_fdw OPTIONS (
    endpoint '$ENDPOINT'
);
ALTER SERVER keyless OWNER TO postgres;
CREATE FOREIGN TABLE public.orders_in (
    id integer,
    day date,
    total numeric
)
SERVER keyless
OPTIONS (
    access_key 'stored:bucket_fdw_keys_b09fbdd814c7e59f',
    format 'csv',
    header 'true',
    location 's3://drop/orders/',
    log_into 'orders_err',
    reject_limit '10',
    secret_access_key 'stored:bucket_fdw_keys_b09fbdd814c7e59f'
);
ALTER FOREIGN TABLE public.orders_in OWNER TO postgres;
CREATE SERVER bucket_fdw_keys_b09fbdd814c7e59f FOREIGN DATA WRAPPER bucket_fdw_keys;
ALTER SERVER bucket_fdw_keys_b09fbdd814c7e59f OWNER TO postgres;
CREATE USER MAPPING FOR public SERVER bucket_fdw_keys_b09fbdd814c7e59f OPTIONS (
    access_key 'RIGACCESSKEY',
    secret_access_key 'rig-secret-key-0123456789'
);
CREATE SERVER lake FOREIGN DATA WRAPPER bucket_fdw OPTIONS (
    endpoint '$ENDPOINT'
);
ALTER SERVER lake OWNER TO postgres;
CREATE USER MAPPING FOR postgres SERVER lake OPTIONS (
    access_key 'RIGACCESSKEY',
    secret_access_key 'rig-secret-key-0123456789'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE UNLOGGED TABLE archive.moved (
    id integer
);
ALTER TABLE archive.moved OWNER TO postgres;
CREATE TABLE public.again (
    id integer
);
ALTER TABLE public.again OWNER TO postgres;
CREATE TABLE public.again_loads (
    url text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL COLLATE pg_catalog."C",
    rows_loaded bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    loaded_by text NOT NULL COLLATE pg_catalog."C",
    loaded_at timestamp with time zone NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target regclass NOT NULL,
    bucket text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    size bigint NOT NULL,
    last_modified timestamp with time zone NOT NULL
);
ALTER TABLE public.again_loads OWNER TO postgres;
COMMENT ON TABLE public.again_loads IS 'the objects that bucket_fdw.load() has loaded';
CREATE FOREIGN TABLE public.csv_back (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'csv',
    location 's3://out/csv/'
);
ALTER FOREIGN TABLE public.csv_back ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.csv_back OWNER TO postgres;
CREATE FOREIGN TABLE public.csv_out (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    compression 'gzip',
    format 'csv',
    location 's3://out/csv/',
    manifest 'true',
    write_only 'true'
);
ALTER FOREIGN TABLE public.csv_out ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.csv_out OWNER TO postgres;
CREATE TABLE public.exported (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
);
ALTER TABLE public.exported OWNER TO postgres;
CREATE FOREIGN TABLE public.feed (
    id integer
)
SERVER lake
OPTIONS (
    format 'csv',
    location 's3://out/feed/'
);
ALTER FOREIGN TABLE public.feed OWNER TO postgres;
CREATE FOREIGN TABLE public.feed_out (
    id integer
)
SERVER lake
OPTIONS (
    file_name 'a.csv',
    format 'csv',
    location 's3://out/feed/',
    write_mode 'overwrite',
    write_only 'true'
);
ALTER FOREIGN TABLE public.feed_out OWNER TO postgres;
CREATE TABLE public.orders (
    id integer,
    day date,
    total numeric
);
ALTER TABLE public.orders OWNER TO postgres;
CREATE TABLE public.orders_loads (
    url text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL COLLATE pg_catalog."C",
    rows_loaded bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    loaded_by text NOT NULL COLLATE pg_catalog."C",
    loaded_at timestamp with time zone NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target regclass NOT NULL,
    bucket text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    size bigint NOT NULL,
    last_modified timestamp with time zone NOT NULL
);
ALTER TABLE public.orders_loads OWNER TO postgres;
COMMENT ON TABLE public.orders_loads IS 'the objects that bucket_fdw.load() has loaded';
CREATE VIEW public.history AS
 SELECT orders_loads.url,
    orders_loads.etag,
    orders_loads.rows_loaded,
    orders_loads.rows_rejected,
    orders_loads.loaded_by,
    orders_loads.loaded_at,
    orders_loads.source,
    orders_loads.target,
    orders_loads.bucket,
    orders_loads.key,
    orders_loads.version,
    orders_loads.size,
    orders_loads.last_modified
   FROM public.orders_loads
  WHERE ((orders_loads.target)::oid = ('public.orders'::regclass)::oid);
ALTER TABLE public.history OWNER TO postgres;
CREATE FOREIGN TABLE public.json_back (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'json',
    location 's3://out/json/'
);
ALTER FOREIGN TABLE public.json_back ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.json_back OWNER TO postgres;
CREATE FOREIGN TABLE public.json_out (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'json',
    location 's3://out/json/',
    manifest 'true',
    write_only 'true'
);
ALTER FOREIGN TABLE public.json_out ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.json_out OWNER TO postgres;
CREATE TABLE public.log_as_read (
    cmdtime timestamp with time zone,
    relname text,
    filename text,
    linenum integer,
    bytenum integer,
    errmsg text,
    rawdata text,
    rawbytes bytea
);
ALTER TABLE public.log_as_read OWNER TO postgres;
CREATE FOREIGN TABLE public.logged (
    id integer,
    day date,
    total numeric
)
SERVER lake
OPTIONS (
    delimiter ',',
    encoding 'UTF8',
    escape '"',
    execute_on 'ALL_SEGMENTS',
    format 'csv',
    header 'true',
    is_writable 'false',
    location_uris 's3://drop/orders/',
    log_errors 'enable',
    "null" '',
    quote '"',
    reject_limit '10',
    reject_limit_type 'rows'
);
ALTER FOREIGN TABLE public.logged OWNER TO postgres;
CREATE FOREIGN TABLE public.logged_persistently (
    id integer,
    day date,
    total numeric
)
SERVER lake
OPTIONS (
    delimiter ',',
    encoding 'UTF8',
    escape '"',
    execute_on 'ALL_SEGMENTS',
    format 'csv',
    header 'true',
    is_writable 'false',
    location_uris 's3://drop/orders/',
    log_errors 'persistently',
    "null" '',
    quote '"',
    reject_limit '10',
    reject_limit_type 'rows'
);
ALTER FOREIGN TABLE public.logged_persistently OWNER TO postgres;
CREATE FOREIGN TABLE public.orc_back (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'orc',
    location 's3://out/orc/'
);
ALTER FOREIGN TABLE public.orc_back ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.orc_back OWNER TO postgres;
CREATE FOREIGN TABLE public.orc_out (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'orc',
    location 's3://out/orc/',
    manifest 'true',
    write_only 'true'
);
ALTER FOREIGN TABLE public.orc_out ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.orc_out OWNER TO postgres;
CREATE TABLE public.orders_err (
    nodeid integer,
    begintime timestamp with time zone,
    filename text,
    rownum bigint,
    rawrecord text,
    detail text,
    relname text,
    column_name text,
    sqlstate text,
    rawbytes bytea
);
ALTER TABLE public.orders_err OWNER TO postgres;
CREATE FOREIGN TABLE public.parquet_back (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'parquet',
    location 's3://out/parquet/'
);
ALTER FOREIGN TABLE public.parquet_back ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.parquet_back OWNER TO postgres;
CREATE FOREIGN TABLE public.parquet_out (
    id integer,
    note text,
    total numeric,
    at timestamp with time zone,
    tags text[],
    part text
)
SERVER lake
OPTIONS (
    format 'parquet',
    location 's3://out/parquet/',
    manifest 'true',
    write_only 'true'
);
ALTER FOREIGN TABLE public.parquet_out ALTER COLUMN part OPTIONS (
    partition 'true'
);
ALTER FOREIGN TABLE public.parquet_out OWNER TO postgres;
CREATE TABLE public.persistent_log_as_read (
    cmdtime timestamp with time zone,
    relname text,
    filename text,
    linenum integer,
    bytenum integer,
    errmsg text,
    rawdata text,
    rawbytes bytea
);
ALTER TABLE public.persistent_log_as_read OWNER TO postgres;
CREATE TABLE public.rebuilt (
    id integer
);
ALTER TABLE public.rebuilt OWNER TO postgres;
CREATE TABLE public.rebuilt_loads (
    url text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL COLLATE pg_catalog."C",
    rows_loaded bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    loaded_by text NOT NULL COLLATE pg_catalog."C",
    loaded_at timestamp with time zone NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target regclass NOT NULL,
    bucket text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    size bigint NOT NULL,
    last_modified timestamp with time zone NOT NULL
);
ALTER TABLE public.rebuilt_loads OWNER TO postgres;
COMMENT ON TABLE public.rebuilt_loads IS 'the objects that bucket_fdw.load() has loaded';
CREATE TABLE public.reloaded (
    id integer
);
ALTER TABLE public.reloaded OWNER TO postgres;
CREATE TABLE public.reloaded_loads (
    url text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL COLLATE pg_catalog."C",
    rows_loaded bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    loaded_by text NOT NULL COLLATE pg_catalog."C",
    loaded_at timestamp with time zone NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target regclass NOT NULL,
    bucket text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    size bigint NOT NULL,
    last_modified timestamp with time zone NOT NULL
);
ALTER TABLE public.reloaded_loads OWNER TO postgres;
COMMENT ON TABLE public.reloaded_loads IS 'the objects that bucket_fdw.load() has loaded';
CREATE TABLE public.sales (
    id integer
);
ALTER TABLE public.sales OWNER TO postgres;
CREATE TABLE public.sales_2024 (
    id integer
);
ALTER TABLE public.sales_2024 OWNER TO postgres;
CREATE TABLE public.sales_loads (
    url text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL COLLATE pg_catalog."C",
    rows_loaded bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    loaded_by text NOT NULL COLLATE pg_catalog."C",
    loaded_at timestamp with time zone NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target regclass NOT NULL,
    bucket text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    size bigint NOT NULL,
    last_modified timestamp with time zone NOT NULL
);
ALTER TABLE public.sales_loads OWNER TO postgres;
COMMENT ON TABLE public.sales_loads IS 'the objects that bucket_fdw.load() has loaded';
CREATE UNLOGGED TABLE public.staging_loads (
    url text NOT NULL COLLATE pg_catalog."C",
    etag text NOT NULL COLLATE pg_catalog."C",
    rows_loaded bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    loaded_by text NOT NULL COLLATE pg_catalog."C",
    loaded_at timestamp with time zone NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    target regclass NOT NULL,
    bucket text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    size bigint NOT NULL,
    last_modified timestamp with time zone NOT NULL
);
ALTER TABLE public.staging_loads OWNER TO postgres;
COMMENT ON TABLE public.staging_loads IS 'the objects that bucket_fdw.load() has loaded';
COPY archive.moved (id) FROM stdin;
\.
COPY public.again (id) FROM stdin;
2
\.
COPY public.again_loads (url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target, bucket, key, version, size, last_modified) FROM stdin;
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.089769+00	public.feed	-	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.105413+00	public.feed	public.again	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
\.
COPY public.exported (id, note, total, at, tags, part) FROM stdin;
1	a "b",\nc	10.500	2025-03-01 11:00:00+00	{x,"y z"}	p
2	\N	\N	\N	\N	p
3	é	0.0000000000000000000000001	1500-01-01 00:00:00+00	{}	q
\.
COPY public.log_as_read (cmdtime, relname, filename, linenum, bytenum, errmsg, rawdata, rawbytes) FROM stdin;
2026-12-31 07:18:05.139464+00	logged	s3://drop/orders/a.csv	3	\N	invalid input syntax for type numeric: "N/A", column total	2,2025-03-01,N/A	\N
2026-12-31 07:18:05.139464+00	logged	s3://drop/orders/b.csv	3	\N	invalid input syntax for type integer: "5\n", column id	"5\n",2025-03-02,2	\N
2026-12-31 07:18:05.139464+00	logged	s3://drop/orders/b.csv	5	\N	invalid byte sequence for encoding "UTF8": 0xff	6,\\xff,3	\\x362cff2c33
\.
COPY public.orders (id, day, total) FROM stdin;
1	2025-03-01	10.50
3	2025-03-01	7
4	2025-03-02	1.25
\.
COPY public.orders_err (nodeid, begintime, filename, rownum, rawrecord, detail, relname, column_name, sqlstate, rawbytes) FROM stdin;
0	2026-12-31 07:18:04.970001+00	s3://drop/orders/a.csv	3	2,2025-03-01,N/A	invalid input syntax for type numeric: "N/A"	orders_in	total	22P02	\N
0	2026-12-31 07:18:04.970001+00	s3://drop/orders/b.csv	3	"5\n",2025-03-02,2	invalid input syntax for type integer: "5\n"	orders_in	id	22P02	\N
0	2026-12-31 07:18:04.970001+00	s3://drop/orders/b.csv	5	6,\\xff,3	invalid byte sequence for encoding "UTF8": 0xff	orders_in	\N	22021	\\x362cff2c33
\.
COPY public.orders_loads (url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target, bucket, key, version, size, last_modified) FROM stdin;
s3://drop/orders/a.csv	bd85583d37941f0cf38d3b3967cb07db	2	1	postgres	2026-12-31 07:18:04.970001+00	public.orders_in	public.orders	drop	orders/a.csv	1	64	2026-12-31 07:18:04+00
s3://drop/orders/b.csv	84e81e618ca6ace3e6fdfd944db89c89	1	2	postgres	2026-12-31 07:18:04.970001+00	public.orders_in	public.orders	drop	orders/b.csv	1	56	2026-12-31 07:18:04+00
\.
COPY public.persistent_log_as_read (cmdtime, relname, filename, linenum, bytenum, errmsg, rawdata, rawbytes) FROM stdin;
2026-12-31 07:18:05.149312+00	logged_persistently	s3://drop/orders/a.csv	3	\N	invalid input syntax for type numeric: "N/A", column total	2,2025-03-01,N/A	\N
2026-12-31 07:18:05.149312+00	logged_persistently	s3://drop/orders/b.csv	3	\N	invalid input syntax for type integer: "5\n", column id	"5\n",2025-03-02,2	\N
2026-12-31 07:18:05.149312+00	logged_persistently	s3://drop/orders/b.csv	5	\N	invalid byte sequence for encoding "UTF8": 0xff	6,\\xff,3	\\x362cff2c33
\.
COPY public.rebuilt (id) FROM stdin;
2
\.
COPY public.rebuilt_loads (url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target, bucket, key, version, size, last_modified) FROM stdin;
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.114954+00	public.feed	4000000000	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
\.
COPY public.reloaded (id) FROM stdin;
1
2
\.
COPY public.reloaded_loads (url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target, bucket, key, version, size, last_modified) FROM stdin;
s3://out/feed/a.csv	b026324c6904b2a9cb4b88d6d61c81d1	1	0	postgres	2026-12-31 07:18:05.015514+00	public.feed	public.reloaded	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.031475+00	public.feed	public.reloaded	out	feed/a.csv	2	2	2026-12-31 07:18:05+00
\.
COPY public.sales (id) FROM stdin;
2
\.
COPY public.sales_2024 (id) FROM stdin;
2
\.
COPY public.sales_loads (url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target, bucket, key, version, size, last_modified) FROM stdin;
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.061957+00	public.feed	public.sales_2024	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.080778+00	public.feed	public.sales	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
\.
COPY public.staging_loads (url, etag, rows_loaded, rows_rejected, loaded_by, loaded_at, source, target, bucket, key, version, size, last_modified) FROM stdin;
s3://out/feed/a.csv	26ab0db90d72e28ad0ba1e22ee510510	1	0	postgres	2026-12-31 07:18:05.04271+00	public.feed	archive.moved	out	feed/a.csv	1	2	2026-12-31 07:18:05+00
\.
ALTER TABLE ONLY public.again_loads
    ADD CONSTRAINT again_loads_pkey PRIMARY KEY (target, key, bucket, version);
ALTER TABLE ONLY public.orders_loads
    ADD CONSTRAINT orders_loads_pkey PRIMARY KEY (target, key, bucket, version);
ALTER TABLE ONLY public.rebuilt_loads
    ADD CONSTRAINT rebuilt_loads_pkey PRIMARY KEY (target, key, bucket, version);
ALTER TABLE ONLY public.reloaded_loads
    ADD CONSTRAINT reloaded_loads_pkey PRIMARY KEY (target, key, bucket, version);
ALTER TABLE ONLY public.sales_loads
    ADD CONSTRAINT sales_loads_pkey PRIMARY KEY (target, key, bucket, version);
ALTER TABLE ONLY public.staging_loads
    ADD CONSTRAINT staging_loads_pkey PRIMARY KEY (target, key, bucket, version);
GRANT SELECT ON TABLE public.orders_loads TO pg_monitor;
GRANT SELECT ON TABLE public.orders_err TO pg_monitor;
