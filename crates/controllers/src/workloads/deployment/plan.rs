//! What a Deployment does to its ReplicaSets, in three stages. Each stage sees the writes of the one before.

use std::sync::Arc;

use jiff::Timestamp;
use kelson_table::{Profile, Version};

use super::{
    model::Deployment,
    revisions::{self, DESIRED_REPLICAS, MAX_REPLICAS, REVISION, number},
    sizing::{self, Size},
    status::{self, Sets, Start},
};
use crate::{
    objects::Meta,
    runtime::{Kind, Patch, Plan},
    typed::Partial,
    workloads::{PodBound, hash, replica_set::ReplicaSet, seconds_after, up_to},
};

const HASH_LABEL: &str = "pod-template-hash";

pub fn sort_sets(deployment: &Deployment, mut old: Vec<Arc<ReplicaSet>>) -> Sets {
    old.sort_by_key(|set| (set.metadata.creation_timestamp, number(&set.metadata, REVISION)));
    let is_new = |set: &Arc<ReplicaSet>| set.spec.template.equals_but_for_label(&deployment.spec.template, HASH_LABEL);
    let new = old.iter().position(is_new).map(|at| old.remove(at));
    Sets { old, new, started: None }
}

/// Makes the set that already has the template the latest revision, which is all that a rollback takes.
pub fn promote(deployment: &Deployment, sets: &Sets) -> (Plan, Option<Start>) {
    let Some(set) = &sets.new else { return (Plan::new(), None) };
    let mut annotations = revisions::as_latest(deployment, &set.metadata, &sets.old);
    annotations.retain(|key, value| set.metadata.annotation(key) != Some(value));
    let seconds = deployment.spec.min_ready_seconds;
    if annotations.is_empty() && set.spec.min_ready_seconds == seconds {
        return (Plan::new(), None);
    }
    let body = fields!(apps::v1::ReplicaSet { metadata.annotations: annotations, spec.min_ready_seconds: seconds });
    let started = annotations.contains_key(REVISION).then_some(Start::Promoted);
    (Plan::new().patch(&**set, Patch::merge(body).any_version()), started)
}

pub struct Resizing {
    pub create: Plan,
    pub scale: Plan,
}

/// `has_pods` tells whether a set has pods that have not finished, and `is_taken` whether a set has a name.
pub fn resize(
    deployment: &Deployment,
    sets: &Sets,
    has_pods: impl Fn(&ReplicaSet) -> bool,
    is_taken: impl Fn(&str) -> bool,
    version: Version,
) -> Resizing {
    let (spec, bounds, mut create) = (&deployment.spec, deployment.spec.bounds(), Plan::new());
    let mut sizes: Vec<Size> = sets.all().map(|set| size_of(set)).collect();
    let active = || sets.all().filter(|set| set.spec.replicas > 0);
    let is_outdated = |set: &ReplicaSet| number(&set.metadata, DESIRED_REPLICAS).is_some_and(|it| it != bounds.desired);
    let (is_scaled, mut is_shared_out) = (active().any(|set| is_outdated(set)), false);
    if spec.paused || is_scaled {
        let has_taken_over = |new: &Arc<ReplicaSet>| {
            new.spec.replicas == spec.replicas && new.status.available_replicas == spec.replicas && !is_outdated(new)
        };
        let is_split = active().count() > 1;
        if is_split && sets.new.as_ref().is_some_and(has_taken_over) {
            sizes[..sets.old.len()].fill(Size::default());
        } else if !is_split || !spec.recreates() || is_scaled {
            is_shared_out = is_split;
            // Ties go by age, and after a rollback the new set is not the youngest.
            let created = sets.new.as_ref().filter(|_| is_split).map(|new| new.metadata.creation_timestamp);
            let younger = sets.old.iter().filter(|old| created.is_some_and(|it| it < old.metadata.creation_timestamp));
            let younger = younger.count();
            let place = sizes.len().saturating_sub(younger + 1);
            sizes[place..].rotate_left(younger);
            sizing::rescale(bounds, &mut sizes);
            sizes[place..].rotate_right(younger);
        }
    } else {
        let mut new = sizes.split_off(sets.old.len()).pop().unwrap_or_default();
        let may_start = !spec.recreates() || sets.old.iter().all(|set| is_empty(set) && !has_pods(set));
        if spec.recreates() {
            sizes.fill(Size::default());
            new.replicas = if may_start { bounds.desired } else { new.replicas };
        } else {
            sizing::roll(bounds, &mut sizes, &mut new);
        }
        if sets.new.is_none() && may_start {
            create = create_set(deployment, sets, replicas_of(new), is_taken, version);
        }
        sizes.push(new);
    }
    let scale = |(set, size): (&Arc<ReplicaSet>, Size)| {
        // A set that keeps its size and looked outdated would keep the rollout from going on.
        let is_measured = set.spec.replicas > 0 && (is_shared_out || is_outdated(set));
        scale(deployment, set, replicas_of(size), is_measured)
    };
    let scale = sets.all().zip(sizes).map(scale).collect();
    Resizing { create, scale }
}

