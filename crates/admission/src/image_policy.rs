//! Asks a webhook whether a pod may use its images.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_config::file::{self, at, require};
use kelson_config::kubeconfig::Endpoint;
use kelson_kinds::Object;
use kelson_outbound::{Answer, AnswerCache, Remote, Retries};
use kelson_types::core::v1::Pod;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::plugin::{Plugin, Request, typed};

const AUDIT_PREFIX: &str = "imagepolicywebhook.image-policy.k8s.io/";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REASON_BYTES: usize = 2048;

/// Clones share the connections and the answers.
#[derive(Clone)]
pub(crate) struct ImagePolicy(Arc<Backend>);

struct Backend {
    remote: Remote,
    retries: Retries,
    allow_ttl: Duration,
    deny_ttl: Duration,
    allows_on_failure: bool,
    answers: AnswerCache<Arc<Status>>,
}

#[derive(Default)]
struct Status {
    is_allowed: bool,
    reason: String,
    audit_annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Configuration {
    kube_config_file: PathBuf,
    #[serde(rename = "allowTTL")]
    allow_ttl: i64,
    #[serde(rename = "denyTTL")]
    deny_ttl: i64,
    retry_backoff: i64,
    default_allow: bool,
}

impl ImagePolicy {
    pub fn read(mut tree: Value) -> Result<Self, String> {
        require(tree["imagePolicy"].is_object(), "imagePolicy", "is required")?;
        Self::new(tree["imagePolicy"].take()).map_err(file::within("imagePolicy"))
    }

    fn new(tree: Value) -> Result<Self, String> {
        let given: Configuration = file::decode(tree)?;
        let number = |field, value: i64, range: RangeInclusive<i64>, default| match value {
            -1 => Ok(0),
            0 => Ok(default),
            _ => require(range.contains(&value), field, format_args!("must be -1, or at most {}", range.end()))
                .map(|()| value.unsigned_abs()),
        };
        let first_wait = Duration::from_millis(number("retryBackoff", given.retry_backoff, 1..=300_000, 500)?);
        require(!given.kube_config_file.as_os_str().is_empty(), "kubeConfigFile", "is required")?;
        Ok(Self(Arc::new(Backend {
            allow_ttl: Duration::from_secs(number("allowTTL", given.allow_ttl, 1..=1800, 300)?),
            deny_ttl: Duration::from_secs(number("denyTTL", given.deny_ttl, 1..=1800, 30)?),
            remote: Remote::new(Endpoint::load(&given.kube_config_file).map_err(at("kubeConfigFile"))?),
            retries: Retries { first_wait, are_patient: false },
            allows_on_failure: given.default_allow,
            answers: AnswerCache::default(),
        })))
    }
}

impl Backend {
    async fn ask(&self, review: String) -> Result<(Arc<Status>, Duration), String> {
        let (body, mut status) = (self.remote.ask(review.into(), self.retries, TIMEOUT).await?, Status::default());
        Answer::new(body.into())?.status_of("ImageReview", |name, value| match name {
            "allowed" => value.read_bool(&mut status.is_allowed),
            "reason" => value.read_text(&mut status.reason),
            "auditAnnotations" => {
                value.members(|key, text| text.read_text(status.audit_annotations.entry(key.into()).or_default()))
            }
            _ => Ok(()),
        })?;
        status.reason = status.reason[..status.reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned();
        let lifetime = if status.is_allowed { self.allow_ttl } else { self.deny_ttl };
        Ok((Arc::new(status), lifetime))
    }
}

fn review_of(request: &Request, Pod { metadata, spec, .. }: &Pod) -> String {
    let images: Vec<_> = match request.call.subresource {
        None => spec.containers.iter().chain(&spec.init_containers).map(|it| json!({"image": it.image})).collect(),
        Some(_) => {
            spec.ephemeral_containers.iter().map(|it| json!({"image": it.ephemeral_container_common.image})).collect()
        }
    };
    let mut asked = json!({"containers": images, "namespace": request.call.namespace});
    for (key, value) in metadata.annotations.iter().filter(|(key, _)| key.contains(".image-policy.k8s.io/")) {
        asked["annotations"][key] = value.as_str().into();
    }
    json!({"kind": "ImageReview", "apiVersion": "imagepolicy.k8s.io/v1alpha1", "metadata": {}, "spec": asked, "status": {"allowed": false}})
        .to_string()
}

#[async_trait]
impl Plugin for ImagePolicy {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods") || request.is_for_part("", "pods", "ephemeralcontainers")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(pod) = typed::<Pod>(object) else { return Ok(()) };
        let (Self(backend), review) = (self, review_of(request, pod));
        let annotate = |key: &str, value| request.call.audit.add(&format!("{AUDIT_PREFIX}{key}"), value);
        let status = match backend.answers.get(review.as_bytes(), backend.ask(review.clone())).await {
            Ok(status) => status,
            Err(why) if backend.allows_on_failure => {
                tracing::warn!("the image policy webhook is passed over, as defaultAllow is set: {why}");
                annotate("failed-open", "true");
                return Ok(());
            }
            Err(why) => return Err(request.refusal(pod, format!("the image policy webhook failed: {why}"))),
        };
        status
            .audit_annotations
            .iter()
            .for_each(|(key, value)| request.call.audit.add(&format!("{AUDIT_PREFIX}{key}"), value));
        let colon = if status.reason.is_empty() { "" } else { ": " };
        let why = format!("image policy webhook backend denied one or more images{colon}{}", status.reason);
        if status.is_allowed { Ok(()) } else { Err(request.refusal(pod, why)) }
    }
}

impl fmt::Debug for ImagePolicy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("ImagePolicy").finish_non_exhaustive()
    }
}
