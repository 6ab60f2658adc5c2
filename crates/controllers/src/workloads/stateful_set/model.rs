use std::ops::Range;

use crate::{
    objects::{ClaimTemplate, Condition, IntOrString, Meta, Selector},
    runtime::kind,
    workloads::{ownership::Owner, pod_control::Workload, template::Template},
};

view! {
    pub struct StatefulSet: apps::v1::StatefulSet {
        pub metadata: Meta,
        pub spec: StatefulSetSpec,
        pub status: StatefulSetStatus,
    }
}
kind!(StatefulSet);

impl Owner for StatefulSet {
    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

impl Workload for StatefulSet {
    fn size(&self) -> i32 {
        self.spec.replicas
    }
}

view! {
    pub struct StatefulSetSpec: apps::v1::StatefulSetSpec {
        pub replicas: i32,
        pub selector: Selector,
        pub template: Template,
        pub service_name: String,
        pub volume_claim_templates: Vec<ClaimTemplate>,
        pub persistent_volume_claim_retention_policy: Retention,
        pub min_ready_seconds: i32,
        pub revision_history_limit: i32,
        pod_management_policy: String,
        update_strategy: UpdateStrategy,
        ordinals: Ordinals,
    }

    pub struct Retention: apps::v1::StatefulSetPersistentVolumeClaimRetentionPolicy {
        pub when_deleted: String,
        pub when_scaled: String,
    }

    struct UpdateStrategy: apps::v1::StatefulSetUpdateStrategy {
        r#type: String,
        rolling_update: Option<RollingUpdate>,
    }

    struct RollingUpdate: apps::v1::RollingUpdateStatefulSetStrategy {
        partition: i32,
        max_unavailable: Option<IntOrString>,
    }

    struct Ordinals: apps::v1::StatefulSetOrdinals {
        start: i32,
    }

    pub struct StatefulSetStatus: apps::v1::StatefulSetStatus {
        pub observed_generation: i64,
        pub replicas: i32,
        pub ready_replicas: i32,
        pub available_replicas: i32,
        pub current_replicas: i32,
        pub updated_replicas: i32,
        pub current_revision: String,
        pub update_revision: String,
        pub collision_count: i32,
        pub conditions: Vec<Condition>,
    }
}

impl StatefulSet {
    pub fn ordinals(&self) -> Range<i64> {
        let start = i64::from(self.spec.ordinals.start);
        start..start + i64::from(self.spec.replicas)
    }

    /// Lower ordinals stay at the current revision.
    pub fn first_updated_ordinal(&self) -> i64 {
        self.ordinals().start
            + i64::from(self.spec.update_strategy.rolling_update.as_ref().map_or(0, |it| it.partition))
    }

    /// Whether a new pod gets the current revision. With no partition stated, that holds for those that the rollout
    /// has yet to reach.
    pub fn is_held_back(&self, ordinal: i64) -> bool {
        match self.spec.update_strategy.rolling_update {
            None if self.rolls() => ordinal < self.ordinals().start + i64::from(self.status.current_replicas),
            _ => ordinal < self.first_updated_ordinal(),
        }
    }

    /// The same set, as if it had only these ordinals and replaced one pod at a time.
    pub fn narrowed(&self, ordinals: Range<i64>) -> Self {
        let number = |value: i64| value.max(0).try_into().unwrap_or(i32::MAX);
        let mut set = self.clone();
        (set.spec.ordinals.start, set.spec.replicas) = (number(ordinals.start), number(ordinals.end - ordinals.start));
        let partition = number(self.first_updated_ordinal() - ordinals.start);
        set.spec.update_strategy.rolling_update = Some(RollingUpdate { partition, max_unavailable: None });
        set
    }

    /// The same set, with a status that knows that its rollout has come down to this ordinal.
    pub fn having_reached(&self, ordinal: i64) -> Self {
        let (mut set, below) = (self.clone(), (ordinal - self.ordinals().start).try_into().unwrap_or(i32::MAX));
        set.status.current_replicas = self.status.current_replicas.min(below);
        set
    }

    pub fn is_ordered(&self) -> bool {
        self.spec.pod_management_policy != "Parallel"
    }

    pub fn rolls(&self) -> bool {
        !self.recreates() && self.spec.update_strategy.r#type != "OnDelete"
    }

    pub fn recreates(&self) -> bool {
        self.spec.update_strategy.r#type == "Recreate"
    }

    pub fn max_unavailable(&self) -> Option<&IntOrString> {
        self.spec.update_strategy.rolling_update.as_ref()?.max_unavailable.as_ref()
    }

    pub fn pod_name(&self, ordinal: i64) -> String {
        format!("{}-{ordinal}", self.metadata.name)
    }

    pub fn ordinal_of(&self, pod: &Meta) -> Option<i64> {
        let digits = pod.name.strip_prefix(&self.metadata.name)?.strip_prefix('-')?;
        digits.parse::<u32>().ok().filter(|ordinal| ordinal.to_string() == digits).map(i64::from)
    }
}