fn create_set(
    deployment: &Deployment,
    sets: &Sets,
    replicas: i32,
    is_taken: impl Fn(&str) -> bool,
    version: Version,
) -> Plan {
    let (meta, spec) = (&deployment.metadata, &deployment.spec);
    let recorded = deployment.status.collision_count.unwrap_or(0);
    let mut collisions = recorded;
    let (name, hash) =
        hash::free_name(meta, |count| hash::of_template(version, &spec.template, count), &mut collisions, is_taken);
    // The set waits for the next reconcile, whose status can then tell that it was created.
    if collisions != recorded {
        let counted = fields!(apps::v1::DeploymentStatus { collision_count: collisions });
        return Plan::new().patch(deployment, Patch::status(counted));
    }
    let template = spec.template.with_label(HASH_LABEL, &hash);
    let mut annotations = revisions::as_latest(deployment, &Meta::default(), &sets.old);
    annotations.extend(revisions::sized_for(spec.bounds()));
    let body = fields!(apps::v1::ReplicaSet {
        metadata.name: name,
        metadata.labels: template.labels,
        metadata.annotations: annotations,
        metadata.owner_references: [meta.as_controller(Deployment::RESOURCE)],
        spec.replicas: replicas,
        spec.min_ready_seconds: spec.min_ready_seconds,
        spec.selector: spec.selector,
        spec.selector.match_labels[HASH_LABEL]: hash,
        spec.template: template,
    });
    Plan::new().create::<ReplicaSet>(&meta.namespace, body).then(note_scaling(deployment, &name, 0, replicas))
}

/// A set notes the Deployment's bounds when its size changes, or `is_measured` by them.
fn scale(deployment: &Deployment, set: &ReplicaSet, replicas: i32, is_measured: bool) -> Plan {
    let annotations = revisions::sized_for(deployment.spec.bounds());
    let is_noted = annotations.iter().all(|(key, value)| set.metadata.annotation(key) == Some(value));
    if set.spec.replicas == replicas && (!is_measured || is_noted) {
        return Plan::new();
    }
    let body = fields!(apps::v1::ReplicaSet { metadata.annotations: annotations, spec.replicas: replicas });
    // The set's own controller writes its status all the time, which is no reason to fail.
    let scaled = Plan::new().patch(set, Patch::merge(body).any_version());
    scaled.then(note_scaling(deployment, &set.metadata.name, set.spec.replicas, replicas))
}

fn note_scaling(deployment: &Deployment, set: &str, from: i32, to: i32) -> Plan {
    if from == to {
        return Plan::new();
    }
    let message = format!("Scaled {} replica set {set} from {from} to {to}", if to > from { "up" } else { "down" });
    Plan::new().note(deployment, "ScalingReplicaSet", message)
}

