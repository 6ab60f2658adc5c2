//! CronJob schedules. The cron crates speak other dialects: they take `L`, `#` or a Sunday of 7, and lack `@every`.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// No schedule that ever fires waits longer than from one leap day to the next.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(9 * 366 * 24);
const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// Five cron fields, a name such as `@daily`, or `@every` with a duration. `TZ=ZONE` or `CRON_TZ=ZONE` may come first.
#[derive(Clone, Debug)]
pub struct Schedule {
    rhythm: Rhythm,
    zone: Option<TimeZone>,
}

#[derive(Clone, Debug)]
enum Rhythm {
    Every(SignedDuration),
    Calendar(Calendar),
}

#[derive(Clone, Debug)]
struct Calendar {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Clone, Copy, Debug, Default)]
struct Field {
    values: u64,
    is_wildcard: bool,
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (zone, text) = match text.strip_prefix("TZ=").or_else(|| text.strip_prefix("CRON_TZ=")) {
            Some(rest) => {
                let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
                (
                    Some(crate::time_zone::named(name).ok_or_else(|| format!("{name:?} is not a known time zone"))?),
                    rest.trim(),
                )
            }
            None => (None, text),
        };
        let fields = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            other => other,
        };
        let rhythm = match fields.strip_prefix("@every ") {
            Some(period) => {
                let parsed = period.parse::<SignedDuration>().ok().filter(|_| !period.contains([' ', 'P', 'p', ':']));
                let period = parsed.ok_or_else(|| format!("{period:?} is not a duration such as 1h30m"))?;
                Rhythm::Every(SignedDuration::from_secs(period.as_secs().max(1)))
            }
            None => Rhythm::Calendar(Calendar::parse(fields)?),
        };
        Ok(Self { rhythm, zone })
    }

    /// The first time after `after`, if one ever comes. A local time that the clocks skip does not fire.
    pub fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match &self.rhythm {
            Rhythm::Every(period) => after.checked_add(*period).ok(),
            Rhythm::Calendar(calendar) => calendar.next(after, self.zone.as_ref().unwrap_or(zone)),
        }
    }

    /// The last time after `after` and up to `until`. Its cost does not grow with the number of times between them.
    pub fn latest(&self, after: Timestamp, until: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let first = self.next(after, zone).filter(|first| *first <= until)?;
        if let Rhythm::Every(period) = self.rhythm {
            let overshoot = until.duration_since(first).as_secs() % period.as_secs();
            return Timestamp::from_second(until.as_second() - overshoot).ok();
        }
        // Bisects for the last second from which the next time is still in range.
        let (mut latest, mut beyond) = (first, until.as_second());
        while latest.as_second() < beyond {
            let middle = latest.as_second().midpoint(beyond - 1);
            match self.next(Timestamp::from_second(middle).ok()?, zone).filter(|time| *time <= until) {
                Some(later) => latest = later,
                None => beyond = middle,
            }
        }
        Some(latest)
    }
}

impl Calendar {
    fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<&str> = text.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!(
                "expected exactly 5 fields, found {}; write minute, hour, day, month and weekday, or a name such as @daily",
                fields.len()
            ));
        };
        Ok(Self {
            minutes: Field::parse(minutes, "minute", 0, 59, &[])?,
            hours: Field::parse(hours, "hour", 0, 23, &[])?,
            days: Field::parse(days, "day", 1, 31, &[])?,
            months: Field::parse(months, "month", 1, 12, MONTHS)?,
            weekdays: Field::parse(weekdays, "weekday", 0, 6, WEEKDAYS)?,
        })
    }

    fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut time = Timestamp::from_second((after.as_second().div_euclid(60) + 1) * 60).ok()?;
        while time.duration_since(after) < LONGEST_WAIT {
            let local = zone.to_datetime(time);
            let (hour, minute) = (i64::from(local.hour()), i64::from(local.minute()));
            let minutes = if !self.has_date(local) {
                // Stops short of midnight, as the day may have only 23 hours.
                (23 - hour).max(1) * 60 - minute
            } else if !self.hours.has(local.hour()) {
                60 - minute
            } else if !self.minutes.has(local.minute()) {
                1
            } else {
                return Some(time);
            };
            time = time.checked_add(SignedDuration::from_mins(minutes)).ok()?;
        }
        None
    }

    fn has_date(&self, local: DateTime) -> bool {
        let (day, weekday) = (self.days.has(local.day()), self.weekdays.has(local.weekday().to_sunday_zero_offset()));
        // Cron's oddest rule: when both are restricted, either is enough.
        let either_will_do = !self.days.is_wildcard && !self.weekdays.is_wildcard;
        self.months.has(local.month()) && if either_will_do { day || weekday } else { day && weekday }
    }
}

