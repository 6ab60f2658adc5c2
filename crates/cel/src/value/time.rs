//! Durations and timestamps, with CEL's ranges and spellings.

use std::fmt;

use jiff::{
    SignedDuration,
    civil::{Date, DateTime},
    tz::Offset,
};

use crate::{EvalError, error::Result};

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;

const UNITS: [(&str, i64); 8] =
    [("ns", 1), ("us", 1000), ("µs", 1000), ("μs", 1000), ("ms", 1_000_000), ("s", SECOND), ("m", MINUTE), ("h", HOUR)];

/// The further units of a schema's `duration` format: abbreviations, and how the full word starts.
const LOOSE_UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1000),
    (&["ms"], "milli", 1_000_000),
    (&["s"], "sec", SECOND),
    (&["m"], "min", MINUTE),
    (&["h", "hr"], "hour", HOUR),
    (&["d"], "day", 24 * HOUR),
    (&["w", "wk"], "week", 7 * 24 * HOUR),
];

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Duration(pub i64);

impl Duration {
    /// Reads a duration such as `-1.5h30m`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(text, |word| UNITS.iter().find(|(unit, _)| *unit == word).map(|(_, nanos)| *nanos))
    }

    /// Also reads days, weeks and whole words, as in `2 weeks`.
    pub fn parse_loosely(text: &str) -> Result<Self> {
        Self::parse(text).or_else(|_| {
            Self::read(text, |word| {
                let word = word.trim().to_lowercase();
                let unit =
                    LOOSE_UNITS.iter().find(|(short, long, _)| short.contains(&&*word) || word.starts_with(long));
                unit.map(|(.., nanos)| *nanos)
            })
        })
    }

    fn read(text: &str, unit: fn(&str) -> Option<i64>) -> Result<Self> {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let magnitude = sum_of_terms(text.strip_prefix(['-', '+']).unwrap_or(text), unit);
        let nanos = magnitude.and_then(|magnitude| i64::try_from(sign * magnitude).ok());
        nanos.map(Self).ok_or_else(|| EvalError::not_a("a duration, such as 1h30m", text))
    }
}

fn sum_of_terms(mut rest: &str, unit: fn(&str) -> Option<i64>) -> Option<i128> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let digits = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<u64>().ok().map(i128::from) };
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (word, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let (fraction, nanos) = (&fraction[..fraction.len().min(18)], i128::from(unit(word)?));
        total = total
            .checked_add(digits(whole)? * nanos + digits(fraction)? * nanos / 10_i128.pow(fraction.len() as u32))?;
        if after.is_empty() {
            return Some(total);
        }
        rest = after;
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}s", SignedDuration::from_nanos(self.0).as_secs_f64())
    }
}

/// An instant from year 1 to year 9999. It is kept as a civil time, because `jiff::Timestamp` ends a day too soon
/// for `9999-12-31T23:59:59Z`, the usual way to write "never".
#[derive(Clone, Copy)]
pub(crate) struct Timestamp {
    utc: DateTime,
    /// The offset that it was written with, which only printing uses.
    offset: Offset,
}

impl Timestamp {
    /// Reads RFC 3339.
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let (local, offset) = match text.strip_suffix(['Z', 'z']) {
                Some(local) => (local, Offset::UTC),
                None => {
                    let (local, offset) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
                    (local, parse_offset(offset).filter(|_| offset.starts_with(['+', '-']))?)
                }
            };
            let (seconds, fraction) = local.split_once('.').unwrap_or((local, "0"));
            let is_number = !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
            if !is_number || !has_layout(seconds, "0000-00-00T00:00:00") {
                return None;
            }
            let local: DateTime = local[..local.len().min(seconds.len() + ".000000000".len())].parse().ok()?;
            Some(Self { utc: local.checked_sub(offset.duration_since(Offset::UTC)).ok()?, offset })
        };
        read().ok_or_else(|| EvalError::not_a("an RFC 3339 time, such as 2006-01-02T15:04:05Z", text))
    }

    pub fn parse_date(text: &str) -> Result<Self> {
        let date = text.parse::<Date>().ok().filter(|_| has_layout(text, "0000-00-00"));
        let date = date.ok_or_else(|| EvalError::not_a("a date, such as 2006-01-02", text))?;
        Ok(Self { utc: date.into(), offset: Offset::UTC })
    }

    pub fn from_unix(seconds: i64) -> Result<Self> {
        Self { utc: EPOCH, offset: Offset::UTC }.shifted(SignedDuration::from_secs(seconds))
    }

    pub fn unix(self) -> i64 {
        self.utc.duration_since(EPOCH).as_nanos().div_euclid(SECOND.into()) as i64
    }

    pub fn utc(self) -> DateTime {
        self.utc
    }

    pub fn shifted(self, by: SignedDuration) -> Result<Self> {
        let utc = self.utc.checked_add(by).ok().filter(|utc| utc.year() >= 1);
        Ok(Self { utc: utc.ok_or_else(|| EvalError::new("timestamp overflow"))?, ..self })
    }

    pub fn since(self, earlier: Self) -> Result<Duration> {
        i64::try_from(self.utc.duration_since(earlier.utc).as_nanos()).map(Duration).map_err(|_| EvalError::overflow())
    }

    /// The wall-clock time in a zone, given by its name or as an offset such as `-05:00`.
    pub fn in_zone(self, zone: &str) -> Result<DateTime> {
        let offset = parse_offset(zone).or_else(|| {
            let instant = Offset::UTC.to_timestamp(self.utc).unwrap_or(jiff::Timestamp::MAX);
            Some(if zone.is_empty() { Offset::UTC } else { kelson_meta::time_zone::named(zone)?.to_offset(instant) })
        });
        Ok(self.at(offset.ok_or_else(|| EvalError::not_a("a known time zone", zone))?))
    }

    fn at(self, offset: Offset) -> DateTime {
        self.utc.saturating_add(offset.duration_since(Offset::UTC))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (local, minutes) = (self.at(self.offset), self.offset.seconds() / 60);
        match minutes {
            0 => write!(f, "{local}Z"),
            _ => write!(
                f,
                "{local}{}{:02}:{:02}",
                if minutes < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            ),
        }
    }
}

fn parse_offset(text: &str) -> Option<Offset> {
    let (hours, minutes) = text.strip_prefix(['-', '+']).unwrap_or(text).split_once(':')?;
    let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()
}

/// Whether the text has digits where the layout has zeros, and the layout's other characters elsewhere.
fn has_layout(text: &str, layout: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| byte.eq_ignore_ascii_case(&wanted) || wanted == b'0' && byte.is_ascii_digit();
    text.len() == layout.len() && text.bytes().zip(layout.bytes()).all(fits)
}
