//! Devices that must be prepared before their pod is bound.

use std::time::Duration;

use jiff::Timestamp;

use crate::objects::{
    Conditions,
    devices::{Allocation, DeviceStatus},
};

/// How long after its allocation a device may take to meet its binding conditions.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// For at most this much longer.
    Waiting(Duration),
    Failed,
}

pub fn readiness(allocation: &Allocation, statuses: &[DeviceStatus], now: Timestamp) -> Readiness {
    let mut is_ready = true;
    for result in allocation.devices.results.iter().filter(|it| !it.binding_conditions.is_empty()) {
        let status = statuses.iter().find(|it| {
            (&it.driver, &it.pool, &it.device) == (&result.driver, &result.pool, &result.device)
                && it.share_id.as_ref().is_none_or(|id| Some(id) == result.share_id.as_ref())
        });
        let holds = |condition: &String| status.is_some_and(|it| it.conditions.is_true(condition));
        if result.binding_failure_conditions.iter().any(holds) {
            return Readiness::Failed;
        }
        is_ready &= result.binding_conditions.iter().all(holds);
    }
    let waited = now.duration_since(allocation.allocation_timestamp.unwrap_or(now)).try_into().unwrap_or_default();
    match PATIENCE.saturating_sub(waited) {
        _ if is_ready => Readiness::Ready,
        Duration::ZERO => Readiness::Failed,
        left => Readiness::Waiting(left),
    }
}