impl Field {
    fn parse(text: &str, what: &str, min: usize, max: usize, names: &[&str]) -> Result<Self, String> {
        let number = |word: &str| {
            let named = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|index| index + min);
            let value = named.or_else(|| word.parse().ok()).filter(|value| (min..=max).contains(value));
            value.ok_or_else(|| format!("the {what} {word:?} is not from {min} to {max}"))
        };
        let mut field = Self::default();
        for term in text.split(',').filter(|term| !term.is_empty()) {
            let (range, step) = term.split_once('/').unwrap_or((term, "1"));
            let step = step.parse().ok().filter(|step| *step > 0);
            let step: usize = step.ok_or_else(|| format!("the step in {term:?} is not a positive number"))?;
            let is_wildcard = matches!(range, "*" | "?");
            let (first, last) = match range.split_once('-') {
                _ if is_wildcard => (min, max),
                Some((first, last)) => (number(first)?, number(last)?),
                None if term.contains('/') => (number(range)?, max),
                None => (number(range)?, number(range)?),
            };
            if first > last {
                return Err(format!("the {what} range {range:?} runs backwards"));
            }
            field.is_wildcard |= is_wildcard && step == 1;
            (first..=last).step_by(step).for_each(|value| field.values |= 1 << value);
        }
        Ok(field)
    }

    fn has(self, value: i8) -> bool {
        self.values >> value & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_and_the_latest_time_follow_the_calendar() {
        // A Friday, and the Tuesday after Berlin's clocks go forward.
        let [after, until]: [Timestamp; 2] =
            ["2025-03-28T10:07:30Z", "2025-04-01T10:07:31Z"].map(|t| t.parse().unwrap());
        let cases = [
            ("* * * * *", "03-28T10:08", "04-01T10:07"),
            ("5/20 9-17 ? * Mon-FRI", "03-28T10:25", "04-01T10:05"),
            ("0 0 31 * sat", "03-29T00:00", "03-31T00:00"),
            ("@weekly", "03-30T00:00", "03-30T00:00"),
            ("@every 36h", "03-29T22:07", "03-31T10:07"),
            ("0 0 29 2 *", "02-29T00:00", "never"),
            ("0 0 30 2 *", "never", "never"),
            ("TZ=Europe/Berlin 0 0 * * 1", "03-30T22:00", "03-30T22:00"),
            ("CRON_TZ=Europe/Berlin 30 2 * * 0", "04-06T00:30", "never"),
        ];
        let show =
            |time: Option<Timestamp>| time.map_or("never".to_owned(), |time| time.strftime("%m-%dT%R").to_string());
        for (text, next, latest) in cases {
            let schedule = Schedule::parse(text).unwrap();
            let found = [schedule.next(after, &TimeZone::UTC), schedule.latest(after, until, &TimeZone::UTC)];
            assert_eq!(found.map(show), [next, latest], "{text}");
        }
    }

    #[test]
    fn other_dialects_are_refused() {
        for text in [
            "",
            "* * * * * *",
            "60 * * * *",
            "* * * * 7",
            "* * L * *",
            "5-1 * * * *",
            "*/0 * * * *",
            "@reboot",
            "@every 1d",
        ] {
            assert!(Schedule::parse(text).is_err(), "{text}");
        }
    }
}
