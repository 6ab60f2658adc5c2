//! Tokens that another service vouches for, in answer to a TokenReview.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kelson_config::kubeconfig::Endpoint;
use kelson_object::User;
use kelson_outbound::{Answer, AnswerCache, Raw, Remote, Retries};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{INVALID, Proof, Refusal, among};
use crate::users::authenticated;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Strangers cause these calls, and each takes a connection.
const MAX_CALLS: usize = 256;

pub struct TokenWebhook {
    remote: Remote,
    api_version: String,
    cache_ttl: Duration,
    answers: AnswerCache<Option<Proof>>,
    calls: Semaphore,
}

#[derive(Default)]
struct Status {
    is_authenticated: bool,
    user: User,
    audiences: Vec<String>,
    error: String,
}

impl TokenWebhook {
    /// `version` is that of the TokenReview.
    pub fn new(endpoint: Endpoint, version: &str, cache_ttl: Duration) -> Arc<Self> {
        Arc::new(Self {
            remote: Remote::new(endpoint),
            api_version: format!("authentication.k8s.io/{version}"),
            cache_ttl,
            answers: AnswerCache::default(),
            calls: Semaphore::new(MAX_CALLS),
        })
    }

    /// An answer that names no audiences is for this API's `own`.
    pub(super) async fn verify(&self, token: &str, wanted: &[String], own: &[String]) -> Result<Proof, Refusal> {
        let spec =
            if wanted.is_empty() { json!({"token": token}) } else { json!({"token": token, "audiences": wanted}) };
        let review = json!({"kind": "TokenReview", "apiVersion": self.api_version, "metadata": {}, "spec": spec, "status": {"user": {}}});
        let review = review.to_string();
        let ask = async {
            let status = self.ask(review.clone()).await;
            let Status { is_authenticated, user, audiences, error } =
                status.inspect_err(|why| tracing::warn!("cannot ask the token webhook: {why}"))?;
            if !is_authenticated && !error.is_empty() {
                return Err(error.replace(token, "[the token]"));
            }
            let audiences = among(wanted, if audiences.is_empty() { own } else { &audiences }).ok();
            let proof =
                audiences.filter(|_| is_authenticated && !user.name.is_empty()).map(|it| (authenticated(user), it));
            Ok((proof, self.cache_ttl))
        };
        let answer = self.answers.get(review.as_bytes(), ask).await;
        answer.map_err(|why| format!("the token webhook failed: {why}"))?.ok_or(INVALID.into())
    }

    async fn ask(&self, review: String) -> Result<Status, String> {
        let turn = kelson_clock::real::timeout(TIMEOUT, self.calls.acquire()).await;
        let _turn = turn.map_err(|_| "too many calls to it are under way")?;
        let body = self.remote.ask(review.into(), Retries::QUICK, TIMEOUT).await?;
        // The path of a field at fault may hold what the webhook chose to repeat.
        read_status(body.into()).map_err(|_| "its answer is not a TokenReview".into())
    }
}

fn read_status(body: Vec<u8>) -> Result<Status, String> {
    let mut status = Status::default();
    Answer::new(body)?.status_of("TokenReview", |name, value| match name {
        "authenticated" => value.read_bool(&mut status.is_authenticated),
        "audiences" => texts(value).map(|list| status.audiences = list),
        "error" => value.read_text(&mut status.error),
        "user" => value.members(|name, value| match name {
            "username" => value.read_text(&mut status.user.name),
            "uid" => value.read_text(&mut status.user.uid),
            "groups" => texts(value).map(|list| status.user.groups = list),
            "extra" => {
                value.members(|key, values| texts(values).map(|list| drop(status.user.extra.insert(key.into(), list))))
            }
            _ => Ok(()),
        }),
        _ => Ok(()),
    })?;
    Ok(status)
}

fn texts(list: Raw) -> Result<Vec<String>, String> {
    let mut texts = Vec::new();
    list.items(|item| item.text().map(|text| texts.push(text.into_owned())))?;
    Ok(texts)
}

impl fmt::Debug for TokenWebhook {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("TokenWebhook").finish_non_exhaustive()
    }
}
