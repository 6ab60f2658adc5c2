//! Timestamps and cron schedules.

#![no_main]

use jiff::Timestamp;
use jiff::tz::TimeZone;
use kelson_meta::Schedule;
use kelson_meta::rfc3339::{self, Precision};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for precision in [Precision::Seconds, Precision::Micros] {
        let Some(time) = rfc3339::parse(text, precision) else { continue };
        if let Some(printed) = rfc3339::format(time, precision) {
            assert_eq!(rfc3339::parse(&printed, precision), Some(precision.truncate(time)));
        }
    }
    let Ok(schedule) = Schedule::parse(text) else { return };
    let (now, zone) = (Timestamp::constant(1_900_000_000, 0), TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap());
    if let Some(next) = schedule.next(now, &zone) {
        assert!(next > now);
        assert_eq!(schedule.latest(now, next, &zone), Some(next));
    }
});
