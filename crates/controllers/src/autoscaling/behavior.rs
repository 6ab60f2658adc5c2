//! Damps what the metrics ask for: first by stabilization windows, and then by limits on the size and the rate.

use jiff::{SignedDuration, Timestamp};

use super::model::{AutoscalerSpec, Policy, Rules};

const DEFAULT_DOWN_WINDOW_SECONDS: i32 = 300;
/// The longest period that a policy can state.
const MAX_PERIOD_SECONDS: i32 = 1800;

/// What one autoscaler has lately recommended and done.
#[derive(Default)]
pub struct History {
    recommendations: Vec<(Timestamp, i32)>,
    /// The replicas that were added, or if negative removed.
    changes: Vec<(Timestamp, i32)>,
}

fn recent(entries: &[(Timestamp, i32)], seconds: i32, now: Timestamp) -> impl Iterator<Item = i32> {
    let window = SignedDuration::from_secs(seconds.into());
    entries.iter().filter(move |(time, _)| now.duration_since(*time) < window).map(|(_, value)| *value)
}

fn forget(entries: &mut Vec<(Timestamp, i32)>, seconds: i32, now: Timestamp) {
    entries.retain(|(time, _)| now.duration_since(*time).as_secs() < seconds.into());
}

impl History {
    /// The size that is first seen counts as recommended, so that a restart does not cut a window short.
    pub fn begin(&mut self, present: i32, now: Timestamp) {
        if self.recommendations.is_empty() {
            self.recommendations.push((now, present));
        }
    }

    pub fn record_change(&mut self, change: i32, now: Timestamp) {
        forget(&mut self.changes, MAX_PERIOD_SECONDS, now);
        self.changes.push((now, change));
    }

    /// Records a recommendation, and gives the part of it that has held for its whole window.
    pub fn stabilize(&mut self, spec: &AutoscalerSpec, present: i32, wanted: i32, now: Timestamp) -> i32 {
        let behavior = spec.behavior.as_ref();
        let up = behavior.and_then(|it| it.scale_up.stabilization_window_seconds).unwrap_or(0);
        let down =
            behavior.and_then(|it| it.scale_down.stabilization_window_seconds).unwrap_or(DEFAULT_DOWN_WINDOW_SECONDS);
        let least = recent(&self.recommendations, up, now).fold(wanted, i32::min);
        let most = recent(&self.recommendations, down, now).fold(wanted, i32::max);
        forget(&mut self.recommendations, up.max(down), now);
        self.recommendations.push((now, wanted));
        if behavior.is_some() { present.clamp(least, most) } else { most }
    }

    /// The size that may be set now, and the reason if that is not the wanted one. `present` is within the bounds, or zero.
    pub fn limit(
        &self,
        spec: &AutoscalerSpec,
        present: i32,
        wanted: i32,
        now: Timestamp,
    ) -> (i32, Option<&'static str>) {
        let (floor, ceiling) = match &spec.behavior {
            Some(it) => (self.reach(&it.scale_down, -1, present, now), self.reach(&it.scale_up, 1, present, now)),
            None => (0, present.saturating_mul(2).max(4)),
        };
        match () {
            () if wanted > ceiling && ceiling < spec.max_replicas => (ceiling, Some("ScaleUpLimit")),
            () if wanted > spec.max_replicas => (spec.max_replicas, Some("TooManyReplicas")),
            () if wanted < floor && floor > spec.min_replicas => (floor, Some("ScaleDownLimit")),
            () if wanted < spec.min_replicas => (spec.min_replicas, Some("TooFewReplicas")),
            () => (wanted, None),
        }
    }

    /// The furthest size that the policies allow in a direction, which is 1 or -1.
    fn reach(&self, rules: &Rules, direction: i32, present: i32, now: Timestamp) -> i32 {
        let (present, sign) = (f64::from(present), f64::from(direction));
        let room = |policy: &Policy| {
            let start = present - recent(&self.changes, policy.period_seconds, now).map(f64::from).sum::<f64>();
            let step = sign * f64::from(policy.value);
            let end = if policy.r#type == "Pods" { start + step } else { start * (1.0 + step / 100.0) };
            (sign * (end - present)).ceil().max(0.0)
        };
        let rooms = rules.policies.iter().map(room);
        let room = match rules.select_policy.as_str() {
            "Disabled" => None,
            "Min" => rooms.reduce(f64::min),
            _ => rooms.reduce(f64::max),
        };
        (present + sign * room.unwrap_or(0.0)) as i32
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::at;

    #[test]
    fn windows_and_policies_damp_the_recommendations() {
        let policy = |r#type: &str, value: i32| json!({"type": r#type, "value": value, "periodSeconds": 120});
        let rules = |window: i32, select: &str| {
            let rules = json!({"stabilizationWindowSeconds": window, "selectPolicy": select, "policies": [policy("Pods", 2), policy("Percent", 50)]});
            json!({"scaleUp": rules, "scaleDown": rules})
        };
        let cases: [(_, _, &[i32], _); 9] = [
            // (rule, behavior, what is wanted each minute of a target of 10, the sizes)
            ("the default doubles", json!(null), &[99, 99, 99], "20 ScaleUpLimit, 40 ScaleUpLimit, 50 TooManyReplicas"),
            (
                "and shrinks after five minutes",
                json!(null),
                &[1, 6, 1, 1, 1, 1, 1],
                "10, 10, 10, 10, 10, 6, 2 TooFewReplicas",
            ),
            (
                "the larger step, once a period",
                rules(0, "Max"),
                &[99, 99, 99],
                "15 ScaleUpLimit, 15 ScaleUpLimit, 23 ScaleUpLimit",
            ),
            ("the smaller", rules(0, "Min"), &[99, 11], "12 ScaleUpLimit, 11"),
            ("downward", rules(0, "Max"), &[3, 3, 3], "5 ScaleDownLimit, 5 ScaleDownLimit, 3"),
            ("a step down leaves more room up", rules(0, "Min"), &[8, 99], "8, 12 ScaleUpLimit"),
            ("disabled", rules(0, "Disabled"), &[99, 3], "10 ScaleUpLimit, 10 ScaleDownLimit"),
            ("a window takes the least rise", rules(120, "Max"), &[14, 12, 13, 13], "10, 10, 12, 13"),
            ("and ignores flapping", rules(120, "Max"), &[14, 6, 14, 6], "10, 10, 10, 10"),
        ];
        for (rule, behavior, wishes, expected) in cases {
            let spec =
                serde_json::from_value(json!({"minReplicas": 2, "maxReplicas": 50, "behavior": behavior})).unwrap();
            let (mut history, mut present, mut sizes) = (History::default(), 10, Vec::new());
            for (minute, wanted) in wishes.iter().enumerate() {
                let now = at(&format!("00:{minute:02}:00"));
                history.begin(present, now);
                let stable = history.stabilize(&spec, present, *wanted, now);
                let (size, reason) = history.limit(&spec, present, stable, now);
                history.record_change(size - present, now);
                present = size;
                sizes.push(format!("{size} {}", reason.unwrap_or_default()).trim().to_owned());
            }
            assert_eq!(sizes.join(", "), expected, "{rule}");
        }
    }
}
