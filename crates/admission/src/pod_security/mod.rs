//! Holds pods to the Pod Security Standard that their namespace's labels name.

mod configuration;
mod controls;
mod policy;

use std::collections::BTreeMap;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_kinds::pod_spec::all_containers;
use kelson_store::{Collection, Key, Store};
use kelson_types::Json;
use kelson_types::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use kelson_types::batch::v1::{CronJob, Job};
use kelson_types::core::v1::{Namespace, Pod, PodSpec, PodTemplate, PodTemplateSpec, ReplicationController};
use kelson_types::meta::v1::ObjectMeta;

pub(crate) use self::configuration::Configuration;
use self::controls::violations;
use self::policy::{Level, Policy};
use crate::plugin::{Plugin, Request, typed};

/// How many existing pods are looked at when a namespace gets stricter.
const MAX_REVIEWED_PODS: usize = 3000;

pub(super) struct PodSecurity {
    namespaces: Collection,
    pods: Collection,
}

impl PodSecurity {
    pub fn new(store: &Store) -> Self {
        Self {
            namespaces: kelson_catalog::collection(store, "", "namespaces"),
            pods: kelson_catalog::collection(store, "", "pods"),
        }
    }

    /// The one for a pod or a template, which is open if that is exempt.
    fn policy(&self, request: &Request, spec: &PodSpec) -> Policy {
        let (Configuration { defaults, exemptions }, call) =
            (&request.cluster.configuration.pod_security, request.call);
        let exempt = [
            ("namespace", exemptions.namespaces.contains(&call.namespace)),
            ("user", exemptions.usernames.contains(&call.user.name)),
            ("runtimeClass", has_exempt_class(request, spec)),
        ];
        if let Some((reason, _)) = exempt.iter().find(|(_, is_exempt)| *is_exempt) {
            call.audit.add("pod-security.kubernetes.io/exempt", reason);
            return Policy::default();
        }
        let namespace = self.namespaces.cached().get(&Key::new("", &call.namespace));
        defaults.with_labels(|key| namespace.as_ref()?.label(key)).0
    }

    fn admit_pod(&self, request: &Request, pod: &Pod) -> Result<()> {
        let policy = self.policy(request, &pod.spec);
        let images = |pod| all_containers(pod).map(|(list, _, container)| (list, container.image.clone()));
        // Only a new image can start something new, so other changes to an old pod always go through.
        if policy.is_open() || typed::<Pod>(request.old).is_some_and(|old| images(&old.spec).eq(images(&pod.spec))) {
            return Ok(());
        }
        audit(request, policy, &pod.metadata, &pod.spec);
        let found = violations(policy.enforce, request.cluster.profile, &pod.metadata, &pod.spec);
        if !found.is_empty() {
            let why = format!("violates PodSecurity \"{}\": {}", policy.enforce, controls::describe(&found));
            return Err(request.refusal(pod, why));
        }
        warn(request, policy, &pod.metadata, &pod.spec);
        Ok(())
    }

    fn admit_namespace(&self, request: &Request, namespace: &Namespace) -> Result<()> {
        let Configuration { defaults, exemptions } = &request.cluster.configuration.pod_security;
        let policy_of =
            |namespace: &Namespace| defaults.with_labels(|key| namespace.metadata.labels.get(key).map(String::as_str));
        let (policy, errors) = policy_of(namespace);
        let (before, is_exempt) =
            (typed(request.old).map(policy_of), exemptions.namespaces.contains(&namespace.metadata.name));
        let is_news = before.as_ref().is_none_or(|(old, _)| old.enforce != policy.enforce);
        if is_exempt && is_news && !policy.is_open() && policy != *defaults {
            let name = request.name;
            request
                .call
                .warnings
                .add(format!("namespace {name:?} is exempt from Pod Security, so its labels have no effect"));
        }
        let Some((old_policy, old_errors)) = before else {
            return request.call.refuse_invalid(request.name, errors);
        };
        if errors != old_errors {
            request.call.refuse_invalid(request.name, errors)?;
        }
        let (new, old) = (policy.enforce, old_policy.enforce);
        if !is_exempt && new.level != Level::Privileged && (new.level > old.level || new.minor != old.minor) {
            self.warn_of_existing_pods(request, policy)?;
        }
        Ok(())
    }

