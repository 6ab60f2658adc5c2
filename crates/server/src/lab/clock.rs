//! `/kelson/clock`: the cluster's time, and moving it forward.

use std::time::Duration;

use http::StatusCode;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};
use kelson_clock::{Clock, real};
use kelson_meta::ApiError;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Lab, answer};
use crate::Response;

const MAX_AHEAD: Duration = Duration::from_hours(100 * 366 * 24);
/// How long the controllers may take, in real time, over what one timer sets off.
const STEP_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    duration: String,
}

pub(super) async fn respond(mut call: Call<'_>) -> Result<Response, ApiError> {
    let clock = call.server.registry().clock();
    match call.action() {
        ("GET", "") => {}
        ("POST", "advance") => {
            let Asked { duration } = call.body().await?;
            let _turn = call.lab.advancing.lock().await;
            let duration = length_of(&duration, clock.now(), clock.ahead()).map_err(ApiError::bad_request)?;
            call.until_stopped(advance(call.lab, clock, duration)).await??;
        }
        _ => return Err(call.unsupported()),
    }
    answer(StatusCode::OK, &json!({"now": clock.now(), "aheadSeconds": clock.ahead().as_secs_f64()}))
}

/// Each timer fires at its own time, and only once all that the one before it set off has been done.
async fn advance(lab: &Lab, clock: &Clock, duration: Duration) -> Result<(), ApiError> {
    let mut advance = clock.begin_advance(duration);
    loop {
        if real::timeout(STEP_PATIENCE, clock.idle()).await.is_err() {
            let names: Vec<_> = lab.controls()?.outstanding().into_iter().map(|(name, _)| name).collect();
            let left = SignedDuration::try_from(advance.left()).unwrap_or_default();
            return Err(ApiError::timeout(format!(
                "the clock stopped at {:.0} with {left:#} to go, as the cluster was still busy after \
                 {STEP_PATIENCE:?} (controllers at work: [{}])",
                clock.now(),
                names.join(", ")
            )));
        }
        if advance.left().is_zero() {
            return Ok(());
        }
        advance.step();
        tokio::task::consume_budget().await;
    }
}

/// Months and years are those of the calendar that follow `now`.
fn length_of(text: &str, now: Timestamp, ahead: Duration) -> Result<Duration, String> {
    let span: Span = text.parse().map_err(|_| format!("{text:?} is not a duration such as 90s, 24h, 7d or 1y"))?;
    if span.is_negative() {
        return Err("the clock only moves forward; to go back, fork the cluster before you advance it".into());
    }
    let length = span.to_duration(&now.to_zoned(TimeZone::UTC)).map(SignedDuration::unsigned_abs);
    let allowed = length.ok().filter(|length| ahead + *length <= MAX_AHEAD);
    allowed.ok_or_else(|| format!("{text} is too far: the clock can be at most 100 years ahead"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_read_as_people_write_it() {
        let now = "2032-02-01T00:00:00Z".parse().unwrap();
        let cases = [
            ("24h", Ok(86_400)),
            ("1h30m", Ok(5_400)),
            ("1.5h", Ok(5_400)),
            ("7d", Ok(7 * 86_400)),
            ("1mo", Ok(29 * 86_400)),
            ("1y", Ok(366 * 86_400)),
            ("87600h", Ok(3650 * 86_400)),
            ("0s", Ok(0)),
            ("24", Err("is not a duration")),
            ("", Err("is not a duration")),
            ("-1h", Err("only moves forward")),
            ("100y", Err("at most 100 years")),
            ("19000y", Err("at most 100 years")),
        ];
        for (text, expected) in cases {
            match (length_of(text, now, Duration::from_hours(24 * 365)), expected) {
                (Ok(length), Ok(seconds)) => assert_eq!(length.as_secs(), seconds, "{text}"),
                (Err(why), Err(phrase)) => assert!(why.contains(phrase), "{text}: {why}"),
                (outcome, _) => panic!("{text}: {outcome:?}"),
            }
        }
    }
}
