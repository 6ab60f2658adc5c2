//! One look at an autoscaler: the size that its target should have, and the status and Events that say why.

use jiff::Timestamp;
use kelson_table::{Gate, Profile};

use super::{
    behavior::History,
    model::{Autoscaler, AutoscalerStatus},
    proposal::Proposal,
};
use crate::{
    objects::{Condition, Conditions, set_condition, whole_seconds},
    runtime::{Patch, Plan},
};

const ABLE: &str = "AbleToScale";
const ACTIVE: &str = "ScalingActive";
const LIMITED: &str = "ScalingLimited";
/// Tells a target that the autoscaler has emptied from one that a user has switched off.
const AT_ZERO: &str = "ScaledToZero";

/// A reason, and a message.
pub type Problem = (&'static str, String);
/// What each metric asks for, unless the target's pods cannot be told.
pub type Proposals = Result<Vec<Result<Proposal, String>>, Problem>;

pub struct Resize {
    pub replicas: i32,
    why: String,
}

pub struct Review<'a> {
    autoscaler: &'a Autoscaler,
    status: AutoscalerStatus,
    events: Plan,
    profile: Profile,
    now: Timestamp,
}

impl<'a> Review<'a> {
    pub fn new(autoscaler: &'a Autoscaler, profile: Profile, now: Timestamp) -> Self {
        Self { autoscaler, status: autoscaler.status.clone(), events: Plan::new(), profile, now }
    }

    /// A running target outside the bounds is brought within them whatever the metrics say.
    pub fn needs_metrics(&self, present: i32) -> bool {
        match present {
            0 => self.profile.is_on(Gate::HPAScaleToZero) && self.status.conditions.is_true(AT_ZERO),
            _ => (self.autoscaler.spec.min_replicas..=self.autoscaler.spec.max_replicas).contains(&present),
        }
    }

    pub fn lacks_target(&mut self, error: &str) {
        self.fail(ABLE, ("FailedGetScale", format!("The target's scale cannot be read: {error}")));
    }

    pub fn decide(&mut self, present: i32, proposals: Proposals, history: &mut History) -> Option<Resize> {
        let spec = &self.autoscaler.spec;
        history.begin(present, self.now);
        self.set(ABLE, true, "SucceededGetScale", "The target's scale was read");
        self.status.current_replicas = present;
        self.status.current_metrics.clear();
        let generation = self.autoscaler.metadata.generation;
        self.status.observed_generation = self.profile.is_on(Gate::HPAGeneration).then_some(generation);
        if present > 0 && self.status.conditions.is_true(AT_ZERO) {
            self.note_size(present);
        }
        let resize = if self.needs_metrics(present) {
            let Resize { replicas, why } = self.combine(present, proposals)?;
            Resize { replicas: self.damp(present, replicas, history), why }
        } else if present == 0 {
            self.set(ACTIVE, false, "ScalingDisabled", "A target with no replicas is left alone");
            Resize { replicas: 0, why: String::new() }
        } else {
            let why = "the size was outside minReplicas and maxReplicas".into();
            Resize { replicas: present.max(spec.min_replicas).min(spec.max_replicas), why }
        };
        self.status.desired_replicas = resize.replicas;
        (resize.replicas != present).then_some(resize)
    }

    /// The most that any metric asks for. While one cannot be read, the others may raise the size but not lower it.
    fn combine(&mut self, present: i32, proposals: Proposals) -> Option<Resize> {
        let proposals = proposals.map_err(|problem| self.fail(ACTIVE, problem)).ok()?;
        let (mut highest, mut first_problem) = (None::<(i32, &str)>, None);
        for (metric, proposal) in self.autoscaler.spec.metrics.iter().zip(&proposals) {
            self.status.current_metrics.push(metric.status(proposal.as_ref().ok().map(|it| &it.current)));
            match proposal {
                Ok(it) if highest.is_none_or(|(most, _)| it.replicas > most) => {
                    highest = Some((it.replicas, metric.name()))
                }
                Ok(_) => {}
                Err(error) => {
                    let problem =
                        (metric.failure_reason(), format!("The metric {} cannot be used: {error}", metric.name()));
                    self.warn(problem.0, &problem.1);
                    first_problem.get_or_insert(problem);
                }
            }
        }
        if let Some((reason, message)) = first_problem.filter(|_| highest.is_none_or(|(most, _)| most < present)) {
            self.set(ACTIVE, false, reason, &message);
            self.warn("FailedComputeMetricsReplicas", &message);
            return None;
        }
        let (replicas, name) = highest?;
        self.set(ACTIVE, true, "ValidMetricFound", &format!("The size follows the metric {name}"));
        let why = if replicas > present {
            format!("{name} is above its target")
        } else {
            "all metrics are below their targets".into()
        };
        Some(Resize { replicas, why })
    }

