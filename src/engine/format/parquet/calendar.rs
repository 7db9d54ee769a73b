//! Tells a writer's calendar and zone by its footer.

use super::creator::{Creator, lookup};
use super::thrift::Structs;
use crate::Result;
use crate::format::columnar::calendar::Zone;
use crate::format::columnar::legacy::Calendar;

/// The zone in which the writer shows its INT96 timestamps, which Hive stores in UTC.
pub fn int96_zone(keys: Structs) -> Result<Zone> {
    lookup(keys, "writer.time.zone").map_or(Ok(Zone::UTC), Zone::named)
}

pub fn calendar(keys: Structs, creator: &Creator) -> Calendar {
    match lookup(keys, "writer.time.zone") {
        // Trino names its zone as Hive does, but is Gregorian throughout.
        Some(_) if creator.is("parquet-mr-trino") => Calendar::default(),
        Some(_) => of_hive(keys),
        None => {
            // Spark has given its version only since a late release of 2.4.
            let is_unversioned = creator.is_before("parquet-mr", (1, 11))
                && lookup(keys, "org.apache.spark.sql.parquet.row.metadata").is_some();
            Calendar::of_spark(|key| lookup(keys, key), is_unversioned.then_some((2, 4)))
        }
    }
}

/// Hive 3.1 has neither of these keys. Its dates are Gregorian, but the day of an INT96 never is.
fn of_hive(keys: Structs) -> Calendar {
    let is_legacy = lookup(keys, "writer.zone.conversion.legacy") == Some("true");
    Calendar {
        dates: lookup(keys, "writer.date.proleptic") == Some("false"),
        instants: None,
        int96: int96_zone(keys)
            .ok()
            .filter(|_| is_legacy)
            .or(Some(Zone::UTC)),
    }
}
