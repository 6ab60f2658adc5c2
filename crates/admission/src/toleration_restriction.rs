//! Gives a pod its namespace's tolerations, and keeps it to those that the namespace allows.

use std::collections::HashMap;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_config::file::{self, at};
use kelson_kinds::Object;
use kelson_kinds::pod_spec::{qos_class, validate_tolerations};
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_types::core::v1::{Namespace, Pod, Toleration};
use kelson_verbs::Operation;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::{Plugin, Request, typed, typed_mut};
use crate::tolerations::tolerating;

const DEFAULTS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
const ALLOWED: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

/// What holds for a namespace without the annotations.
#[derive(Clone, Debug, Default)]
pub(crate) struct TolerationRestriction {
    defaults: Vec<Toleration>,
    /// Empty allows all.
    allowed: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    key: String,
    operator: String,
    value: String,
    effect: String,
    toleration_seconds: Option<i64>,
}

fn tolerations(entries: Vec<Entry>) -> Vec<Toleration> {
    let convert = |Entry { key, operator, value, effect, toleration_seconds }| Toleration {
        key,
        operator,
        value,
        effect,
        toleration_seconds,
    };
    entries.into_iter().map(convert).collect()
}

impl TolerationRestriction {
    pub fn read(tree: Value) -> Result<Self, String> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Configuration {
            default: Vec<Entry>,
            whitelist: Vec<Entry>,
        }
        let tree = file::of_kind(tree, "Configuration", &["podtolerationrestriction.admission.k8s.io/v1alpha1"])?;
        let (given, mut errors): (Configuration, _) = (file::decode(tree)?, FieldErrors::default());
        let this = Self { defaults: tolerations(given.default), allowed: tolerations(given.whitelist) };
        validate_tolerations(&this.defaults, &FieldPath::new("default"), &mut errors);
        validate_tolerations(&this.allowed, &FieldPath::new("whitelist"), &mut errors);
        errors.iter().next().map_or(Ok(this), |error| Err(at(&error.field)(error.message())))
    }

    fn check(&self, namespace: &Namespace, pod: &Pod) -> Result<()> {
        if pod.spec.tolerations.is_empty() {
            return Ok(());
        }
        let own = annotated(namespace, ALLOWED)?;
        let (allowed, whose) = own.as_ref().map_or((&self.allowed, "cluster"), |own| (own, "namespace"));
        let allowed = ByKey::of(allowed);
        match pod.spec.tolerations.iter().find(|it| !allowed.0.is_empty() && allowed.covering(it).next().is_none()) {
            None => Ok(()),
            Some(it) => Err(ApiError::new(
                500,
                "",
                format!(
                    "pod tolerations (possibly merged with namespace default tolerations) conflict with its {whose} whitelist: it does not cover the one for {:?}",
                    it.key
                ),
            )),
        }
    }
}

fn annotated(namespace: &Namespace, key: &str) -> Result<Option<Vec<Toleration>>> {
    let Some(text) = namespace.metadata.annotations.get(key) else { return Ok(None) };
    let entries = if text.is_empty() { Ok(Some(Vec::new())) } else { serde_json::from_str::<Option<_>>(text) };
    let unusable = |why| ApiError::internal(format!("the namespace's {key} is not a list of tolerations: {why}"));
    Ok(entries.map_err(unusable)?.map(tolerations))
}

/// Tolerations with their positions. Only one with the same key, or with none, can cover another.
struct ByKey<'a>(HashMap<&'a str, Vec<(usize, &'a Toleration)>>);

impl<'a> ByKey<'a> {
    fn of(all: &'a [Toleration]) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        all.iter().enumerate().for_each(|(index, it)| by_key.entry(&*it.key).or_default().push((index, it)));
        Self(by_key)
    }

    fn covering(&self, narrow: &Toleration) -> impl Iterator<Item = &(usize, &'a Toleration)> {
        let candidates = [&*narrow.key, ""].map(|key| self.0.get(key)).into_iter().flatten().flatten();
        candidates.filter(move |(_, wide)| covers(wide, narrow))
    }
}

/// Whether `wide` tolerates all that `narrow` does, and for as long.
fn covers(wide: &Toleration, narrow: &Toleration) -> bool {
    let is_any_value = wide.operator == "Exists";
    let is_same_value =
        ["", "Equal"].contains(&&*wide.operator) && narrow.operator == "Equal" && wide.value == narrow.value;
    let limit = wide.toleration_seconds.filter(|_| wide.effect == "NoExecute");
    wide == narrow
        || ((wide.key == narrow.key || (wide.key.is_empty() && is_any_value))
            && (wide.effect.is_empty() || wide.effect == narrow.effect)
            && limit.is_none_or(|limit| narrow.toleration_seconds.is_some_and(|seconds| seconds <= limit))
            && (is_any_value || is_same_value))
}

/// Without those that another covers. Of two that are the same, the first stays.
fn without_repeats(all: &[Toleration]) -> Vec<Toleration> {
    let (by_key, mut is_kept) = (ByKey::of(all), vec![false; all.len()]);
    for (index, it) in all.iter().enumerate() {
        is_kept[index] = !by_key.covering(it).any(|(other, wide)| is_kept[*other] || (*other > index && *wide != it));
    }
    all.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(it, _)| it.clone()).collect()
}

#[async_trait]
impl Plugin for TolerationRestriction {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("", "pods")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(pod) = typed_mut::<Pod>(object) else { return Ok(()) };
        let (namespace, mut added) = (request.own_namespace().await?, Vec::new());
        if request.operation == Operation::Create {
            added = annotated(&namespace, DEFAULTS)?.unwrap_or_else(|| self.defaults.clone());
        }
        if qos_class(&pod.spec, request.cluster.profile) != "BestEffort" {
            added.push(tolerating("node.kubernetes.io/memory-pressure", "NoSchedule", None));
        }
        if !added.is_empty() {
            pod.spec.tolerations = without_repeats(&[std::mem::take(&mut pod.spec.tolerations), added].concat());
        }
        self.check(&namespace, pod)
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(pod) = typed::<Pod>(object) else { return Ok(()) };
        self.check(&*request.own_namespace().await?, pod)
    }
}
