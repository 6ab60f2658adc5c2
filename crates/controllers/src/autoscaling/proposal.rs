//! How many replicas one metric asks for.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kelson_meta::{
    Quantity,
    QuantityFormat::{self, BinarySi, DecimalSi},
};
use kelson_table::{Gate, Profile};

use super::{
    metrics::{Sample, Samples, thousandths},
    model::{Behavior, Current, Metric, Rules, Scale, Source, Target},
};
use crate::objects::{Conditions, Phase, Pod};

/// A metric this near to its target asks for no change, unless the autoscaler's behavior says otherwise.
const TOLERANCE: f64 = 0.1;
/// For so long after its start, a pod's CPU may be that of starting up.
const WARM_UP: SignedDuration = SignedDuration::from_mins(5);
/// A pod that turned unready this soon after its start has never been ready.
const FIRST_READINESS: SignedDuration = SignedDuration::from_secs(30);

pub struct Proposal {
    pub replicas: i32,
    pub current: Current,
}

pub struct Workload<'a> {
    pub scale: &'a Scale,
    pub pods: &'a [Arc<Pod>],
    pub behavior: Option<&'a Behavior>,
    pub profile: Profile,
    pub now: Timestamp,
}

/// A pod's usage and its request, in thousandths. The request is zero unless the target is a utilization.
type Load = (i128, i128);

impl Workload<'_> {
    pub fn propose(&self, metric: &Metric, samples: &Samples) -> Result<Proposal, String> {
        match metric.parts() {
            (source @ (Source::Resource { .. } | Source::Pods(_)), target) => self.by_pod(source, target, samples),
            (_, target) => self.by_total(target, samples.values().map(|sample| sample.value).sum()),
        }
    }

    fn by_total(&self, target: &Target, total: i128) -> Result<Proposal, String> {
        if target.average_value.is_some() && (target.r#type == "AverageValue" || target.value.is_none()) {
            let (present, wanted) = (self.scale.status.replicas, total as f64 / goal(&target.average_value)? as f64);
            let replicas = if self.tolerates(wanted / f64::from(present)) { present } else { wanted.ceil() as i32 };
            let average = (total as f64 / f64::from(present.max(1))).ceil() as i128;
            return Ok(Proposal {
                replicas,
                current: Current { average_value: text(average, DecimalSi), ..Current::default() },
            });
        }
        let ratio = total as f64 / goal(&target.value)? as f64;
        let ready = self.pods.iter().filter(|pod| pod.status.phase == Phase::Running && pod.is_ready()).count();
        let replicas = match () {
            () if self.scale.spec.replicas == 0 => times(ratio, 1),
            () if self.tolerates(ratio) => self.scale.spec.replicas,
            () if self.pods.is_empty() => return Err("the target has no pods".into()),
            () => times(ratio, ready),
        };
        Ok(Proposal { replicas, current: Current { value: text(total, DecimalSi), ..Current::default() } })
    }

    fn by_pod(&self, source: Source, target: &Target, samples: &Samples) -> Result<Proposal, String> {
        let (resource, container) = match source {
            Source::Resource { name, container } => (name, container),
            _ => ("", None),
        };
        let is_utilization = target.average_value.is_none() && !resource.is_empty();
        let goal = match target.average_utilization.filter(|_| is_utilization) {
            Some(percent) => percent.max(1).into(),
            None => goal(&target.average_value)?,
        };
        let (mut loads, mut unready, mut unmeasured) = (Vec::<Load>::new(), Vec::new(), Vec::new());
        let has_container = |pod: &Pod| container.is_none_or(|name| pod.lasting_containers().any(|it| it.name == name));
        let counts = |pod: &Pod| !pod.metadata.is_deleting() && pod.status.phase != Phase::Failed && has_container(pod);
        for pod in self.pods.iter().filter(|pod| counts(pod)) {
            let request = if is_utilization { request(pod, resource, container, self.profile)? } else { 0 };
            match samples.get(&pod.metadata.name) {
                _ if pod.status.phase == Phase::Pending => unready.push(request),
                None => unmeasured.push(request),
                Some(sample) if resource == "cpu" && self.is_warming_up(pod, sample) => unready.push(request),
                Some(sample) => loads.push((sample.value, request)),
            }
        }
        let sum = |loads: &[Load]| loads.iter().fold((0, 0), |sum, load| (sum.0 + load.0, sum.1 + load.1));
        let level = |loads: &[Load]| match sum(loads) {
            (used, requested) if is_utilization => {
                (used * 100).checked_div(requested).ok_or("the pods request none of it")
            }
            (used, _) => Ok(used / loads.len() as i128),
        };
        if loads.is_empty() {
            return Err("no ready pod has a sample".into());
        }
        let measured = level(&loads)?;
        let current = Current {
            average_value: text(
                sum(&loads).0 / loads.len() as i128,
                if resource == "memory" { BinarySi } else { DecimalSi },
            ),
            average_utilization: is_utilization.then(|| measured.try_into().unwrap_or(i32::MAX)),
            value: None,
        };

        // The pods without a usable sample are assumed to speak against the change.
        let (ratio, with_samples) = (measured as f64 / goal as f64, loads.len());
        if ratio > 1.0 {
            loads.extend(unmeasured.iter().chain(&unready).map(|request| (0, *request)));
        } else if ratio < 1.0 {
            let busy = |request: i128| if is_utilization { request * goal.max(100) / 100 } else { goal };
            loads.extend(unmeasured.iter().map(|request| (busy(*request), *request)));
        }
        let (cautious, present) = (level(&loads)? as f64 / goal as f64, self.scale.spec.replicas);
        let replicas = match times(cautious, loads.len()) {
            _ if self.tolerates(cautious) || (cautious > 1.0) != (ratio > 1.0) => present,
            wanted if loads.len() == with_samples => wanted,
            wanted if cautious > 1.0 => wanted.max(present),
            wanted => wanted.min(present),
        };
        Ok(Proposal { replicas, current })
    }

    fn tolerates(&self, ratio: f64) -> bool {
        let behavior = self.behavior.filter(|_| self.profile.is_on(Gate::HPAConfigurableTolerance));
        let tolerance = |rules: Option<&Rules>| {
            let stated = rules.and_then(|rules| Quantity::parse(rules.tolerance.as_deref()?).ok());
            stated.map_or(TOLERANCE, |stated| stated.as_f64())
        };
        let (down, up) = (tolerance(behavior.map(|it| &it.scale_down)), tolerance(behavior.map(|it| &it.scale_up)));
        (1.0 - down..=1.0 + up).contains(&ratio)
    }

    fn is_warming_up(&self, pod: &Pod, sample: &Sample) -> bool {
        let Some((ready, start)) = pod.status.conditions.of_type("Ready").zip(pod.status.start_time) else {
            return true;
        };
        let (is_unready, changed) = (ready.status == "False", ready.last_transition_time.unwrap_or_default());
        if self.now.duration_since(start) < WARM_UP {
            is_unready || sample.since < changed
        } else {
            is_unready && changed.duration_since(start) < FIRST_READINESS
        }
    }
}