/// Writes the status, and prunes the history when no rollout is under way.
pub fn report(
    deployment: &Deployment,
    sets: &Sets,
    has_pods: impl Fn(&ReplicaSet) -> bool,
    bound: PodBound,
    profile: Profile,
    now: Timestamp,
) -> Plan {
    let (mut status, mut plan) = (status::compute(deployment, sets, profile, now), Plan::new());
    let warning =
        bound.report(deployment, deployment.spec.replicas, &deployment.status.conditions, &mut status.conditions, now);
    let noted = deployment.metadata.annotation(REVISION);
    // An edit can overtake the first report, which would have noted the set that is now an old one.
    let was_overtaken = deployment.status.observed_generation == 0 && deployment.metadata.generation > 1;
    let current = sets.new.as_ref().or(sets.old.last().filter(|_| was_overtaken));
    let revision = current.and_then(|set| set.metadata.annotation(REVISION)).or(noted);
    if status != deployment.status || revision != noted {
        // Through the status, as any other change to an annotation would be a new generation.
        let body = fields!(apps::v1::Deployment {
            metadata.annotations[REVISION]: revision,
            status: Partial::replacing(&deployment.status, &status),
        });
        plan = plan.patch(deployment, Patch::merge(body).on("status"));
    }
    plan = plan.then(warning).wake_at(status::deadline(deployment, &status).map(|deadline| seconds_after(deadline, 1)));
    // At no replicas it looks complete, but Recreate finds the pods that it waits for only through their sets.
    let is_waiting = || deployment.spec.recreates() && sets.old.iter().any(|set| has_pods(set));
    if deployment.spec.paused || (status::is_complete(deployment, &status) && !is_waiting()) {
        plan = plan.then(prune(deployment, sets));
    }
    plan
}

/// Tells that the server refused the new ReplicaSet.
pub fn report_refusal(deployment: &Deployment, why: &str, now: Timestamp) -> Plan {
    let status = status::after_refusal(deployment, why, now);
    let warned = Plan::new().warn(deployment, "ReplicaSetCreateError", why);
    warned.patch(deployment, Patch::status_change(&deployment.status, &status))
}

fn prune(deployment: &Deployment, sets: &Sets) -> Plan {
    let mut old: Vec<_> = sets.old.iter().filter(|set| !set.metadata.is_deleting()).collect();
    old.sort_by_key(|set| number(&set.metadata, REVISION));
    old.truncate(old.len().saturating_sub(up_to(deployment.spec.revision_history_limit)));
    old.into_iter().filter(|set| is_empty(set)).map(|set| Plan::new().delete(&**set)).collect()
}

fn size_of(set: &ReplicaSet) -> Size {
    Size {
        replicas: set.spec.replicas.into(),
        available: set.status.available_replicas.min(set.spec.replicas).into(),
        scale: number(&set.metadata, MAX_REPLICAS).unwrap_or(0),
    }
}

fn replicas_of(size: Size) -> i32 {
    size.replicas.try_into().unwrap_or(i32::MAX)
}

