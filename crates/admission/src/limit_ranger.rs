//! Applies a namespace's LimitRanges: default resources for containers, and bounds for containers, pods and claims.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Lookup, Result};
use kelson_kinds::Object;
use kelson_kinds::pod_spec::{ResourceList, Side, container_totals, is_huge_pages, pod_totals};
use kelson_meta::Quantity;
use kelson_store::Store;
use kelson_table::{Change, Profile};
use kelson_types::core::v1::{LimitRange, LimitRangeItem, PersistentVolumeClaim, Pod, PodSpec};

use crate::plugin::{Plugin, Request, typed, typed_mut};

/// Tells the pod's owner where its resources came from.
const ANNOTATION: &str = "kubernetes.io/limit-ranger";
const SEES_POD_HUGE_PAGES: Change = Change::since("1.38");

pub(super) struct LimitRanger {
    ranges: Lookup<LimitRange>,
}

impl LimitRanger {
    pub fn new(store: &Store) -> Self {
        Self { ranges: Lookup::new(store, "", "limitranges") }
    }
}

fn items<'a>(ranges: &'a [Arc<LimitRange>], kind: &'a str) -> impl Iterator<Item = &'a LimitRangeItem> {
    ranges.iter().flat_map(|range| &range.spec.limits).filter(move |item| item.r#type == kind)
}

#[async_trait]
impl Plugin for LimitRanger {
    fn handles(&self, request: &Request) -> bool {
        // Nothing may stand in the way of removing a deleted claim's finalizers.
        let is_leaving = request.old.is_some_and(|old| old.meta().deletion_timestamp.is_some());
        let applies = request.creates("", "pods")
            || request.is_for_part("", "pods", "resize")
            || request.is_for("", "persistentvolumeclaims");
        applies && !is_leaving && !self.ranges.collection.cached().is_empty()
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        if let Some(pod) = typed_mut::<Pod>(object) {
            self.ranges.all_cached(&request.call.namespace)?.iter().for_each(|range| apply_defaults(pod, range));
        }
        Ok(())
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let ranges = self.ranges.all_cached(&request.call.namespace)?;
        let mut breaches = Vec::new();
        if let Some(Pod { spec, .. }) = typed(object) {
            for item in items(&ranges, "Container") {
                for resources in spec.containers.iter().chain(&spec.init_containers).map(|it| &it.resources) {
                    check(item, &resources.requests, &resources.limits, &mut breaches);
                }
            }
            for item in items(&ranges, "Pod") {
                let [requests, limits] =
                    [Side::Requests, Side::Limits].map(|side| totals(spec, side, request.cluster.profile));
                check(item, &requests, &limits, &mut breaches);
            }
        } else if let Some(PersistentVolumeClaim { spec, .. }) = typed(object) {
            // A claim's request is its size, and so its limit as well.
            let size = &spec.resources.requests;
            items(&ranges, "PersistentVolumeClaim").for_each(|item| check(item, size, size, &mut breaches));
        }
        match object.filter(|_| !breaches.is_empty()) {
            Some(object) => Err(request.refusal(object, breaches.join("; "))),
            None => Ok(()),
        }
    }
}

fn totals(spec: &PodSpec, side: Side, profile: Profile) -> ResourceList {
    let mut totals = container_totals(spec, side);
    let counts = |name: &str| !is_huge_pages(name) || profile.has(SEES_POD_HUGE_PAGES);
    totals.extend(pod_totals(spec, side).into_iter().filter(|(name, _)| counts(name)));
    totals
}

fn apply_defaults(pod: &mut Pod, range: &LimitRange) {
    let (mut requests, mut limits) = (ResourceList::new(), ResourceList::new());
    for item in range.spec.limits.iter().filter(|item| item.r#type == "Container") {
        requests.extend(item.default_request.clone());
        limits.extend(item.default.clone());
    }
    let mut notes = Vec::new();
    let lists = [("container", &mut pod.spec.containers), ("init container", &mut pod.spec.init_containers)];
    for (role, container) in lists.into_iter().flat_map(|(role, list)| list.iter_mut().map(move |it| (role, it))) {
        let own = &mut container.resources;
        for (side, own, defaults) in [("request", &mut own.requests, &requests), ("limit", &mut own.limits, &limits)] {
            let missing: ResourceList =
                defaults.clone().into_iter().filter(|(name, _)| !own.contains_key(name)).collect();
            if !missing.is_empty() {
                let names: Vec<_> = missing.keys().map(String::as_str).collect();
                notes.push(format!("{} {side} for {role} {}", names.join(", "), container.name));
                own.extend(missing);
            }
        }
    }
    if !notes.is_empty() {
        pod.metadata.annotations.insert(ANNOTATION.into(), format!("LimitRanger plugin set: {}", notes.join("; ")));
    }
}

fn check(item: &LimitRangeItem, requests: &ResourceList, limits: &ResourceList, breaches: &mut Vec<String>) {
    const MAX_BREACHES: usize = 20;
    let kind = &item.r#type;
    let limit_word = if kind == "PersistentVolumeClaim" { "request" } else { "limit" };
    let mut report = |rule: std::fmt::Arguments, found: Option<String>| {
        if let Some(found) = found.filter(|_| breaches.len() < MAX_BREACHES) {
            breaches.push(format!("{rule}, but {found}"));
        }
    };
    for (name, min) in &item.min {
        let found = breach(("request", requests.get(name)), (limit_word, limits.get(name)), |amount| amount < min);
        report(format_args!("minimum {name} usage per {kind} is {min}"), found);
    }
    for (name, max) in &item.max {
        let found = breach((limit_word, limits.get(name)), ("request", requests.get(name)), |amount| amount > max);
        report(format_args!("maximum {name} usage per {kind} is {max}"), found);
    }
    for (name, most) in item.max_limit_request_ratio.iter().filter(|_| kind != "PersistentVolumeClaim") {
        let positive = |list: &ResourceList| list.get(name).filter(|it| it.is_positive()).map(Quantity::as_f64);
        let found = match positive(limits).zip(positive(requests)).map(|(limit, request)| limit / request) {
            None => Some("the request or the limit is missing or 0".to_owned()),
            // The margin keeps a ratio that is exactly the maximum from failing on rounding.
            Some(ratio) => (ratio > most.as_f64() + 1e-9).then(|| format!("provided ratio is {ratio:.3}")),
        };
        report(format_args!("{name} max limit to request ratio per {kind} is {most}"), found);
    }
}

type Amount<'a> = (&'a str, Option<&'a Quantity>);

/// What is wrong, if `needed` is missing or either amount is out of bounds.
fn breach(needed: Amount, other: Amount, is_out: impl Fn(&Quantity) -> bool) -> Option<String> {
    if needed.1.is_none() {
        return Some(format!("no {} is specified", needed.0));
    }
    let out = |(side, amount): Amount| amount.filter(|it| is_out(it)).map(|amount| format!("{side} is {amount}"));
    out(needed).or_else(|| out(other))
}
