//! Arithmetic on timestamps and durations, and their parts.

use jiff::{SignedDuration, civil::DateTime};

use super::{Call, Function, function};
use crate::{
    EvalError,
    error::Result,
    value::{
        Value,
        time::{Duration, HOUR, MINUTE, SECOND, Timestamp},
    },
};

/// A method that reads one part of a timestamp, in UTC or in a given zone.
macro_rules! part {
    ($name:literal, $read:expr) => {
        function(concat!("Timestamp.", $name, "() -> int; Timestamp.", $name, "(string) -> int"), |call| {
            let read: fn(DateTime) -> i16 = $read;
            Ok(Value::Int(read(local_time(call)?).into()))
        })
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("_+_(Duration, Duration) -> Duration", |call| duration(nanos(call, 0)?.checked_add(nanos(call, 1)?))),
    function("_-_(Duration, Duration) -> Duration", |call| duration(nanos(call, 0)?.checked_sub(nanos(call, 1)?))),
    function("_+_(Timestamp, Duration) -> Timestamp", |call| shift(time(call, 0)?, nanos(call, 1)?, 1)),
    function("_+_(Duration, Timestamp) -> Timestamp", |call| shift(time(call, 1)?, nanos(call, 0)?, 1)),
    function("_-_(Timestamp, Duration) -> Timestamp", |call| shift(time(call, 0)?, nanos(call, 1)?, -1)),
    function("_-_(Timestamp, Timestamp) -> Duration", |call| time(call, 0)?.since(time(call, 1)?).map(Value::Duration)),
    function("Duration.getHours() -> int", |call| Ok((nanos(call, 0)? / HOUR).into())),
    function("Duration.getMinutes() -> int", |call| Ok((nanos(call, 0)? / MINUTE).into())),
    function("Duration.getSeconds() -> int", |call| Ok((nanos(call, 0)? / SECOND).into())),
    function("Duration.getMilliseconds() -> int", |call| Ok((nanos(call, 0)? / (SECOND / 1000)).into())),
    part!("getFullYear", DateTime::year),
    part!("getMonth", |time| i16::from(time.month()) - 1),
    part!("getDayOfYear", |time| time.day_of_year() - 1),
    part!("getDayOfMonth", |time| i16::from(time.day()) - 1),
    part!("getDate", |time| time.day().into()),
    part!("getDayOfWeek", |time| time.weekday().to_sunday_zero_offset().into()),
    part!("getHours", |time| time.hour().into()),
    part!("getMinutes", |time| time.minute().into()),
    part!("getSeconds", |time| time.second().into()),
    part!("getMilliseconds", DateTime::millisecond),
];

fn nanos(call: &Call, position: usize) -> Result<i64> {
    call.pick(position, |value| if let Value::Duration(duration) = value { Some(duration.0) } else { None })
}

fn time(call: &Call, position: usize) -> Result<Timestamp> {
    call.pick(position, |value| if let Value::Timestamp(time) = value { Some(*time) } else { None })
}

fn local_time(call: &Call) -> Result<DateTime> {
    let time = time(call, 0)?;
    call.text(1).map_or(Ok(time.utc()), |zone| time.in_zone(zone))
}

fn duration<'a>(nanos: Option<i64>) -> Result<Value<'a>> {
    nanos.map(Duration).map(Value::Duration).ok_or_else(EvalError::overflow)
}

fn shift<'a>(time: Timestamp, nanos: i64, sign: i32) -> Result<Value<'a>> {
    time.shifted(SignedDuration::from_nanos(nanos).saturating_mul(sign)).map(Value::Timestamp)
}
