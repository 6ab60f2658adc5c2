//! The simulated kubelet's plans. `conformance/kubelet` compares the same rules with a real kubelet.

use std::sync::Arc;

use jiff::Timestamp;
use kelson_table::Profile;
use serde_json::{Value, from_value, json};

use super::{
    Settings,
    admission::Rejection,
    behaviour::Behaviour,
    kubelet::Kubelet,
    pod_status,
    progress::Progress,
    rights::Verb,
    sources::{Contents, Sources},
    stage::Stage,
};
use crate::{
    objects::{BundleSource, Claim, Pod, SourceKind},
    runtime::Key,
    testing::{assert_plan, at, object},
};

const STARTS: &str = "note Pulled; note Created; note Started";

/// An object's name says what is true of it.
struct ByName;

impl Sources for ByName {
    fn contents(&self, _: SourceKind, key: &Key) -> Option<Contents> {
        let keys = |name: &str| from_value(json!({name: ""})).unwrap();
        matches!(key.name(), "present" | "updatable").then(|| Contents { data: keys("key"), binary: keys("binary") })
    }

    fn claim(&self, key: &Key) -> Option<Arc<Claim>> {
        (key.name() != "absent").then(|| Arc::new(object(json!({"status": {"phase": key.name()}}))))
    }

    fn has_trust_bundle(&self, source: &BundleSource) -> bool {
        source.name.as_deref() == Some("present")
    }

    fn writer(&self, verb: Verb, _: SourceKind, key: &Key) -> Option<String> {
        matches!((verb, key.name()), (Verb::Create, "creatable") | (Verb::Update, "updatable")).then(|| "ns/job".into())
    }
}

fn with_kubelet<T>(act: impl FnOnce(Kubelet) -> T) -> T {
    act(Kubelet {
        node: &object(json!({"status": {"addresses": [{"type": "InternalIP", "address": "198.18.0.1"}]}})),
        settings: &Settings::default(),
        sources: &ByName,
        allocate: &|| vec!["10.128.0.1".into()],
        afford: &|events| events,
        pending_resize: None,
        profile: Profile::of("1.38".parse().unwrap()),
        now: at("00:00:00"),
    })
}

/// Gives each container a name and an image, and the pod one container if it has none.
fn complete(mut pod: Value) -> Value {
    let spec = &mut pod["spec"];
    if spec["containers"].is_null() {
        spec["containers"] = json!([{}]);
    }
    for list in ["initContainers", "containers", "ephemeralContainers"] {
        for (number, container) in spec[list].as_array_mut().into_iter().flatten().enumerate() {
            container["name"] = format!("{}{number}", &list[..1]).into();
            container["image"] = container.get("image").cloned().unwrap_or("app".into());
        }
    }
    pod
}

/// Lets the pod's status settle.
fn settle(pod: &mut Value, now: Timestamp) -> Pod {
    for _ in 0..3 {
        let view: Pod = object(pod.clone());
        let stage = Stage::of(&view, Behaviour::of(&view, &Settings::default()).unwrap(), now).0;
        let progress = Progress::of(&view, stage, &ByName);
        let Some(status) = with_kubelet(|it| pod_status::render(&view, &progress, &Kubelet { now, ..it })) else {
            return view;
        };
        json_patch::merge(&mut pod["status"], status.as_json());
    }
    panic!("the status never settles");
}

/// Also asserts that the plan is not repeated once its status is written.
#[track_caller]
fn assert_first_plan(spec: &Value, expected: &str) {
    let mut pod = complete(json!({"spec": spec}));
    assert_plan(with_kubelet(|it| it.plan(&object(pod.clone()))), expected, &spec.to_string());
    let settled = settle(&mut pod, at("00:00:00"));
    assert_plan(with_kubelet(|it| it.plan(&settled)), "", &spec.to_string());
}

