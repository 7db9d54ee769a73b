//! The statement's time, and the session's time zone and order of dates.

use std::ops::Range;

use bucket_engine::definition::{Clock, DateOrder};
use bucket_engine::value::input::Zone;
use pgrx::pg_sys;

use super::datum::Timestamp;
use super::transaction;

/// The statement's start, in the session's time zone.
pub struct StatementClock;

impl Clock for StatementClock {
    fn now(&self) -> i64 {
        transaction::statement_start().unix_micros()
    }

    fn utc_offset(&self, instant: i64) -> i32 {
        // SAFETY: a session always has a time zone, and the result is null or a filled record.
        let local =
            unsafe { pg_sys::pg_localtime(&raw const instant, pg_sys::session_timezone).as_ref() };
        local.map_or(0, |local| local.tm_gmtoff as i32)
    }
}

const DATE_ORDERS: [(DateOrder, u32); 3] = [
    (DateOrder::Mdy, pg_sys::DATEORDER_MDY),
    (DateOrder::Dmy, pg_sys::DATEORDER_DMY),
    (DateOrder::Ymd, pg_sys::DATEORDER_YMD),
];

/// What `DateStyle` says.
pub fn session_date_order() -> DateOrder {
    // SAFETY: only the backend's thread uses the variable.
    let current = unsafe { pg_sys::DateOrder } as u32;
    let found = DATE_ORDERS.iter().find(|(_, code)| *code == current);
    found.map_or(DateOrder::Mdy, |(order, _)| *order)
}

/// Runs `read` as if `DateStyle` had this order.
pub(in crate::pg) fn with_date_order<T>(order: Option<DateOrder>, read: impl FnOnce() -> T) -> T {
    struct Restore(i32);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: only the backend's thread uses the variable.
            unsafe { pg_sys::DateOrder = self.0 };
        }
    }
    let code = DATE_ORDERS.iter().find(|(own, _)| Some(*own) == order);
    // SAFETY: as above.
    let _restore = code
        .map(|(_, code)| Restore(unsafe { (&raw mut pg_sys::DateOrder).replace(*code as i32) }));
    read()
}

/// The offsets of the session's time zone: its only one, or those from 1900 to 2100.
pub fn session_zone() -> Zone {
    const UNIX_SECONDS: Range<i64> = -2_208_988_800..4_102_444_800;
    let instant = |seconds: i64| Timestamp::from_unix_micros(seconds * 1_000_000).0;
    // SAFETY: a session always has a time zone.
    let session = unsafe { pg_sys::session_timezone };
    let (mut offset, mut next_offset) = (0, 0);
    // SAFETY: the zone is valid, and so is the place for the result.
    if unsafe { pg_sys::pg_get_timezone_offset(session, &raw mut offset) } {
        return Zone::fixed(offset as i32);
    }
    let (mut zone, mut start) = (Zone::default(), UNIX_SECONDS.start);
    while start < UNIX_SECONDS.end {
        let (mut end, mut is_summer) = (UNIX_SECONDS.end, 0);
        // SAFETY: as above. With no later change it sets neither `end` nor `next_offset`.
        let found = unsafe {
            pg_sys::pg_next_dst_boundary(
                &raw const start,
                &raw mut offset,
                &raw mut is_summer,
                &raw mut end,
                &raw mut next_offset,
                &raw mut is_summer,
                session,
            )
        };
        if found < 0 || end <= start {
            break;
        }
        let period = instant(start)..instant(end.min(UNIX_SECONDS.end));
        zone.push(period, offset as i32, next_offset as i32);
        start = end;
    }
    zone
}
