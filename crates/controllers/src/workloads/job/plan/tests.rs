use serde_json::{Value, json};

use super::*;
use crate::workloads::fixtures::{at, names, pods, steps};

/// The plan, 15 seconds after everything else, for two pods at a time out of three.
fn summary(spec: Value, status: Value, members: &str) -> String {
    let mut job = json!({"spec": {"parallelism": 2, "completions": 3, "backoffLimit": 2}, "status": {"startTime": at("00:00:00")}});
    json_patch::merge(&mut job, &json!({"spec": spec, "status": status}));
    let job: Job = serde_json::from_value(job).unwrap();
    let plan = plan(&job, &pods(members), &mut Failures::default(), Profile::default(), at("00:00:15"));
    let JobPlan { status, .. } = &plan;
    let new = |pod: &NewPod| pod.index.map_or("+".to_owned(), |index| format!("{index}/{}", pod.index_failures));
    let conditions = status.conditions.iter().filter(|condition| !job.status.conditions.contains(condition));
    let uncounted = &status.uncounted_terminated_pods;
    let changed = |old: i32, new: i32| if old == new { String::new() } else { new.to_string() };
    steps(&[
        ("set", conditions.map(|it| format!("{}:{}", it.r#type, it.reason)).collect()),
        ("list", [uncounted.succeeded.join(" "), uncounted.failed.join(" ")].concat()),
        ("succeeded", changed(job.status.succeeded, status.succeeded)),
        ("failed", changed(job.status.failed, status.failed)),
        ("failed indexes", status.failed_indexes.clone().unwrap_or_default()),
        ("release", names(&plan.release)),
        ("delete", names(&plan.delete)),
        ("create", plan.create.iter().map(new).collect::<Vec<_>>().join(" ")),
    ])
}

#[test]
fn a_pod_is_counted_once_wherever_a_crash_falls() {
    let listed = || json!({"uncountedTerminatedPods": {"succeeded": ["a"]}});
    let cases = [
        (json!({}), "a:succeeded,tracked b:tracked", "list a; release a; create +"),
        (listed(), "a:succeeded,tracked b:tracked", "list a; release a; create +"),
        (listed(), "a:succeeded b:tracked", "succeeded 1; create +"),
        (listed(), "b:tracked", "succeeded 1; create +"),
        (json!({"succeeded": 1}), "a:succeeded b:tracked", "create +"),
    ];
    for (status, members, expected) in cases {
        assert_eq!(summary(json!({}), status.clone(), members), expected, "{status} {members}");
    }
}

#[test]
fn the_spec_decides_what_runs_and_how_it_ends() {
    let none = || json!({});
    let outcome = |r#type: &str| json!({"conditions": [{"type": r#type, "status": "True", "reason": "Why"}]});
    let on_42 =
        |action: &str| json!({"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [42]}}]});
    let per_index =
        || json!({"completionMode": "Indexed", "backoffLimitPerIndex": 1, "backoffLimit": 99, "parallelism": 1});
    let cases = [
        ("no more than is left", none(), json!({"succeeded": 2}), "", "create +"),
        ("a work queue drains", json!({"completions": null}), json!({"succeeded": 1}), "a:tracked", ""),
        (
            "at any parallelism",
            json!({"completions": null, "parallelism": 0}),
            json!({"succeeded": 1}),
            "a:tracked",
            "",
        ),
        ("one failure waits 10 s", none(), json!({"failed": 1}), "a:failed", "create + +"),
        ("two wait 20 s", none(), json!({"failed": 2}), "a:failed b:failed", ""),
        ("a deleted pod has failed", none(), none(), "a:deleting,tracked b:tracked", "list a; release a; create +"),
        ("and delays like any", none(), json!({"failed": 1}), "a:deleting,tracked c:failed", "list a; release a"),
        ("or is waited for", json!({"podReplacementPolicy": "Failed"}), none(), "a:deleting,tracked b:tracked", ""),
        (
            "suspension is no failure",
            json!({"suspend": true}),
            none(),
            "a:tracked",
            "set Suspended:JobSuspended; release a; delete a",
        ),
        (
            "and ends a queue that is empty",
            json!({"suspend": true, "completions": null}),
            json!({"succeeded": 1}),
            "a:tracked",
            "release a; delete a",
        ),
        (
            "restarts count until their pod has stopped",
            none(),
            none(),
            "a:deleting,restarts=1 b:restarts=1,tracked",
            "set FailureTarget:BackoffLimitExceeded; delete b",
        ),
        ("the limit", none(), json!({"failed": 3}), "a:tracked", "set FailureTarget:BackoffLimitExceeded; delete a"),
        ("the deadline", json!({"activeDeadlineSeconds": 15}), none(), "", "set FailureTarget:DeadlineExceeded"),
        ("the end waits for pods", none(), outcome("FailureTarget"), "a:deleting", ""),
        ("and then comes", none(), outcome("FailureTarget"), "a:failed", "set Failed:Why"),
        ("success", none(), json!({"succeeded": 3}), "", "set SuccessCriteriaMet:CompletionsReached"),
        (
            "an ignored failure",
            json!({"podFailurePolicy": on_42("Ignore")}),
            none(),
            "a:failed=42,tracked",
            "release a; create + +",
        ),
        (
            "a fatal one",
            json!({"podFailurePolicy": on_42("FailJob")}),
            none(),
            "a:failed=42,tracked",
            "set FailureTarget:PodFailurePolicy; list a; release a",
        ),
        (
            "even that of a pod that is not counted",
            json!({"podFailurePolicy": on_42("FailJob")}),
            none(),
            "a:failed=42,deleting",
            "set FailureTarget:PodFailurePolicy",
        ),
        (
            "one pod for each open index",
            json!({"completionMode": "Indexed"}),
            json!({"completedIndexes": "0", "succeeded": 1}),
            "a:index=1,ready,tracked b:index=1,tracked",
            "release b; delete b; create 2/0",
        ),
        (
            "a success policy",
            json!({"completionMode": "Indexed", "successPolicy": {"rules": [{"succeededIndexes": "1"}]}}),
            none(),
            "a:index=0,tracked b:index=1,succeeded,tracked",
            "set SuccessCriteriaMet:SuccessPolicy; succeeded 1; release b a; delete a",
        ),
        ("a failure is handed on", per_index(), none(), "a:index=0,failed,tracked", "create 0/1"),
        (
            "before its pod may go",
            per_index(),
            none(),
            "a:index=0,failed,tracked b:index=0,failures=1,tracked",
            "list a; release a",
        ),
        ("unless the Job deleted the pod", per_index(), none(), "a:index=0,failed,deleting", "create 0/0"),
        (
            "the outcome fails no index",
            per_index(),
            outcome("FailureTarget"),
            "b:index=0,failures=1,deleting,tracked",
            "list b; release b",
        ),
        (
            "an index runs out",
            per_index(),
            none(),
            "b:index=0,failures=1,failed,tracked",
            "list b; failed indexes 0; release b; create 1/0",
        ),
    ];
    for (rule, spec, status, members, expected) in cases {
        assert_eq!(summary(spec, status, members), expected, "{rule}");
    }
}

#[test]
fn a_deleted_job_lets_its_pods_go_and_still_reports() {
    let spec = json!({"parallelism": 3, "backoffLimit": 2});
    let job = serde_json::from_value(json!({"metadata": {"deletionTimestamp": at("00:00:00")}, "spec": spec})).unwrap();
    let plan = plan(&job, &pods("a:tracked b:deleting"), &mut Failures::default(), Profile::default(), at("00:00:15"));
    assert_eq!((names(&plan.release).as_str(), plan.delete.len(), plan.create.len()), ("a", 0, 0));
    assert_eq!((plan.status.active, plan.status.terminating), (1, Some(1)));
}

#[test]
fn a_suspension_takes_the_start_away_and_an_end_brings_one_back() {
    let (start, now) = (at("00:00:00"), at("00:00:15"));
    let cases = [
        ("the gate is off", false, json!({"startTime": start}), Some(start)),
        ("it is on", true, json!({"startTime": start}), None),
        (
            "it fails while suspended",
            true,
            json!({"conditions": [{"type": "FailureTarget", "status": "True"}]}),
            Some(now),
        ),
    ];
    for (rule, is_on, status, expected) in cases {
        let job = crate::testing::object(json!({"spec": {"suspend": true}, "status": status}));
        let profile = Profile::default().with(Gate::MutableSchedulingDirectivesForSuspendedJobs, is_on);
        assert_eq!(plan(&job, &[], &mut Failures::default(), profile, now).status.start_time, expected, "{rule}");
    }
}
