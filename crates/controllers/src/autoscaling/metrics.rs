//! Reads samples from the three metrics APIs, which aggregated servers such as metrics-server provide.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use kelson_meta::{ApiError, Quantity};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};

use super::model::{Reference, Series, Source};
use crate::{
    objects::{Meta, ObjectReference, OwnerReference, ResourceList, or_default},
    runtime::{Api, Discovery, Failure, Resource, Result, escape},
};

const RESOURCE_API: &str = "/apis/metrics.k8s.io/v1beta1";
const CUSTOM_GROUP: &str = "/apis/custom.metrics.k8s.io";
const EXTERNAL_API: &str = "/apis/external.metrics.k8s.io/v1beta1";
const DISCOVERY_LIFE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Sample {
    /// In thousandths.
    pub value: i128,
    /// When the time began that it covers.
    pub since: Timestamp,
}

/// By the name of the pod. An object's or an external metric has one sample, under the empty name.
pub type Samples = HashMap<String, Sample>;

pub fn thousandths(quantity: &str) -> Option<i128> {
    Some(quantity.parse::<Quantity>().ok()?.milli_value().into())
}

// These APIs are not built in, so the type table has no structs to check them against.

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct List<T> {
    #[serde(default = "Vec::new", deserialize_with = "or_default")]
    items: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodUsage {
    metadata: Meta,
    timestamp: Option<Timestamp>,
    window: String,
    #[serde(deserialize_with = "or_default")]
    containers: Vec<ContainerUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerUsage {
    name: String,
    #[serde(deserialize_with = "or_default")]
    usage: ResourceList,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetricValue {
    #[serde(default)]
    described_object: ObjectReference,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    preferred_version: GroupVersion,
}

#[derive(Deserialize)]
struct GroupVersion {
    version: String,
}

impl PodUsage {
    /// Nothing unless each container that counts has a figure.
    fn sample(&self, resource: &str, container: Option<&str>) -> Option<Sample> {
        let counted = self.containers.iter().filter(|it| container.is_none_or(|name| it.name == name));
        let values: Vec<_> = counted.map(|it| thousandths(it.usage.get(resource)?)).collect::<Option<_>>()?;
        let window: SignedDuration = self.window.parse().unwrap_or_default();
        let since = self.timestamp.and_then(|end| end.checked_sub(window).ok()).unwrap_or_default();
        (!values.is_empty()).then(|| Sample { value: values.iter().sum(), since })
    }
}

impl MetricValue {
    fn sample(&self) -> Result<Sample> {
        let value = thousandths(&self.value).ok_or_else(|| ApiError::bad_request("a value is not a quantity"))?;
        Ok(Sample { value, ..Sample::default() })
    }
}

pub struct MetricsClient {
    api: Api,
    discovery: Mutex<Option<(Timestamp, Arc<Discovery>)>>,
}

impl MetricsClient {
    pub fn new(api: Api) -> Self {
        Self { api, discovery: Mutex::default() }
    }

    /// The resource of the kind that a reference names.
    pub async fn resolve(&self, reference: &Reference, now: Timestamp) -> Result<Resource> {
        let (api_version, kind) = (reference.api_version.clone(), reference.kind.clone());
        let wanted = OwnerReference { api_version, kind, ..OwnerReference::default() };
        let find = |discovery: &Discovery| discovery.owner(&wanted).map(|served| served.resource.clone());
        let recent =
            self.discovery.lock().clone().filter(|(read, _)| now.duration_since(*read).unsigned_abs() < DISCOVERY_LIFE);
        if let Some(resource) = recent.and_then(|(_, discovery)| find(&discovery)) {
            return Ok(resource);
        }
        let discovery = Arc::new(Discovery::read(&self.api).await?);
        *self.discovery.lock() = Some((now, discovery.clone()));
        find(&discovery).ok_or_else(|| {
            ApiError::bad_request(format!("no kind {:?} is served in {:?}", wanted.kind, wanted.api_version))
        })
    }

    /// `pods` is the label selector of the target's pods.
    pub async fn read(&self, source: Source<'_>, namespace: &str, pods: &str, now: Timestamp) -> Result<Samples> {
        let (namespace, pods) = (format!("namespaces/{}", escape(namespace)), escape(pods));
        let values = match source {
            Source::Resource { name, container } => {
                let usage =
                    self.list::<PodUsage>(&format!("{RESOURCE_API}/{namespace}/pods?labelSelector={pods}")).await?;
                let sample = |pod: &PodUsage| Some((pod.metadata.name.clone(), pod.sample(name, container)?));
                return Ok(usage.iter().filter_map(sample).collect());
            }
            Source::Pods(series) => {
                let (root, query) = (self.custom_api().await?, query(series, "metricLabelSelector")?);
                let values = self
                    .list::<MetricValue>(&format!("{root}/{namespace}/pods/*/{query}&labelSelector={pods}"))
                    .await?;
                return values.iter().map(|it| Ok((it.described_object.name.to_string(), it.sample()?))).collect();
            }
            Source::Object(series, object) => {
                let resource = self.resolve(object, now).await?.qualified_name();
                // Whatever namespace it names, an autoscaler sees only its own.
                let object = if resource == "namespaces" {
                    "metrics".to_owned()
                } else {
                    format!("{resource}/{}", escape(&object.name))
                };
                let (root, query) = (self.custom_api().await?, query(series, "metricLabelSelector")?);
                self.list::<MetricValue>(&format!("{root}/{namespace}/{object}/{query}")).await?
            }
            Source::External(series) => {
                self.list(&format!("{EXTERNAL_API}/{namespace}/{}", query(series, "labelSelector")?)).await?
            }
        };
        let value = values.iter().map(|it| Ok(it.sample()?.value)).sum::<Result<_>>()?;
        Ok([(String::new(), Sample { value, ..Sample::default() })].into())
    }

    /// Its two versions agree on what is read here.
    async fn custom_api(&self) -> Result<String> {
        let group: Group = self.get(CUSTOM_GROUP).await?;
        Ok(format!("{CUSTOM_GROUP}/{}", escape(&group.preferred_version.version)))
    }

    async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let List { items } = self.get(path).await?;
        if items.is_empty() { Err(ApiError::unavailable("the metrics API has no samples")) } else { Ok(items) }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.api.get(path).await.map_err(|error| match error.is_missing() {
            true => ApiError::unavailable(format!("nothing serves {}", path.split('?').next().unwrap_or(path))),
            false => error,
        })
    }
}

/// A metric's name as the end of a path, and its selector as the parameter `key`.
fn query(series: &Series, key: &str) -> Result<String> {
    let selector = series.selector.as_ref().map_or(Some(String::new()), |selector| selector.to_query());
    let selector = selector.ok_or_else(|| ApiError::bad_request("the metric's selector is not valid"))?;
    Ok(format!("{}?{key}={}", escape(&series.name), escape(&selector)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::at;

    #[test]
    fn a_pod_has_a_sample_if_each_container_that_counts_has() {
        let containers = json!([{"name": "app", "usage": {"cpu": "1500000n", "memory": "1Ki"}}, {"name": "log", "usage": {"cpu": "1"}}]);
        let pod = json!({"timestamp": at("00:02:00"), "window": "1m0.5s", "containers": containers});
        let pod: PodUsage = serde_json::from_value(pod).unwrap();
        let cases = [
            ("cpu", None, Some(1002)),
            ("memory", None, None),
            ("memory", Some("app"), Some(1_024_000)),
            ("cpu", Some("other"), None),
        ];
        for (resource, container, expected) in cases {
            let sample = pod.sample(resource, container).map(|it| (it.value, it.since));
            assert_eq!(sample, expected.map(|value| (value, at("00:00:59.5"))), "{resource} {container:?}");
        }
    }

    #[test]
    fn a_name_and_a_selector_stay_text_in_a_request() {
        let selector = json!({"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "Exists"}]});
        let series = serde_json::from_value(json!({"name": "x?y|z", "selector": selector})).unwrap();
        assert_eq!(query(&series, "key").unwrap(), "x%3Fy%7Cz?key=a%3Db%2Cc");
    }
}
