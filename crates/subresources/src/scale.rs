//! `scale`: the replicas of any scalable object, built in or custom, as one common kind.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Answer, Api, Call, Change, Endpoint, Failure, PatchType, Result, Stored, tree_of};
use kelson_kinds::Object;
use kelson_kinds::common::to_selector;
use kelson_meta::{ApiError, LabelSelector};
use kelson_types::Json;
use serde_json::{Value, json};

/// Stands for a replica count that a custom resource lacks, so that a patch must set one.
const NO_REPLICAS: i32 = i32::MIN;

/// Knows where in its parent each field of a Scale is.
pub struct Scaler {
    wanted: Vec<String>,
    /// The same in each API version, for those who own it there.
    wanted_by_version: Vec<(String, Vec<String>)>,
    current: Vec<String>,
    selector: Option<Vec<String>>,
    /// Reads the selector as text.
    read_selector: fn(&Value) -> Option<String>,
}

fn steps(path: &str) -> Vec<String> {
    path.trim_start_matches('.').split('.').map(str::to_owned).collect()
}

fn at<'a>(tree: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(tree, |tree, step| &tree[step])
}

impl Scaler {
    pub fn built_in(plural: &str) -> Self {
        let read_selector: fn(&Value) -> _ = match plural {
            "replicationcontrollers" => {
                |labels| Some(LabelSelector::from_labels(&Json::from_value(labels.clone())).to_string())
            }
            _ => |selector| Some(to_selector(&Json::from_value(selector.clone())).ok()?.to_string()),
        };
        Self { read_selector, ..Self::custom(".spec.replicas", ".status.replicas", Some(".spec.selector")) }
    }

    /// Takes the paths as a CustomResourceDefinition gives them, such as `.spec.replicas`.
    pub fn custom(spec_replicas: &str, status_replicas: &str, label_selector: Option<&str>) -> Self {
        Self {
            wanted: steps(spec_replicas),
            wanted_by_version: Vec::new(),
            current: steps(status_replicas),
            selector: label_selector.map(steps),
            read_selector: |text| text.as_str().map(str::to_owned),
        }
    }

    /// Takes API versions, each with its path of the wanted count.
    pub fn with_versions<'a>(self, paths: impl Iterator<Item = (String, &'a str)>) -> Self {
        Self { wanted_by_version: paths.map(|(api_version, path)| (api_version, steps(path))).collect(), ..self }
    }

    fn wanted_in(&self, api_version: &str) -> Vec<&str> {
        let found = self.wanted_by_version.iter().find(|(known, _)| known == api_version);
        found.map_or(&self.wanted, |(_, path)| path).iter().map(String::as_str).collect()
    }

    fn scale_of(&self, parent: &Value) -> Value {
        let kept = ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"];
        let metadata: Value =
            kept.iter().filter_map(|field| Some((*field, parent["metadata"].get(field)?.clone()))).collect();
        let count = |path| at(parent, path).as_i64().and_then(|count| i32::try_from(count).ok()).unwrap_or(0);
        let selector = self.selector.as_ref().and_then(|path| (self.read_selector)(at(parent, path)));
        let status = json!({"replicas": count(&self.current), "selector": selector.unwrap_or_default()});
        let scale = json!({"metadata": metadata, "spec": {"replicas": count(&self.wanted)}, "status": status});
        kelson_types::autoscaling::v1::Scale::from_value(scale).to_value()
    }

    fn missing_replicas(&self) -> String {
        format!("the spec replicas field \".{}\" does not exist", self.wanted.join("."))
    }

    async fn try_update(&self, api: &dyn Api, call: &Call, change: Change) -> Result<Answer, Failure> {
        let parent_call = call.on_parent();
        let mut parent = tree_of(&*api.latest(&parent_call).await?)?;
        let (api_version, path_in) = (&call.resource.form.api_version, |version: &str| self.wanted_in(version));
        let mut live = self.scale_of(&parent);
        if at(&parent, &self.wanted).is_null() {
            live["spec"]["replicas"] = NO_REPLICAS.into();
        }
        kelson_merge::lend_replicas(&parent, path_in, &mut live);
        let scale = admit(api, call, change, &live).await?.tree();

        let replicas = scale["spec"]["replicas"].as_i64().unwrap_or(0);
        if replicas == i64::from(NO_REPLICAS) {
            return Err(ApiError::bad_request(self.missing_replicas()).into());
        }
        set_replicas(&mut parent, &path_in(api_version), replicas)?;
        kelson_merge::return_replicas(&mut parent, path_in, api_version, &scale);
        // The tree keeps the resourceVersion that it was read at, so a write in between shows as a conflict.
        match api.update(&parent_call, Change::Computed(Arc::new(move |_| Ok(parent.clone())))).await {
            Ok(answer) => {
                let parent = answer.object().ok_or_else(|| ApiError::internal("an update gave no object"))?;
                Ok(Answer::Ok(call.form().detach(&self.scale_of(&tree_of(parent)?))))
            }
            Err(error) if error.is_conflict() => Err(Failure::Raced),
            Err(error) => Err(error.into()),
        }
    }
}

#[async_trait]
impl Endpoint for Scaler {
    async fn get(&self, api: &dyn Api, call: &Call) -> Result<Stored> {
        let parent = tree_of(&*api.latest(&call.on_parent()).await?)?;
        if at(&parent, &self.wanted).is_null() {
            return Err(ApiError::internal(self.missing_replicas()));
        }
        Ok(call.form().detach(&self.scale_of(&parent)))
    }

    async fn update(&self, api: &dyn Api, call: &Call, change: Change) -> Result<Answer> {
        if call.resource.form.is_custom && matches!(change, Change::Patch(PatchType::Strategic, _)) {
            return Err(ApiError::unsupported_media_type("a custom resource takes no strategic merge patch"));
        }
        let mut attempts = api.attempts(call);
        loop {
            if let Some(outcome) = attempts.judge(self.try_update(api, call, change.clone()).await).await {
                return outcome;
            }
        }
    }
}

/// The Scale that the change asks for, once it is admitted and valid.
async fn admit(api: &dyn Api, call: &Call, change: Change, live: &Value) -> Result<Box<dyn Object>> {
    let strategy = call.form().strategy();
    let old = strategy.decode(live.clone());
    let scale = api.draft(call, change, &*old).await?;
    let differs = |sent: &str, current: &str| !sent.is_empty() && sent != current;
    if differs(&scale.meta().uid, &old.meta().uid) {
        return Err(call.conflict("Precondition failed: the Scale has the UID of an earlier object"));
    }
    if differs(&scale.meta().resource_version, &old.meta().resource_version) {
        return Err(call.stale());
    }
    api.admit_update(call, scale, &*old).await
}

fn set_replicas(parent: &mut Value, path: &[&str], replicas: i64) -> Result<()> {
    let mut place = parent;
    for step in path {
        if !place.is_object() && !place.is_null() {
            return Err(ApiError::bad_request(format!("the object has no place for .{}", path.join("."))));
        }
        place = &mut place[step];
    }
    *place = replicas.into();
    Ok(())
}