#[test]
fn a_pod_is_reported_on_and_let_go() {
    let simulating = |what: &str| json!({"metadata": {"annotations": {"kelson.dev/simulate": what}}});
    let deleted = |finalizers: &[&str]| {
        let status = json!({"containerStatuses": [{"name": "c0", "state": {"running": {}}}]});
        json!({"metadata": {"deletionTimestamp": at("00:00:00"), "finalizers": finalizers}, "status": status})
    };
    let cases = [
        ("a new pod", json!({}), format!("patch a/status phase=Running podIP=10.128.0.1 hostIP=198.18.0.1; {STARTS}")),
        ("on the host's network", json!({"spec": {"hostNetwork": true}}), format!("patch podIP=198.18.0.1; {STARTS}")),
        ("a slow one", simulating("slow=5s"), "patch phase=Pending; wake 00:00:05".into()),
        ("a crashing one", simulating("crash-loop"), format!("patch CrashLoop; {STARTS}; warn BackOff; wake 00:00:10")),
        ("a mistyped one", simulating("sloe"), "patch phase=Pending; warn InvalidSimulation sloe".into()),
        ("a finished one", json!({"status": {"phase": "Succeeded"}}), String::new()),
        ("a deleted one", deleted(&[]), "note Killing; delete a gracePeriodSeconds=0".into()),
        ("that a finalizer holds", deleted(&["x"]), "patch phase=Failed; note Killing; delete a".into()),
    ];
    for (rule, pod, expected) in cases {
        assert_plan(with_kubelet(|it| it.plan(&object(complete(pod)))), &expected, rule);
    }
    let rejection = Rejection { reason: "OutOfcpu".into(), message: "why".into() };
    let plan = with_kubelet(|it| it.reject(&object(json!({})), rejection));
    assert_plan(plan, "wake; confirm; patch phase=Failed reason=OutOfcpu; warn OutOfcpu why", "a rejected one");
}

#[test]
fn a_container_that_cannot_be_created_waits() {
    let key = |kind: &str, name: &str, key: &str| json!({"env": [{"valueFrom": {kind: {"name": name, "key": key}}}]});
    let path = |expression: &str, env: Value| json!({"volumeMounts": [{"subPathExpr": expression}], "env": env});
    let doubling = Value::from_iter((0..99).map(|_| json!({"name": "A", "value": "$(A)$(A)"})));
    let cases = [
        // (container, words of the fault)
        (json!({"securityContext": {"runAsUser": 0}}), "non-root"),
        (json!({"securityContext": {"runAsUser": 0, "runAsNonRoot": false}}), ""),
        (key("secretKeyRef", "absent", "key"), "secret absent not found"),
        (key("secretKeyRef", "present", "other"), "key other in Secret ns/present"),
        (key("configMapKeyRef", "present", "binary"), "key binary in ConfigMap"),
        (key("configMapKeyRef", "present", "key"), ""),
        (json!({"envFrom": [{"configMapRef": {"name": "absent"}}]}), "configmap absent"),
        (json!({"envFrom": [{"configMapRef": {"name": "absent", "optional": true}}]}), ""),
        (json!({"env": [{"valueFrom": {"fileKeyRef": {"volumeName": "v"}}}]}), "env file"),
        (json!({"env": [{"valueFrom": {"fileKeyRef": {"volumeName": "v", "optional": true}}}]}), ""),
        (path("$(A)", json!([])), "missing value for A"),
        (path("$$(A)", json!([])), ""),
        (path("$(A)", json!([{"name": "A", "value": "/a"}])), "absolute"),
        (path("$(B)", json!([{"name": "A", "value": ".."}, {"name": "B", "value": "b/$(A)"}])), "b/.."),
        (path("$(A)", doubling), ""),
        (json!({"volumeMounts": [{"name": "v", "subPath": "key/below"}]}), "failed to prepare subPath"),
        (json!({"volumeMounts": [{"name": "v", "subPath": "absent/below"}]}), ""),
    ];
    for (container, fault) in cases {
        let spec = json!({
            "securityContext": {"runAsNonRoot": true},
            "volumes": [{"name": "v", "configMap": {"name": "present"}}],
            "containers": [container],
        });
        let waits = format!("patch phase=Pending CreateContainerConfigError {fault}; note Pulled; warn Failed {fault}");
        assert_first_plan(&spec, &if fault.is_empty() { format!("patch phase=Running; {STARTS}") } else { waits });
    }
}

