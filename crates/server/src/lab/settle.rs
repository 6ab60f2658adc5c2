//! `/kelson/settle`: waiting until the controllers have nothing to do, and no client writes.

use std::time::Duration;

use http::StatusCode;
use jiff::SignedDuration;
use kelson_clock::real;
use kelson_meta::ApiError;
use serde::Deserialize;
use serde_json::json;

use super::{Call, answer};
use crate::Response;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT: Duration = Duration::from_hours(24);
const DEFAULT_QUIET: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);
const NAMED_KEYS: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Asked {
    timeout: Option<String>,
    quiet: Option<String>,
}

pub(super) async fn respond(mut call: Call<'_>) -> Result<Response, ApiError> {
    if call.action() != ("POST", "") {
        return Err(call.unsupported());
    }
    let (timeout, quiet) = call.body::<Asked>().await?.durations().map_err(ApiError::bad_request)?;
    let (controls, clock, writers) = (call.lab.controls()?, call.server.registry().clock(), &call.lab.writers);
    let (tally, began) = (writers.tally(), real::now());
    let is_at_rest = || clock.is_idle() && controls.outstanding().is_empty() && writers.under_way() == 0;
    // The quiet counts from this call at the earliest, so that a client has time to react to what came just before.
    let quiet_until = || tally.last_write().unwrap_or(began) + quiet;
    let settled = async {
        while !(is_at_rest() && quiet_until() <= real::now()) {
            real::sleep_until(quiet_until().max(real::now() + POLL)).await;
        }
    };
    let is_settled = call.until_stopped(real::timeout(timeout, settled)).await?.is_ok();

    let (mut writing, mut working, mut under_way) = Default::default();
    if !is_settled {
        let describe = |(name, mut keys): (_, Vec<String>)| {
            let count = keys.len();
            keys.sort();
            keys.truncate(NAMED_KEYS);
            json!({"name": name, "count": count, "keys": keys})
        };
        working = Vec::from_iter(controls.outstanding().into_iter().map(describe));
        (writing, under_way) = (tally.recent(2 * quiet.max(DEFAULT_QUIET)), writers.under_way());
    }
    let report = json!({
        "settled": is_settled,
        "waitedSeconds": began.elapsed().as_secs_f64(),
        "writers": writing,
        "controllers": working,
        "writesUnderWay": under_way,
    });
    answer(StatusCode::OK, &report)
}

impl Asked {
    fn durations(&self) -> Result<(Duration, Duration), String> {
        let read = |what: &str, text: &Option<String>| {
            let Some(text) = text else { return Ok(None) };
            let duration = text.parse::<SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
            let allowed = duration.filter(|duration| *duration <= MAX_TIMEOUT).map(Some);
            allowed.ok_or_else(|| format!("the {what} {text:?} is not a duration of up to 24h, such as 30s or 500ms"))
        };
        let timeout = read("timeout", &self.timeout)?.unwrap_or(DEFAULT_TIMEOUT);
        let quiet = read("quiet time", &self.quiet)?.unwrap_or(DEFAULT_QUIET.min(timeout / 2));
        match quiet < timeout {
            true => Ok((timeout, quiet)),
            false => Err(format!("the timeout of {timeout:?} must be longer than the quiet time of {quiet:?}")),
        }
    }
}
