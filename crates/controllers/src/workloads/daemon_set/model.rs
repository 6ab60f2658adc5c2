use crate::{
    objects::{IntOrString, Meta, Selector},
    runtime::kind,
    workloads::{ownership::Owner, pod_control::Workload, template::Template},
};

view! {
    pub struct DaemonSet: apps::v1::DaemonSet {
        pub metadata: Meta,
        pub spec: DaemonSetSpec,
        pub status: DaemonSetStatus,
    }
}
kind!(DaemonSet);

impl Owner for DaemonSet {
    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

impl Workload for DaemonSet {
    const IS_BOUNDED: bool = false;

    fn size(&self) -> i32 {
        self.status.desired_number_scheduled
    }
}

view! {
    pub struct DaemonSetSpec: apps::v1::DaemonSetSpec {
        pub selector: Selector,
        pub template: Template,
        pub update_strategy: UpdateStrategy,
        pub min_ready_seconds: i32,
        pub revision_history_limit: i32,
    }

    pub struct UpdateStrategy: apps::v1::DaemonSetUpdateStrategy {
        r#type: String,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate: apps::v1::RollingUpdateDaemonSet {
        max_surge: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
    }
}

/// How old pods give way to new ones, and on how many nodes at once.
#[derive(Clone, Copy)]
pub enum Pace {
    OnDelete,
    DeleteFirst(i32),
    CreateFirst(i32),
}

impl UpdateStrategy {
    pub fn pace(&self, nodes: i32) -> Pace {
        let share = |amount: &Option<IntOrString>| amount.as_ref().and_then(|it| it.share_of(nodes, true)).unwrap_or(0);
        match share(&self.rolling_update.max_surge) {
            _ if self.r#type == "OnDelete" => Pace::OnDelete,
            0 => Pace::DeleteFirst(share(&self.rolling_update.max_unavailable).max(1)),
            surge => Pace::CreateFirst(surge),
        }
    }
}

view! {
    pub struct DaemonSetStatus: apps::v1::DaemonSetStatus {
        pub observed_generation: i64,
        pub desired_number_scheduled: i32,
        pub current_number_scheduled: i32,
        pub updated_number_scheduled: i32,
        pub number_misscheduled: i32,
        pub number_ready: i32,
        pub number_available: i32,
        pub number_unavailable: i32,
        pub collision_count: Option<i32>,
    }
}