    fn damp(&mut self, present: i32, wanted: i32, history: &mut History) -> i32 {
        let spec = &self.autoscaler.spec;
        let stable = history.stabilize(spec, present, wanted, self.now);
        let (reason, message) = match () {
            () if stable == wanted => ("ReadyForNewScale", "No earlier recommendation stands in the way"),
            () if wanted >= present && spec.behavior.is_some() => {
                ("ScaleUpStabilized", "A recent, lower recommendation still holds")
            }
            () => ("ScaleDownStabilized", "A recent, higher recommendation still holds"),
        };
        self.set(ABLE, true, reason, message);
        // Without the gate, nothing would bring an emptied target back.
        let least = spec.min_replicas.max((!self.profile.is_on(Gate::HPAScaleToZero)).into());
        let (allowed, limit) = match history.limit(spec, present, stable, self.now) {
            (allowed, _) if allowed < least => (least, Some("TooFewReplicas")),
            limited => limited,
        };
        match limit {
            Some(reason) => {
                self.set(LIMITED, true, reason, &format!("The metrics ask for a size beyond the limit of {allowed}"))
            }
            None => self.set(LIMITED, false, "DesiredWithinRange", "The size that the metrics ask for is allowed"),
        }
        allowed
    }

    pub fn resized(&mut self, Resize { replicas, why }: Resize, outcome: Result<(), &str>, history: &mut History) {
        if let Err(error) = outcome {
            let message = format!("The target cannot be resized to {replicas}: {error}");
            self.status.desired_replicas = self.autoscaler.status.desired_replicas;
            self.set(ABLE, false, "FailedUpdateScale", &message);
            return self.warn("FailedRescale", &message);
        }
        history.record_change(replicas.saturating_sub(self.status.current_replicas), self.now);
        self.status.last_scale_time = Some(whole_seconds(self.now));
        self.set(ABLE, true, "SucceededRescale", &format!("The target was resized to {replicas}"));
        if self.profile.is_on(Gate::HPAScaleToZero) {
            self.note_size(replicas);
        }
        let message = format!("New size: {replicas}; reason: {why}");
        self.events = std::mem::take(&mut self.events).note(self.autoscaler, "SuccessfulRescale", message);
    }

    fn note_size(&mut self, replicas: i32) {
        match replicas {
            0 => self.set(AT_ZERO, true, AT_ZERO, "The autoscaler emptied the target, and will bring it back"),
            _ => self.set(AT_ZERO, false, "NotScaledToZero", "The autoscaler has not emptied the target"),
        }
    }

    /// A conflict would bring the next look forward, and with it the next step in size, so any version will do.
    pub fn report(self) -> Plan {
        let patch = Patch::status_change(&self.autoscaler.status, &self.status).map(Patch::any_version);
        self.events.patch(self.autoscaler, patch)
    }

    fn fail(&mut self, condition: &str, (reason, message): Problem) {
        self.set(condition, false, reason, &message);
        self.warn(reason, &message);
    }