#[test]
fn a_volume_that_cannot_be_mounted_holds_up_the_pod() {
    let item = |key: &str| json!([{"key": key, "path": "p"}]);
    let cases = [
        (json!({"configMap": {"name": "absent"}}), "configmap absent not found"),
        (json!({"configMap": {"name": "absent"}, "name": "unused"}), ""),
        (json!({"configMap": {"name": "present", "items": item("binary")}}), ""),
        (json!({"secret": {"secretName": "present", "items": item("other")}}), "non-existent secret key: other"),
        (json!({"secret": {"secretName": "present", "items": item("other"), "optional": true}}), ""),
        (json!({"projected": {"sources": [{"secret": {"name": "absent"}}]}}), "secret \"absent\""),
        (json!({"projected": {"sources": [{"clusterTrustBundle": {"name": "present"}}]}}), ""),
        (json!({"projected": {"sources": [{"clusterTrustBundle": {"name": "absent", "optional": true}}]}}), ""),
        (json!({"image": {"reference": "data:1"}}), ""),
        (json!({"persistentVolumeClaim": {"claimName": "absent"}}), "PVC ns/absent not found"),
        (json!({"persistentVolumeClaim": {"claimName": "Pending"}}), "not bound"),
        (json!({"persistentVolumeClaim": {"claimName": "Bound"}}), ""),
    ];
    for (mut volume, fault) in cases {
        volume["name"] = volume.get("name").cloned().unwrap_or("v".into());
        let spec = json!({"volumes": [volume], "containers": [{"volumeMounts": [{"name": "v"}]}]});
        let waits = format!("patch phase=Pending ContainerCreating podIP=null; warn FailedMount {fault}");
        assert_first_plan(&spec, &if fault.is_empty() { format!("patch phase=Running; {STARTS}") } else { waits });
    }
}

#[test]
fn what_an_account_could_have_written_is_taken_to_exist() {
    let mounting = |name: &str| {
        let volume = json!({"name": "v", "secret": {"secretName": name, "items": [{"key": "tls"}]}});
        json!({"volumes": [volume], "containers": [{"volumeMounts": [{"name": "v"}]}]})
    };
    let projecting = |source: Value| json!({"volumes": [{"name": "v", "projected": {"sources": [source]}}], "containers": [{"volumeMounts": [{"name": "v"}]}]});
    let cases = [
        (projecting(json!({"clusterTrustBundle": {"name": "absent"}})), "ClusterTrustBundle"),
        (projecting(json!({"podCertificate": {"signerName": "a.test/b"}})), "a.test/b"),
        (mounting("creatable"), "Secret creatable ns/job create"),
        (mounting("updatable"), "Secret updatable tls ns/job update"),
        (json!({"containers": [{"envFrom": [{"configMapRef": {"name": "creatable"}}]}]}), "ConfigMap creatable ns/job"),
    ];
    for (spec, words) in cases {
        assert_first_plan(&spec, &format!("patch phase=Running; warn AssumedToExist {words}; {STARTS}"));
    }
}