fn is_empty(set: &ReplicaSet) -> bool {
    set.spec.replicas == 0 && set.status.replicas == 0 && set.status.observed_generation >= set.metadata.generation
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    /// Two replicas of the template `new`. `old=2` is a set of that name and template with two available pods.
    fn rollout(mut spec: serde_json::Value, sets: &str) -> (Deployment, Sets) {
        let template = |name: &str| json!({"metadata": {"labels": {"v": name}}});
        json_patch::merge(
            &mut spec,
            &json!({"replicas": 2, "template": template("new"), "progressDeadlineSeconds": 60}),
        );
        let set = |(text, revision): (&str, i32)| {
            let (name, size) = text.split_once('=').map(|(name, size)| (name, size.parse::<i32>().unwrap())).unwrap();
            let annotations = json!({REVISION: revision.to_string(), DESIRED_REPLICAS: "2", MAX_REPLICAS: "2"});
            object(json!({
                "metadata": {"name": name, "annotations": annotations},
                "spec": {"replicas": size, "template": template(name)},
                "status": {"replicas": size, "availableReplicas": size},
            }))
        };
        let deployment = object(json!({"spec": spec}));
        let sets = sort_sets(&deployment, sets.split_whitespace().zip(1..).map(set).collect());
        (deployment, sets)
    }

    #[test]
    fn sets_are_promoted_created_and_scaled() {
        let recreate = || json!({"strategy": {"type": "Recreate"}});
        let surge = |paused: bool| json!({"paused": paused, "strategy": {"rollingUpdate": {"maxSurge": 1}}});
        let cases = [
            ("a settled one is left alone", json!({}), "old=0 new=2", false, ""),
            ("the first starts whole", json!({}), "", false, "create replicas=2 revision=1; note up"),
            (
                "a rollout makes room",
                json!({}),
                "old=2",
                false,
                "create spec.replicas=0; patch old spec.replicas=1; note down",
            ),
            ("unless it is paused", json!({"paused": true}), "old=2", false, ""),
            ("a new surge alone writes nothing", surge(false), "new=2", false, ""),
            (
                "a pause uses it up",
                surge(true),
                "old=1 new=1",
                false,
                "patch old max-replicas=3; patch new spec.replicas=2; note",
            ),
            ("a rollback renumbers", json!({"paused": true}), "new=0 old=2", false, "patch new revision=3 history=1"),
            ("Recreate stops first", recreate(), "old=2", true, "patch old spec.replicas=0; note down"),
            ("and waits for the pods", recreate(), "old=0", true, ""),
            ("and then starts", recreate(), "old=0", false, "create spec.replicas=2 revision=2; note up"),
        ];
        for (rule, spec, sets, has_pods, expected) in cases {
            let (deployment, sets) = rollout(spec, sets);
            let Resizing { create, scale } = resize(&deployment, &sets, |_| has_pods, |_| false, Version::DEFAULT);
            assert_plan(promote(&deployment, &sets).0.then(create).then(scale), expected, rule);
        }
    }

    #[test]
    fn another_version_gives_another_name_but_starts_no_rollout() {
        let create = |version, sets| {
            let (deployment, sets) = rollout(json!({}), sets);
            resize(&deployment, &sets, |_| true, |_| false, version).create.describe()
        };
        assert_ne!(create(Version::OLDEST, ""), create(Version::NEWEST, ""));
        assert!(Version::all().all(|version| create(version, "new=2").is_empty()));
    }

    #[test]
    fn of_two_equal_sets_the_younger_grows_first() {
        let (mut deployment, mut sets) = rollout(json!({}), "new=1 old=1");
        deployment.spec.replicas = 3;
        Arc::make_mut(&mut sets.old[0]).metadata.creation_timestamp = Some(at("00:00:01"));
        let Resizing { scale, .. } = resize(&deployment, &sets, |_| true, |_| false, Version::DEFAULT);
        assert_plan(scale, "patch old spec.replicas=2; note up; patch new spec.replicas=1", "after a rollback");
    }

    #[test]
    fn recreate_keeps_the_sets_whose_pods_it_waits_for() {
        let (mut deployment, sets) = rollout(json!({"strategy": {"type": "Recreate"}}), "old=0");
        deployment.spec.replicas = 0;
        for (has_pods, expected) in [(true, "patch a/status"), (false, "patch a/status; delete old")] {
            assert_plan(
                report(&deployment, &sets, |_| has_pods, PodBound::default(), Profile::default(), at("00:00:00")),
                expected,
                "",
            );
        }
    }

    #[test]
    fn a_pause_that_overtakes_the_first_report_still_notes_the_revision() {
        let (mut deployment, sets) = rollout(json!({"paused": true}), "old=2");
        (deployment.metadata.generation, deployment.status.observed_generation) = (2, 0);
        let plan = report(&deployment, &sets, |_| true, PodBound::default(), Profile::default(), at("00:00:00"));
        assert_plan(plan, "patch a/status revision=1", "");
    }

    #[test]
    fn history_is_pruned_once_the_rollout_is_over() {
        let cases =
            [("x=0 y=0 new=2", "patch a/status revision=3; delete x"), ("x=0 y=1 new=1", "patch; wake 00:01:01")];
        for (sets, expected) in cases {
            let (deployment, sorted) = rollout(json!({"revisionHistoryLimit": 1}), sets);
            assert_plan(
                report(&deployment, &sorted, |_| false, PodBound::default(), Profile::default(), at("00:00:00")),
                expected,
                sets,
            );
        }
    }
}