fn request(pod: &Pod, resource: &str, container: Option<&str>, profile: Profile) -> Result<i128, String> {
    let is_whole = container.is_none() && profile.is_on(Gate::PodLevelResources);
    if let Some(whole) = pod.spec.resources.requests.get(resource).filter(|_| is_whole) {
        let amounts = [Some(whole), pod.spec.overhead.get(resource)];
        return Ok(amounts.into_iter().flatten().filter_map(|amount| thousandths(amount)).sum());
    }
    let counted = pod.lasting_containers().filter(|it| container.is_none_or(|name| it.name == name));
    let requests = counted.map(|it| {
        let request = it.resources.requests.get(resource).and_then(|amount| thousandths(amount));
        request.ok_or_else(|| {
            format!("missing request for {resource} in container {} of Pod {}", it.name, pod.metadata.name)
        })
    });
    requests.sum()
}

fn goal(stated: &Option<String>) -> Result<i128, String> {
    let goal = stated.as_deref().and_then(thousandths).filter(|goal| *goal > 0);
    goal.ok_or_else(|| "its target has no value that suits this type of metric".into())
}

fn times(ratio: f64, pods: usize) -> i32 {
    (ratio * pods as f64).ceil() as i32
}

fn text(thousandths: i128, format: QuantityFormat) -> Option<String> {
    let bounded = thousandths.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Some(Quantity::from_milli(bounded, format).to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{at, object};

    /// Each word is a pod that requests 100m, or the total: its usage in thousandths or `-`, and perhaps `:STATE`.
    fn propose(metric: &Value, words: &str) -> Result<i32, String> {
        let (mut pods, mut samples) = (Vec::new(), Samples::new());
        for (number, word) in words.split(' ').enumerate() {
            let (usage, state) = word.split_once(':').unwrap_or((word, "Running"));
            let (phase, start, ready, changed) = match state {
                "new" => ("Running", "00:58:00", "True", "00:59:45"),
                "never-ready" => ("Running", "00:00:00", "False", "00:00:00"),
                "once-ready" => ("Running", "00:00:00", "False", "00:30:00"),
                phase => (phase, "00:00:00", "True", "00:00:10"),
            };
            let ready = json!({"type": "Ready", "status": ready, "lastTransitionTime": at(changed)});
            pods.push(object(json!({
                "metadata": {"name": number.to_string()},
                "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "100m"}}}]},
                "status": {"phase": phase, "startTime": at(start), "conditions": [ready]},
            })));
            samples.extend(usage.parse().map(|value| (number.to_string(), Sample { value, since: at("00:59:30") })));
        }
        let scale = object(json!({"spec": {"replicas": pods.len()}, "status": {"replicas": pods.len()}}));
        let workload =
            Workload { scale: &scale, pods: &pods, behavior: None, profile: Profile::default(), now: at("01:00:00") };
        workload.propose(&object(metric.clone()), &samples).map(|proposal| proposal.replicas)
    }

    #[test]
    fn a_total_counts_from_zero_and_each_direction_has_its_tolerance() {
        let (value, average) = (json!({"value": "100m"}), json!({"averageValue": "10m"}));
        let cases = [
            // (rule, target, size, total, whether the tolerances count, expected)
            ("a value wakes the target", &value, 0, 250, true, 3),
            ("even within the tolerance", &value, 0, 100, true, 1),
            ("so does an average", &average, 0, 35, true, 4),
            ("nothing to do", &average, 0, 0, true, 0),
            ("a narrow tolerance upward", &average, 10, 102, true, 11),
            ("a wide one downward", &average, 10, 60, true, 10),
            ("past it", &average, 10, 40, true, 4),
            ("not while the gate is off", &average, 10, 102, false, 10),
        ];
        let behavior = object(json!({"scaleUp": {"tolerance": "10m"}, "scaleDown": {"tolerance": "500m"}}));
        for (rule, target, size, total, is_on, expected) in cases {
            let scale = object(json!({"spec": {"replicas": size}, "status": {"replicas": size}}));
            let profile = Profile::default().with(Gate::HPAConfigurableTolerance, is_on);
            let workload =
                Workload { scale: &scale, pods: &[], behavior: Some(&behavior), profile, now: at("00:00:00") };
            assert_eq!(workload.by_total(&object(target.clone()), total).map(|it| it.replicas), Ok(expected), "{rule}");
        }
    }

    #[test]
    fn a_metric_asks_for_replicas_in_proportion() {
        let half = |name: &str| json!({"resource": {"name": name, "target": {"averageUtilization": 50}}});
        let (cpu, memory) = (half("cpu"), half("memory"));
        let pods = json!({"type": "Pods", "pods": {"target": {"averageValue": "50m"}}});
        let total = json!({"type": "Object", "object": {"target": {"value": "50m"}}});
        let average = json!({"type": "External", "external": {"target": {"averageValue": "50m"}}});
        let cases = [
            ("twice the target", &cpu, "100 100", Ok(4)),
            ("within the tolerance", &cpu, "55 55", Ok(2)),
            ("half of it", &cpu, "25 25 25 25", Ok(2)),
            ("an unmeasured pod is idle on the way up", &cpu, "100 -", Ok(2)),
            ("and busy on the way down", &cpu, "10 10 10 -", Ok(3)),
            ("it never turns the change round", &cpu, "40 -", Ok(2)),
            ("a pending pod is idle on the way up", &cpu, "150 900:Pending", Ok(3)),
            ("and left out on the way down", &cpu, "25 25 -:Pending", Ok(1)),
            ("a failed pod is left out", &cpu, "50 900:Failed", Ok(2)),
            ("a sample from before readiness is not used", &cpu, "50 900:new", Ok(2)),
            ("nor one of a pod that never was ready", &cpu, "50 900:never-ready", Ok(2)),
            ("but one of a pod that was", &cpu, "50 150:once-ready", Ok(4)),
            ("no samples", &cpu, "- -", Err("no ready pod has a sample")),
            ("no request", &memory, "1", Err("missing request for memory in container app of Pod 0")),
            ("only CPU has a warm-up", &pods, "50 150:new", Ok(4)),
            ("an unmeasured pod is at the target", &pods, "10 10 10 -", Ok(2)),
            ("a total scales the ready pods", &total, "100 - -:once-ready", Ok(4)),
            ("an average divides it", &average, "220 -", Ok(5)),
            ("a huge one does not wrap", &average, "9223372036854775807 9223372036854775807", Ok(i32::MAX)),
        ];
        for (rule, metric, words, expected) in cases {
            assert_eq!(propose(metric, words), expected.map_err(String::from), "{rule}");
        }
    }
}
