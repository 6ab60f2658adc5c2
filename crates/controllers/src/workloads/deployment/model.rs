use crate::{
    objects::{Condition, IntOrString, Meta, Selector},
    runtime::kind,
    workloads::{ownership::Owner, template::Template},
};

view! {
    pub struct Deployment: apps::v1::Deployment {
        pub metadata: Meta,
        pub spec: DeploymentSpec,
        pub status: DeploymentStatus,
    }
}
kind!(Deployment);

impl Owner for Deployment {
    fn selector(&self) -> &Selector {
        &self.spec.selector
    }
}

view! {
    pub struct DeploymentSpec: apps::v1::DeploymentSpec {
        pub replicas: i32,
        pub selector: Selector,
        pub template: Template,
        pub strategy: Strategy,
        pub paused: bool,
        pub min_ready_seconds: i32,
        pub revision_history_limit: i32,
        pub progress_deadline_seconds: i32,
    }

    pub struct Strategy: apps::v1::DeploymentStrategy {
        r#type: String,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate: apps::v1::RollingUpdateDeployment {
        max_surge: Option<IntOrString>,
        max_unavailable: Option<IntOrString>,
    }

    pub struct DeploymentStatus: apps::v1::DeploymentStatus {
        pub observed_generation: i64,
        pub replicas: i32,
        pub updated_replicas: i32,
        pub ready_replicas: i32,
        pub available_replicas: i32,
        pub unavailable_replicas: i32,
        pub terminating_replicas: Option<i32>,
        pub collision_count: Option<i32>,
        pub conditions: Vec<Condition>,
    }
}

/// The numbers of pods between which a rollout must stay.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub min_available: i64,
    pub desired: i64,
    pub max_total: i64,
}

impl DeploymentSpec {
    pub fn recreates(&self) -> bool {
        self.strategy.r#type == "Recreate"
    }

    pub fn bounds(&self) -> Bounds {
        let share = |amount: &Option<IntOrString>, round_up| {
            i64::from(amount.as_ref().and_then(|amount| amount.share_of(self.replicas, round_up)).unwrap_or(0))
        };
        let rolling = &self.strategy.rolling_update;
        let (surge, unavailable) = match (share(&rolling.max_surge, true), share(&rolling.max_unavailable, false)) {
            _ if self.recreates() => (0, 0),
            // Rounding must not leave the rollout with no room at all.
            (0, 0) => (0, 1),
            room => room,
        };
        let desired = i64::from(self.replicas);
        Bounds { min_available: (desired - unavailable).max(0), desired, max_total: desired + surge }
    }
}
