//! Times as the API writes them, to and from microseconds since 1970.
//!
//! They pass through civil time because `jiff::Timestamp` ends a day before the year 9999 does.

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

/// Go's zero time, the start of the year 1. JSON shows it as `null`.
pub const ZERO: i64 = -62_135_596_800 * MICROS_PER_SECOND;

pub const MICROS_PER_SECOND: i64 = 1_000_000;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Reads any fraction and drops it.
    Seconds,
    /// Reads and writes exactly six decimals.
    Micros,
}

impl Precision {
    pub fn truncate(self, unix_micros: i64) -> i64 {
        match self {
            Self::Seconds => unix_micros.saturating_sub(unix_micros.rem_euclid(MICROS_PER_SECOND)),
            Self::Micros => unix_micros,
        }
    }
}

/// `None` unless the text is RFC 3339 and lies, in UTC, in the years 0 to 9999.
pub fn parse(text: &str, precision: Precision) -> Option<i64> {
    let (civil, rest) = text.as_bytes().split_first_chunk::<19>()?;
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, b'T', h0, h1, b':', n0, n1, b':', s0, s1] = civil else {
        return None;
    };
    let (fraction, zone) = match rest {
        [b'.', rest @ ..] => rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit()).filter(|&at| at > 0)?),
        _ => (&[][..], rest),
    };
    let micros = match precision {
        Precision::Seconds => 0,
        Precision::Micros => number(fraction).filter(|_| fraction.len() == 6)?,
    };
    let offset_minutes = match *zone {
        [b'Z'] => 0,
        [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] => {
            let minutes = number(&[h0, h1]).filter(|&h| h <= 24)? * 60 + number(&[m0, m1]).filter(|&m| m <= 60)?;
            if sign == b'-' { -minutes } else { minutes }
        }
        _ => return None,
    };
    let pair = |tens, ones| number(&[tens, ones]).map(|value| value as i8);
    let year = number(&[y0, y1, y2, y3])? as i16;
    let local =
        DateTime::new(year, pair(m0, m1)?, pair(d0, d1)?, pair(h0, h1)?, pair(n0, n1)?, pair(s0, s1)?, 0).ok()?;
    let unix_micros = (local.duration_since(EPOCH).as_secs() - offset_minutes * 60) * MICROS_PER_SECOND + micros;
    (offset_minutes == 0 || utc(unix_micros).is_some()).then_some(unix_micros)
}

/// `None` outside the years 0 to 9999.
pub fn format(unix_micros: i64, precision: Precision) -> Option<String> {
    let time = utc(precision.truncate(unix_micros))?;
    let mut text = String::with_capacity(27);
    // Objects are full of times, and `format!` takes several times as long.
    let mut push = |before: Option<char>, number: i32, digits: u32| {
        let digit = |place| char::from(b'0' + (number / 10i32.pow(place) % 10) as u8);
        text.extend(before.into_iter().chain((0..digits).rev().map(digit)));
    };
    push(None, time.year().into(), 4);
    let fields = [time.month(), time.day(), time.hour(), time.minute(), time.second()];
    "--T::".chars().zip(fields).for_each(|(before, field)| push(Some(before), field.into(), 2));
    if precision == Precision::Micros {
        push(Some('.'), time.subsec_nanosecond() / 1000, 6);
    }
    text.push('Z');
    Some(text)
}

fn utc(unix_micros: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_micros(unix_micros)).ok().filter(|time| time.year() >= 0)
}

fn number(digits: &[u8]) -> Option<i64> {
    let append = |value: i64, digit: &u8| value.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
    digits.iter().try_fold(0, append)
}

#[cfg(test)]
mod tests {
    use super::Precision::{Micros, Seconds};
    use super::*;

    #[test]
    fn times_are_read_strictly_and_written_in_utc() {
        let cases = [
            ("2024-02-29T12:00:00Z", Seconds, Some("2024-02-29T12:00:00Z")),
            ("2024-01-01T00:30:00.9+01:00", Seconds, Some("2023-12-31T23:30:00Z")),
            ("1969-12-31T23:59:59.000001Z", Micros, Some("1969-12-31T23:59:59.000001Z")),
            ("9999-12-31T23:59:59Z", Seconds, Some("9999-12-31T23:59:59Z")),
            ("9999-12-31T23:59:59-01:00", Seconds, None),
            ("2024-01-01T00:00:00Z", Micros, None),
            ("2023-02-29T12:00:00Z", Seconds, None),
            ("2024-01-01 00:00:00Z", Seconds, None),
            ("2024-01-01T00:00:00", Seconds, None),
            ("2024-01-01T00:00:00.Z", Seconds, None),
        ];
        for (text, precision, expected) in cases {
            assert_eq!(parse(text, precision).and_then(|time| format(time, precision)).as_deref(), expected, "{text}");
        }
        assert_eq!(parse("0001-01-01T00:00:00Z", Seconds), Some(ZERO));
    }
}
