//! One look at an autoscaler: the size that its target should have, and the status and Events that say why.

use jiff::Timestamp;

use super::{
    behavior::History,
    model::{Autoscaler, AutoscalerStatus},
    proposal::Proposal,
};
use crate::{
    objects::{Condition, set_condition, whole_seconds},
    runtime::{Patch, Plan},
};

const ABLE: &str = "AbleToScale";
const ACTIVE: &str = "ScalingActive";
const LIMITED: &str = "ScalingLimited";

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
    now: Timestamp,
}

/// A target outside the bounds is brought within them whatever the metrics say.
pub fn needs_metrics(autoscaler: &Autoscaler, present: i32) -> bool {
    (autoscaler.spec.min_replicas..=autoscaler.spec.max_replicas).contains(&present)
}

impl<'a> Review<'a> {
    pub fn new(autoscaler: &'a Autoscaler, now: Timestamp) -> Self {
        Self { autoscaler, status: autoscaler.status.clone(), events: Plan::new(), now }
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
        let resize = if needs_metrics(self.autoscaler, present) {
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
        let (allowed, limit) = history.limit(spec, present, stable, self.now);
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
        let message = format!("New size: {replicas}; reason: {why}");
        self.events = std::mem::take(&mut self.events).note(self.autoscaler, "SuccessfulRescale", message);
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
        let (mut review, mut history) = (Review::new(autoscaler, at("00:00:00")), History::default());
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
    fn a_settled_autoscaler_is_not_written() {
        let status = review(&autoscaler(), 4, [Some(4); 2], false).status;
        assert_plan(review(&Autoscaler { status, ..autoscaler() }, 4, [Some(4); 2], false).report(), "", "settled");
    }
}
