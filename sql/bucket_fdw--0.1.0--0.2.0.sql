\echo Use "ALTER EXTENSION bucket_fdw UPDATE" to load this file. \quit
