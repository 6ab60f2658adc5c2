//! Checks on the aggregated APIs, and their Available condition.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;
use kelson_catalog::Change;
use kelson_meta::ApiError;
use kelson_object::User;
use kelson_outbound::{Answer, Client, Fault};
use kelson_types::meta::v1::APIResource;
use kelson_types::{Json, Time};
use serde_json::{Value, json};

use super::forward::{hashed_url, identity_headers};
use super::{Aggregator, Remote, State, resources, simulated};

const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
/// After a failure the wait starts short and doubles, up to the usual one.
const FIRST_RETRY: Duration = Duration::from_millis(250);
const USUAL_WAIT: Duration = Duration::from_secs(30);
const SIMULATED: &str = "Simulated";

/// The status, reason and message of Available.
type Condition = (&'static str, &'static str, String);

pub(super) async fn run(aggregator: &Aggregator) {
    let (clock, mut retry) = (aggregator.registry.clock(), FIRST_RETRY);
    loop {
        let mut remotes = aggregator.remotes();
        remotes.retain(|remote| remote.is_registered());
        let all_well =
            join_all(remotes.iter().map(|remote| check(aggregator, remote))).await.into_iter().all(|well| well);
        let wait = if all_well { USUAL_WAIT } else { retry };
        tokio::select! {
            () = aggregator.check_remotes.notified() => retry = FIRST_RETRY,
            () = clock.sleep(clock.pace(wait)), if !remotes.is_empty() => {
                retry = if all_well { FIRST_RETRY } else { (retry * 2).min(USUAL_WAIT) };
            }
        }
    }
}

/// Whether it is available, and its condition says so.
async fn check(aggregator: &Aggregator, remote: &Remote) -> bool {
    let before = remote.state();
    let (state, condition) = examine(aggregator, remote, &before).await;
    let (is_well, is_news) = (state.problem.is_none(), state.problem != before.problem);
    let changes_discovery = is_well != before.problem.is_none() || state.resources != before.resources;
    if !is_well && before.problem.is_none() {
        *remote.outages.lock().entry(condition.1).or_default() += 1;
    }
    *remote.state.lock() = state;
    aggregator.generation.fetch_add(changes_discovery.into(), Ordering::Release);
    let reported = report(aggregator, remote, condition, is_news).await;
    reported.inspect_err(|error| tracing::debug!(name = remote.name, %error, "a condition was not written")).is_ok()
        && is_well
}

async fn examine(aggregator: &Aggregator, remote: &Remote, before: &State) -> (State, Condition) {
    if remote.is_simulated(aggregator) {
        return (
            simulated::state(remote),
            ("True", SIMULATED, "its pods are simulated, so kelson answers for it".into()),
        );
    }
    match discover(aggregator, remote).await {
        Ok(resources) => {
            let (resources, openapi_url) = (Some(resources.into()), openapi_url(aggregator, remote).await);
            (State { resources, openapi_url, ..State::default() }, ("True", "Passed", "all checks passed".into()))
        }
        Err(Fault { reason, message }) => (
            State { problem: Some(message.clone()), resources: before.resources.clone(), ..State::default() },
            ("False", reason, message),
        ),
    }
}

async fn discover(aggregator: &Aggregator, remote: &Remote) -> Result<Vec<APIResource>, Fault> {
    let failed = |message: String| Fault { reason: "FailedDiscoveryCheck", message };
    let client = remote.client(aggregator).map_err(failed)?;
    client.check_backends()?;
    let answer = get(&client, &format!("/apis/{}", remote.api_version)).await.map_err(failed)?;
    resources::read(&answer).map_err(|why| failed(format!("its list of resources is unusable: {why}")))
}

/// Where it serves its group version's OpenAPI v3 document, if it does.
async fn openapi_url(aggregator: &Aggregator, remote: &Remote) -> Option<String> {
    let index = get(&*remote.client(aggregator).ok()?, "/openapi/v3").await.ok()?;
    let path = format!("apis/{}", remote.api_version);
    let own_url = index.root().member("paths")?.member(&path)?.member("serverRelativeURL")?;
    hashed_url(&format!("/openapi/v3/{path}"), &own_url.text().ok()?)
}

async fn get(client: &Client, path: &str) -> Result<Answer, String> {
    let checker =
        User { name: "system:kube-aggregator".into(), groups: vec!["system:masters".into()], ..User::default() };
    client.get_json(path, identity_headers(&checker).map_err(|error| error.to_string())?, CHECK_TIMEOUT).await
}

async fn report(
    aggregator: &Aggregator,
    remote: &Remote,
    (status, reason, message): Condition,
    is_news: bool,
) -> Result<(), ApiError> {
    let now = aggregator.registry.clock().now();
    let set_condition = move |mut tree: Value| {
        let mut conditions = tree["status"]["conditions"].as_array().cloned().unwrap_or_default();
        let same = conditions.iter().find(|old| old["type"] == "Available" && old["status"] == status);
        // Another server may have said the same in other words, and the two must not keep correcting each other.
        if same.is_some_and(|old| !is_news && (old["reason"] == SIMULATED) == (reason == SIMULATED)) {
            return Ok(tree);
        }
        let since = same.map_or_else(|| Time::from(now).to_value(), |old| old["lastTransitionTime"].clone());
        conditions.retain(|old| old["type"] != "Available");
        conditions.insert(0, json!({"type": "Available", "status": status, "reason": reason, "message": message, "lastTransitionTime": since}));
        tree["status"] = json!({"conditions": conditions});
        Ok(tree)
    };
    let call = aggregator.api_service(&remote.name)?.on_subresource("status");
    aggregator.registry.verbs().update(&call, Change::Computed(Arc::new(set_condition))).await.map(drop)
}
