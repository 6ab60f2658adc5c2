//! The annotations by which a Deployment's ReplicaSets form its history.

use super::model::{Bounds, Deployment};
use crate::{
    objects::{Labels, Meta},
    workloads::replica_set::ReplicaSet,
};

pub const REVISION: &str = "deployment.kubernetes.io/revision";
const EARLIER_REVISIONS: &str = "deployment.kubernetes.io/revision-history";
/// With [`MAX_REPLICAS`], the bounds for which a set was last sized.
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
pub const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";
const NOT_INHERITED: [&str; 6] = [
    REVISION,
    EARLIER_REVISIONS,
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    "deprecated.deployment.rollback.to",
    "kubectl.kubernetes.io/last-applied-configuration",
];
const MAX_EARLIER_REVISIONS: usize = 200;

pub fn number(meta: &Meta, annotation: &str) -> Option<i64> {
    meta.annotation(annotation)?.parse().ok()
}

pub fn sized_for(bounds: Bounds) -> Labels {
    [(DESIRED_REPLICAS, bounds.desired), (MAX_REPLICAS, bounds.max_total)]
        .map(|(key, value)| (key.to_owned(), value.to_string()))
        .into()
}

/// The annotations that make a set with `present` ones the latest revision.
pub fn as_latest(deployment: &Deployment, present: &Meta, old: &[std::sync::Arc<ReplicaSet>]) -> Labels {
    let inherited = deployment.metadata.annotations.iter().filter(|(key, _)| !NOT_INHERITED.contains(&key.as_str()));
    let mut annotations: Labels = inherited.map(|(key, value)| (key.clone(), value.clone())).collect();
    let newest_old = old.iter().filter_map(|set| number(&set.metadata, REVISION)).max().unwrap_or(0);
    let own = number(present, REVISION);
    if own.is_none_or(|own| own <= newest_old) {
        annotations.insert(REVISION.into(), newest_old.saturating_add(1).to_string());
        if let Some(own) = own.map(|own| own.to_string()) {
            let mut earlier: Vec<_> =
                present.annotation(EARLIER_REVISIONS).into_iter().flat_map(|it| it.split(',')).collect();
            earlier.push(&own);
            let recent = &earlier[earlier.len().saturating_sub(MAX_EARLIER_REVISIONS)..];
            annotations.insert(EARLIER_REVISIONS.into(), recent.join(","));
        }
    }
    annotations
}