    fn warn_of_existing_pods(&self, request: &Request, policy: Policy) -> Result<()> {
        let pods = self.pods.cached().all(Some(request.name));
        let mut offenders: BTreeMap<String, (&str, usize)> = BTreeMap::new();
        for stored in pods.iter().take(MAX_REVIEWED_PODS) {
            let pod = Pod::from_value(kelson_catalog::tree_of(stored)?);
            let found: Vec<_> = violations(policy.enforce, request.cluster.profile, &pod.metadata, &pod.spec)
                .into_iter()
                .map(|it| it.0)
                .collect();
            if !found.is_empty() && !has_exempt_class(request, &pod.spec) {
                offenders.entry(found.join(", ")).or_insert((stored.name(), 0)).1 += 1;
            }
        }
        let warnings = &request.call.warnings;
        if pods.len() > MAX_REVIEWED_PODS {
            warnings.add(format!("only {MAX_REVIEWED_PODS} of {} pods were checked against the new level", pods.len()));
        }
        if !offenders.is_empty() {
            let (name, level) = (request.name, policy.enforce);
            warnings.add(format!(
                "existing pods in namespace {name:?} violate the new PodSecurity enforce level \"{level}\""
            ));
        }
        warnings.extend(offenders.into_iter().map(|(reasons, (pod, count))| match count {
            1 => format!("{pod}: {reasons}"),
            _ => format!("{pod} (and {} more): {reasons}", count - 1),
        }));
        Ok(())
    }
}

#[async_trait]
impl Plugin for PodSecurity {
    fn handles(&self, request: &Request) -> bool {
        let name = &request.call.resource.name;
        let holds_pods = match name.group.as_str() {
            "" => matches!(name.resource.as_str(), "pods" | "namespaces" | "podtemplates" | "replicationcontrollers"),
            group => group == "apps" || group == "batch",
        };
        holds_pods && matches!(request.call.subresource_name(), "" | "ephemeralcontainers")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        if let Some(pod) = typed(object) {
            return self.admit_pod(request, pod);
        }
        if let Some(namespace) = typed(object) {
            return self.admit_namespace(request, namespace);
        }
        // A template is never refused: a webhook may yet put its pods right.
        if let Some(template) = object.and_then(template_of) {
            let policy = self.policy(request, &template.spec);
            warn(request, policy, &template.metadata, &template.spec);
            audit(request, policy, &template.metadata, &template.spec);
        }
        Ok(())
    }
}

fn has_exempt_class(request: &Request, spec: &PodSpec) -> bool {
    let exempt = &request.cluster.configuration.pod_security.exemptions.runtime_classes;
    spec.runtime_class_name.as_ref().is_some_and(|class| exempt.contains(class))
}

fn warn(request: &Request, policy: Policy, metadata: &ObjectMeta, spec: &PodSpec) {
    let found = violations(policy.warn, request.cluster.profile, metadata, spec);
    if !found.is_empty() {
        request.call.warnings.add(format!(
            "would violate PodSecurity \"{}\": {}",
            policy.warn,
            controls::describe(&found)
        ));
    }
}

fn audit(request: &Request, policy: Policy, metadata: &ObjectMeta, spec: &PodSpec) {
    if !request.call.audit.are_wanted() {
        return;
    }
    let found = violations(policy.audit, request.cluster.profile, metadata, spec);
    if !found.is_empty() {
        let text = format!("would violate PodSecurity \"{}\": {}", policy.audit, controls::describe(&found));
        request.call.audit.add("pod-security.kubernetes.io/audit-violations", &text);
    }
}

fn template_of(object: &dyn Object) -> Option<&PodTemplateSpec> {
    (object.downcast_ref::<Deployment>().map(|it| &it.spec.template))
        .or_else(|| object.downcast_ref::<ReplicaSet>().map(|it| &it.spec.template))
        .or_else(|| object.downcast_ref::<StatefulSet>().map(|it| &it.spec.template))
        .or_else(|| object.downcast_ref::<DaemonSet>().map(|it| &it.spec.template))
        .or_else(|| object.downcast_ref::<Job>().map(|it| &it.spec.template))
        .or_else(|| object.downcast_ref::<CronJob>().map(|it| &it.spec.job_template.spec.template))
        .or_else(|| object.downcast_ref::<PodTemplate>().map(|it| &it.template))
        .or_else(|| object.downcast_ref::<ReplicationController>()?.spec.template.as_deref())
}
