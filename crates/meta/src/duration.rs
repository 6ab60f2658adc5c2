//! Ages as `kubectl get` prints them.

use jiff::SignedDuration;

const SECOND: Unit = (1, 's');
const MINUTE: Unit = (60, 'm');
const HOUR: Unit = (3600, 'h');
const DAY: Unit = (24 * HOUR.0, 'd');
const YEAR: Unit = (365 * DAY.0, 'y');

/// A length in seconds and its letter.
type Unit = (i64, char);

/// Below each bound: the unit to print, and a finer one for what is left over.
const STYLES: [(i64, Unit, Option<Unit>); 8] = [
    (2 * MINUTE.0, SECOND, None),
    (10 * MINUTE.0, MINUTE, Some(SECOND)),
    (3 * HOUR.0, MINUTE, None),
    (8 * HOUR.0, HOUR, Some(MINUTE)),
    (2 * DAY.0, HOUR, None),
    (8 * DAY.0, DAY, Some(HOUR)),
    (2 * YEAR.0, DAY, None),
    (8 * YEAR.0, YEAR, Some(DAY)),
];

/// Two or three significant digits, such as `95s`, `4m10s` or `3d2h`. A second of clock skew counts as no time.
pub fn human_duration(duration: SignedDuration) -> String {
    if duration.as_secs() < -1 {
        return "<invalid>".to_owned();
    }
    let seconds = duration.as_secs().max(0);
    let style = STYLES.into_iter().find(|(bound, ..)| seconds < *bound);
    let (_, (length, letter), finer) = style.unwrap_or((i64::MAX, YEAR, None));
    match finer.map(|(finer_length, finer_letter)| (seconds % length / finer_length, finer_letter)) {
        Some((rest, finer_letter)) if rest > 0 => format!("{}{letter}{rest}{finer_letter}", seconds / length),
        _ => format!("{}{letter}", seconds / length),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_grow_coarser() {
        let cases = [
            (-2, "<invalid>"),
            (-1, "0s"),
            (119, "119s"),
            (120, "2m"),
            (250, "4m10s"),
            (179 * 60, "179m"),
            (3 * 3600 + 60, "3h1m"),
            (47 * 3600, "47h"),
            (74 * 3600, "3d2h"),
            (729 * DAY.0, "729d"),
            (731 * DAY.0, "2y1d"),
            (9 * YEAR.0 + DAY.0, "9y"),
        ];
        for (seconds, expected) in cases {
            assert_eq!(human_duration(SignedDuration::from_secs(seconds)), expected);
        }
    }
}
