//! Operators that note in an object when they will try again, as kopf does.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex_automata::meta::Regex;

/// A longer wait would not fit into a budget.
const LONGEST: Duration = Duration::from_secs(150);

/// A field with such a word in its name, and a time as its value. It may be in JSON that is itself in a string.
static RETRY_TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:[Dd]elayed|[Rr]etry|[Rr]equeue|[Bb]ackoff)[-_A-Za-z]*\\?": ?\\?"[0-9]{4}-[-0-9T:.+Z]+"#)
        .expect("the pattern is a constant")
});

/// How long it is until the last retry that an object's JSON announces.
pub fn promised_retry(json: &[u8], now: Timestamp) -> Option<Duration> {
    let wait = |field: &[u8]| {
        let text = str::from_utf8(field).ok()?.rsplit('"').next()?;
        let time: Timestamp = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
        Duration::try_from(time.duration_since(now)).ok().filter(|wait| *wait <= LONGEST)
    };
    RETRY_TIME.find_iter(json).filter_map(|found| wait(&json[found.range()])).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_retry_is_a_promise() {
        let cases = [
            (r#"{"a":"{\"delayed\":\"2026-01-01T00:01:00.000000+00:00\"}"}"#, Some(60)),
            (r#"{"delayed":"2026-01-01T00:00:30"}"#, Some(30)),
            (r#"{"nextRetryTime":"2026-01-01T00:00:05Z","retryAt":"2026-01-01T00:00:09Z"}"#, Some(9)),
            (r#"{"lastRetryTime":"2025-12-31T23:59:00Z"}"#, None),
            (r#"{"retryAt":"2026-01-01T01:00:00Z"}"#, None),
            (r#"{"expires":"2026-01-01T00:00:30Z"}"#, None),
        ];
        for (json, seconds) in cases {
            let now = "2026-01-01T00:00:00Z".parse().unwrap();
            assert_eq!(promised_retry(json.as_bytes(), now), seconds.map(Duration::from_secs), "{json}");
        }
    }
}