    fn set(&mut self, r#type: &str, holds: bool, reason: &str, message: &str) {
        let condition =
            Condition::new(r#type, holds, reason, message).after(&self.autoscaler.status.conditions, self.now);
        set_condition(&mut self.status.conditions, condition);
    }

    fn warn(&mut self, reason: &'static str, message: &str) {
        self.events = std::mem::take(&mut self.events).warn(self.autoscaler, reason, message);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    fn autoscaler() -> Autoscaler {
        let metrics = json!([{"type": "Resource", "resource": {"name": "cpu"}}, {"type": "External"}]);
        object(json!({"spec": {"minReplicas": 2, "maxReplicas": 9, "metrics": metrics}}))
    }

    fn review(autoscaler: &Autoscaler, present: i32, asked: [Option<i32>; 2], is_refused: bool) -> Review<'_> {
        let (mut review, mut history) =
            (Review::new(autoscaler, Profile::default(), at("00:00:00")), History::default());
        let proposal = |asked: Option<i32>| {
            asked.map(|replicas| Proposal { replicas, current: <_>::default() }).ok_or_else(String::new)
        };
        if let Some(resize) = review.decide(present, Ok(asked.map(proposal).into()), &mut history) {
            review.resized(resize, if is_refused { Err("no") } else { Ok(()) }, &mut history);
        }
        review
    }

    #[test]
    fn the_highest_metric_decides_within_the_bounds() {
        let (unread, stuck) =
            ("warn FailedGetExternalMetric", "warn FailedComputeMetricsReplicas; patch desiredReplicas=0");
        let cases = [
            (
                "the highest",
                4,
                [Some(5), Some(6)],
                false,
                "note 6; patch desiredReplicas=6 SucceededRescale lastScaleTime".into(),
            ),
            ("too many", 8, [Some(5), Some(20)], false, "note 9; patch TooManyReplicas".into()),
            ("not down at once", 4, [Some(2), Some(2)], false, "patch desiredReplicas=4 ScaleDownStabilized".into()),
            ("up without one metric", 4, [Some(5), None], false, format!("{unread}; note 5; patch ValidMetricFound")),
            ("but not down", 4, [Some(2), None], false, format!("{unread}; {stuck} FailedGetExternalMetric")),
            ("without any", 4, [None, None], false, format!("warn; {unread}; {stuck} FailedGetResourceMetric")),
            ("below the bounds", 1, [None, None], false, "note 2; patch desiredReplicas=2".into()),
            ("above them", 12, [None, None], false, "note 9; patch desiredReplicas=9".into()),
            ("switched off", 0, [Some(5), Some(5)], false, "patch ScalingDisabled".into()),
            (
                "refused",
                1,
                [None, None],
                true,
                "warn FailedRescale; patch desiredReplicas=0 FailedUpdateScale".to_owned(),
            ),
        ];
        for (rule, present, asked, is_refused, expected) in cases {
            assert_plan(review(&autoscaler(), present, asked, is_refused).report(), &expected, rule);
        }
    }

    #[test]
    fn only_a_target_that_the_autoscaler_emptied_comes_back() {
        let cases = [
            // (rule, gate, minimum, emptied by it, size, asked, expected)
            ("it empties", true, 0, false, 2, 0, "note 0; patch reason:ScaledToZero observedGeneration=7"),
            ("and stays so", true, 0, true, 0, 0, "patch desiredReplicas=0 reason:ScaledToZero"),
            ("and wakes", true, 0, true, 0, 3, "note 3; patch NotScaledToZero"),
            ("a higher minimum wakes it", true, 6, true, 0, 0, "note 6; patch TooFewReplicas"),
            ("past the limit of one step", true, 6, true, 0, 8, "note 6; patch TooFewReplicas"),
            ("a user woke it", true, 0, true, 2, 2, "patch NotScaledToZero"),
            ("a user switched it off", true, 0, false, 0, 3, "patch ScalingDisabled"),
            ("without the gate it keeps one", false, 0, false, 2, 0, "note 1; patch TooFewReplicas"),
            ("and wakes none", false, 0, true, 0, 3, "patch ScalingDisabled"),
        ];
        for (rule, is_on, least, was_emptied, present, replicas, expected) in cases {
            let behavior = json!({
                "scaleUp": {"policies": [{"type": "Pods", "value": 4}]},
                "scaleDown": {"stabilizationWindowSeconds": 0, "policies": [{"type": "Percent", "value": 100}]},
            });
            let condition = was_emptied.then(|| json!({"type": AT_ZERO, "status": "True", "reason": AT_ZERO}));
            let autoscaler = object(json!({
                "metadata": {"generation": 7},
                "spec": {"minReplicas": least, "maxReplicas": 9, "metrics": [{"type": "External"}], "behavior": behavior},
                "status": {"conditions": condition.as_slice()},
            }));
            let profile = Profile::default().with(Gate::HPAScaleToZero, is_on);
            let (mut review, mut history) = (Review::new(&autoscaler, profile, at("00:00:00")), History::default());
            let proposal = Proposal { replicas, current: <_>::default() };
            if let Some(resize) = review.decide(present, Ok(vec![Ok(proposal)]), &mut history) {
                review.resized(resize, Ok(()), &mut history);
            }
            assert_plan(review.report(), expected, rule);
        }
    }

    #[test]
    fn a_settled_autoscaler_is_not_written() {
        let status = review(&autoscaler(), 4, [Some(4); 2], false).status;
        assert_plan(review(&Autoscaler { status, ..autoscaler() }, 4, [Some(4); 2], false).report(), "", "settled");
    }
}
