//! Gives a pod its namespace's node selector, and keeps it to the labels that the namespace may select.

use std::collections::BTreeMap;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_config::file::{self, at};
use kelson_kinds::Object;
use kelson_meta::{ApiError, names};
use kelson_types::core::v1::Pod;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::{Plugin, Request, typed, typed_mut};

const ANNOTATION: &str = "scheduler.alpha.kubernetes.io/node-selector";
const CLUSTER_DEFAULT: &str = "clusterDefaultNodeSelector";

type Labels = BTreeMap<String, String>;

/// The labels that each namespace may select, and the default for those without the annotation.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodNodeSelector(BTreeMap<String, Labels>);

impl PodNodeSelector {
    pub fn read(tree: Value) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Configuration {
            pod_node_selector_plugin_config: BTreeMap<String, String>,
        }
        let entry = |(name, text): (String, String)| {
            let labels = parse(&text).map_err(at(format_args!("podNodeSelectorPluginConfig.{name}")))?;
            Ok((name, labels))
        };
        let given: Configuration = file::decode(tree)?;
        given.pod_node_selector_plugin_config.into_iter().map(entry).collect::<Result<_, String>>().map(Self)
    }

    /// The namespace's selector, which the pod's own must not contradict.
    async fn required(&self, request: &Request<'_>, pod: &Pod) -> Result<Labels> {
        let required = match request.own_namespace().await?.metadata.annotations.get(ANNOTATION) {
            Some(text) => {
                parse(text).map_err(|why| ApiError::internal(format!("the namespace's {ANNOTATION} {why}")))?
            }
            None => self.0.get(CLUSTER_DEFAULT).cloned().unwrap_or_default(),
        };
        match required.iter().find(|(key, value)| pod.spec.node_selector.get(*key).is_some_and(|own| own != *value)) {
            None => Ok(required),
            Some((key, value)) => Err(request.refusal(
                pod,
                format!(
                    "pod node label selector conflicts with its namespace node label selector, which has {key}={value}"
                ),
            )),
        }
    }

    fn check_allowed(&self, request: &Request, pod: &Pod) -> Result<()> {
        let Some(allowed) = self.0.get(&request.call.namespace).filter(|it| !it.is_empty()) else { return Ok(()) };
        match pod.spec.node_selector.iter().find(|(key, value)| allowed.get(*key) != Some(value)) {
            None => Ok(()),
            Some((key, value)) => Err(request.refusal(
                pod,
                format!(
                    "pod node label selector labels conflict with its namespace whitelist, which lacks {key}={value}"
                ),
            )),
        }
    }
}

fn parse(text: &str) -> Result<Labels, String> {
    let label = |term: &str| {
        let (key, value) = term.split_once('=').map(|(key, value)| (key.trim(), value.trim()))?;
        names::qualified_name(key).and(names::label_value(value)).ok().map(|()| (key.into(), value.into()))
    };
    let labels = text.split(',').filter(|_| !text.is_empty()).map(label).collect::<Option<_>>();
    labels.ok_or_else(|| "must be labels such as zone=a,disk=ssd".into())
}

#[async_trait]
impl Plugin for PodNodeSelector {
    fn handles(&self, request: &Request) -> bool {
        request.creates("", "pods")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(pod) = typed_mut::<Pod>(object) else { return Ok(()) };
        let required = self.required(request, pod).await?;
        pod.spec.node_selector.extend(required);
        self.check_allowed(request, pod)
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(pod) = typed::<Pod>(object) else { return Ok(()) };
        self.required(request, pod).await?;
        self.check_allowed(request, pod)
    }
}