#[test]
fn containers_start_in_turn_and_are_probed() {
    let (port, invalid) = (json!({"httpGet": {"port": "web"}}), json!({"image": "a::b"}));
    let refused = "warn InspectFailed a::b; warn Failed InvalidImageName";
    let cases = [
        (json!({"containers": [invalid, {}]}), format!("patch phase=Pending InvalidImageName; {refused}; {STARTS}")),
        (
            json!({"initContainers": [{}, invalid, {}]}),
            format!("patch Pending incomplete [i1 i2]; {STARTS}; {refused}"),
        ),
        (
            json!({"initContainers": [invalid], "ephemeralContainers": [{}]}),
            format!("patch phase=Pending name:e0; {refused}; {STARTS} e0"),
        ),
        (
            json!({"containers": [{"readinessProbe": port}]}),
            format!("patch phase=Running ready:false started:true; {STARTS}; warn Unhealthy Readiness web"),
        ),
        (
            json!({"containers": [{"readinessProbe": port, "ports": [{"name": "web"}]}]}),
            format!("patch ready:true; {STARTS}"),
        ),
        (
            json!({"containers": [{"livenessProbe": port}]}),
            format!("patch ready:true; {STARTS}; warn Unhealthy Liveness"),
        ),
        (
            json!({"initContainers": [{"restartPolicy": "Always", "startupProbe": port, "livenessProbe": port}]}),
            format!("patch phase=Pending PodInitializing; {STARTS} i0; warn Unhealthy Startup"),
        ),
        (
            json!({"volumes": [{"name": "v", "image": {"reference": "a::b"}}], "containers": [{"volumeMounts": [{"name": "v"}]}, {}]}),
            format!("patch phase=Pending InvalidImageName; {refused}; {STARTS}"),
        ),
        (
            json!({
                "initContainers": [{"volumeMounts": [{"name": "v"}]}],
                "containers": [{"env": [{"valueFrom": {"fileKeyRef": {"volumeName": "v"}}}], "lifecycle": {"stopSignal": "SIGINT"}}],
            }),
            format!("patch phase=Running stopSignal:SIGTERM stopSignal:SIGINT; {STARTS}; {STARTS}"),
        ),
        (
            json!({"imagePullSecrets": [{"name": "present"}, {"name": "absent"}]}),
            format!("patch ready:true; warn FailedToRetrieveImagePullSecret (absent); {STARTS}"),
        ),
    ];
    for (spec, expected) in cases {
        assert_first_plan(&spec, &expected);
    }
}

#[test]
fn a_pod_that_has_started_outlives_what_it_read() {
    let reading = |name: &str| {
        let container = json!({"envFrom": [{"secretRef": {"name": name}}], "volumeMounts": [{"name": "v"}]});
        complete(json!({"spec": {"volumes": [{"name": "v", "configMap": {"name": name}}], "containers": [container]}}))
    };
    let mut pod = reading("present");
    settle(&mut pod, at("00:00:00"));
    pod["spec"] = reading("absent")["spec"].take();
    assert!(settle(&mut pod, at("00:00:01")).is_ready());
}

#[test]
fn a_sidecar_is_not_blamed_for_its_pods_failure() {
    let spec = json!({"restartPolicy": "Never", "initContainers": [{"restartPolicy": "Always"}]});
    let mut pod = complete(json!({"metadata": {"annotations": {"kelson.dev/simulate": "failed"}}, "spec": spec}));
    let pod = settle(&mut pod, at("00:00:00"));
    let codes = pod.all_statuses().filter_map(|status| Some(status.state.terminated.as_ref()?.exit_code));
    assert_eq!(Vec::from_iter(codes), [0, 1]);
}

