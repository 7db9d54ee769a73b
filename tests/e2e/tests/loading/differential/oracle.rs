//! `run()`, which gives each row of `feed` a plain statement, and notes what fails.

use super::night::{Call, Mode};

pub fn sql(call: &Call) -> String {
    let insert = "INSERT INTO target (id, p, n, name, at, key) VALUES (r.id, r.p, given_n, r.name, r.at, r.key);";
    let (own, given) = match call.updates_all {
        true => ("p, n, name, at, key", "r.p, given_n, r.name, r.at, r.key"),
        false => ("n, at", "given_n, r.at"),
    };
    let is_latest = if call.by_latest {
        "AND (at IS NULL OR r.at >= at)"
    } else {
        ""
    };
    let update = format!(
        "UPDATE target SET ({own}) = ({given}) WHERE id = r.id AND ({own}) IS DISTINCT FROM ({given}) {is_latest};"
    );
    let has_match = "EXISTS (SELECT FROM target WHERE id = r.id)";
    let statement = match call.mode {
        Mode::Insert | Mode::Replace => insert.to_owned(),
        Mode::Merge => format!("IF {has_match} THEN {update} ELSE {insert} END IF;"),
        Mode::Update => update,
        Mode::Ignore => format!("IF NOT {has_match} THEN {insert} END IF;"),
    };
    let delete = if call.mode == Mode::Replace {
        "DELETE FROM target WHERE key IN (SELECT key FROM feed);"
    } else {
        ""
    };
    let allowance = call.allowance.unwrap_or(u32::MAX);
    // A value that its column cannot hold is refused whether or not the row would be written.
    format!(
        "CREATE TABLE feed (key text, line int, id int, p int, n text, name text, at int);
         CREATE TABLE rejected (key text, line int, sqlstate text);
         CREATE TABLE failed (key text);
         CREATE TABLE cast_to AS SELECT n, name FROM target LIMIT 0;
         CREATE FUNCTION run() RETURNS void LANGUAGE plpgsql AS $$
         DECLARE object text; r feed; given_n int;
         BEGIN
           {delete}
           FOR object IN SELECT DISTINCT key FROM feed ORDER BY 1 LOOP
             BEGIN
               FOR r IN SELECT * FROM feed WHERE key = object ORDER BY line LOOP
                 BEGIN
                   given_n := r.n;
                   INSERT INTO cast_to VALUES (given_n, r.name);
                   {statement}
                 EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
                   INSERT INTO rejected VALUES (r.key, r.line, SQLSTATE);
                 END;
               END LOOP;
               IF (SELECT count(*) FROM rejected WHERE key = object) > {allowance} THEN RAISE 'too many'; END IF;
             EXCEPTION WHEN raise_exception THEN
               INSERT INTO failed VALUES (object);
             END;
           END LOOP;
         END $$"
    )
}