#[test]
fn a_pod_lives_as_its_annotation_says() {
    let never = || json!({"restartPolicy": "Never"});
    let cases = [
        // (annotation, spec, its phase, readiness and restarts after 0, 9 and 30 s)
        ("", json!({}), "Running+ Running+ Running+"),
        ("slow=10s", json!({}), "Pending Pending Running+"),
        ("unready", json!({}), "Running Running Running"),
        ("crash-loop", json!({}), "Running! Running! Running!!!"),
        ("crash-loop", never(), "Failed Failed Failed"),
        ("failed", json!({}), "Running Failed Failed"),
        ("slow, succeeded", never(), "Pending Pending Succeeded"),
        ("succeeded", json!({"containers": [{"image": "a::b"}]}), "Pending Pending Pending"),
        ("", json!({"activeDeadlineSeconds": 20}), "Running+ Running+ Failed"),
        ("", json!({"activeDeadlineSeconds": 20, "containers": [{"image": "a::b"}]}), "Pending Pending Failed"),
        ("", json!({"readinessGates": [{"conditionType": "a.b/c"}]}), "Running Running Running"),
    ];
    for (annotation, stated, expected) in cases {
        let mut spec = json!({"restartPolicy": "Always", "initContainers": [{}]});
        json_patch::merge(&mut spec, &stated);
        let mut pod = complete(json!({"metadata": {"annotations": {"kelson.dev/simulate": annotation}}, "spec": spec}));
        let life = [0, 9, 30].map(|second| {
            let pod = settle(&mut pod, Timestamp::from_second(second).unwrap());
            let restarts = "!".repeat(pod.status.container_statuses[0].restart_count as usize);
            format!("{:?}{}{restarts}", pod.status.phase, if pod.is_ready() { "+" } else { "" })
        });
        assert_eq!(life.join(" "), expected, "{annotation} {stated}");
    }
}

#[test]
fn a_crashing_container_follows_its_own_policy_and_rules() {
    let rule = |action: &str, operator: &str| {
        let rules = json!([{"action": action, "exitCodes": {"operator": operator, "values": [42]}}]);
        json!({"restartPolicy": "Never", "restartPolicyRules": rules})
    };
    let cases = [
        // (the pod's policy, the first of two containers, the phase and the restarts of the init container and both)
        ("Always", json!({"restartPolicy": "Never"}), "Running [0, 0, 1]"),
        ("Never", json!({"restartPolicy": "OnFailure"}), "Running [0, 1, 0]"),
        ("Never", rule("Restart", "In"), "Failed [0, 0, 0]"),
        ("Never", rule("Restart", "NotIn"), "Running [0, 1, 0]"),
        ("Never", rule("RestartAllContainers", "NotIn"), "Running [1, 1, 1]"),
    ];
    for (policy, first, expected) in cases {
        let spec = json!({"restartPolicy": policy, "initContainers": [{}], "containers": [first, {}]});
        let mut pod =
            complete(json!({"metadata": {"annotations": {"kelson.dev/simulate": "crash-loop"}}, "spec": spec}));
        let pod = settle(&mut pod, at("00:00:00"));
        let restarts = Vec::from_iter(pod.all_statuses().map(|it| it.restart_count));
        assert_eq!(format!("{:?} {restarts:?}", pod.status.phase), expected, "{policy} {first}");
    }
}

#[test]
fn the_status_shows_a_new_size_once_it_is_granted() {
    let sized = |own: &str, whole: &str| {
        let cpu = |amount| json!({"requests": {"cpu": amount}});
        complete(
            json!({"spec": {"resources": cpu(whole), "overhead": {"cpu": "100m"}, "containers": [{"resources": cpu(own)}]}}),
        )
    };
    let mut pod = sized("1", "2");
    settle(&mut pod, at("00:00:00"));
    assert_eq!(pod["status"]["resources"], json!({"requests": {"cpu": "2100m"}}));
    pod["spec"] = sized("3", "4")["spec"].take();

    let pending_resize = Some(Rejection { reason: "Deferred".into(), message: String::new() });
    let plan = with_kubelet(|it| Kubelet { pending_resize, ..it }.plan(&object(pod.clone())));
    assert_plan(plan, "patch type:PodResizePending reason:Deferred allocatedResources:{cpu:1}", "deferred");

    pod["status"]["conditions"].as_array_mut().unwrap().push(json!({"type": Pod::RESIZE_PENDING}));
    assert_eq!(settle(&mut pod, at("00:00:00")).pending_resize(), None);
    assert_eq!(pod["status"]["allocatedResources"]["cpu"], "4100m");
    assert_eq!(pod["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"], "3");
}
