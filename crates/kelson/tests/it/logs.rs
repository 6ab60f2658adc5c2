//! The audit log and the ordinary one.

use std::fs::{File, read_to_string};
use std::path::Path;
use std::process::Stdio;

use kelson::Cluster;
use kube::Client;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{Process, client_of, complaint, config_of, eventually, first_line, get, kelson, send};

const CORE: &str = "/api/v1/namespaces/default";
const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitManagedFields: true
rules:
- {level: None, nonResourceURLs: ['/readyz*']}
- {level: Metadata, resources: [{resources: [secrets]}], omitStages: [RequestReceived]}
- {level: Request, resources: [{resources: [pods]}]}
- {level: RequestResponse, namespaces: [default], resources: [{resources: [configmaps]}]}
";

async fn audited(folder: &Path) -> Cluster {
    std::fs::write(folder.join("policy.yaml"), POLICY).unwrap();
    let flags = [("policy-file", "policy.yaml"), ("log-path", "logs/audit.log")];
    let flags = flags.map(|(flag, file)| format!("--audit-{flag}={}", folder.join(file).display()));
    flags
        .into_iter()
        .fold(Cluster::builder().flag("--controllers=none"), |it, flag| it.flag(flag))
        .start()
        .await
        .unwrap()
}

/// The stages of a request, once it has had `count` of them, and its last event.
async fn events(folder: &Path, id: &str, count: usize) -> (String, Value) {
    let mut events = eventually(&format!("{id} has {count} events"), async || {
        let log = read_to_string(folder.join("logs/audit.log")).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Some(events.filter(|event| event["auditID"] == id).collect::<Vec<_>>()).filter(|found| found.len() >= count)
    })
    .await;
    let stages: Vec<_> = events.iter().map(|event| event["stage"].as_str().unwrap()).collect();
    (stages.join(" "), events.pop().unwrap())
}

#[tokio::test]
async fn each_request_is_audited_at_its_level_and_stages() {
    let folder = tempdir().unwrap();
    let cluster = audited(folder.path()).await;
    let mut config = config_of(cluster.kubeconfig()).await;
    let client = Client::try_from(config.clone()).unwrap();
    let call = async |client: &Client, line: &str, headers: &[(&str, &str)], body: Option<Value>, count| {
        let reply = send(client, &line.replace('@', CORE), headers, body.as_ref()).await;
        events(folder.path(), reply.headers["audit-id"].to_str().unwrap(), count).await
    };
    let unrecorded = get(&client, "/readyz").await.headers["audit-id"].to_str().unwrap().to_owned();

    let map = json!({"metadata": {"name": "a"}, "data": {"k": "v"}});
    let headers = [("audit-id", "mine"), ("x-forwarded-for", "10.0.0.1, junk"), ("user-agent", "test")];
    let (stages, mut event) = call(&client, "POST @/configmaps", &headers, Some(map.clone()), 2).await;
    assert_eq!(stages, "RequestReceived ResponseComplete");
    let [returned, user, received, ended] = ["responseObject", "user", "requestReceivedTimestamp", "stageTimestamp"]
        .map(|field| event.as_object_mut().unwrap().remove(field).unwrap());
    let expected = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "RequestResponse", "auditID": "mine",
        "stage": "ResponseComplete", "requestURI": format!("{CORE}/configmaps"), "verb": "create",
        "sourceIPs": ["10.0.0.1", "127.0.0.1"], "userAgent": "test",
        "objectRef": {"resource": "configmaps", "namespace": "default", "name": "a", "apiVersion": "v1"},
        "responseStatus": {"metadata": {}, "code": 201}, "requestObject": map,
        "annotations": {"authorization.k8s.io/decision": "allow", "authorization.k8s.io/reason": ""},
    });
    assert_eq!(event, expected);
    assert_eq!((&returned["data"], &returned["metadata"]["managedFields"]), (&map["data"], &Value::Null));
    assert_eq!(user["groups"], json!(["system:masters", "system:authenticated"]));
    assert!(received.as_str().unwrap().len() == "2000-01-01T00:00:00.000000Z".len() && ended.is_string());

    let (_, event) = call(&client, "GET @/configmaps", &[], None, 2).await;
    assert_eq!(event["responseObject"]["items"][0]["metadata"], returned["metadata"]);
    let (_, event) = call(&client, "DELETE @/configmaps/a", &[], Some(json!({"gracePeriodSeconds": 0})), 2).await;
    assert_eq!(event["requestObject"], json!({"gracePeriodSeconds": 0}));
    assert_eq!(event["responseStatus"]["status"], "Success");
    let (stages, _) = call(&client, "GET @/configmaps?watch=1&timeoutSeconds=1", &[], None, 3).await;
    assert_eq!(stages, "RequestReceived ResponseStarted ResponseComplete");

    let secret = json!({"metadata": {"name": "a"}, "stringData": {"k": "v"}});
    let (stages, event) = call(&client, "POST @/secrets", &[], Some(secret), 1).await;
    assert_eq!((&*stages, &event["objectRef"]["name"]), ("ResponseComplete", &json!("a")));
    assert_eq!((event.get("requestObject"), event.get("responseObject")), (None, None));

    let (_, event) = call(&client, "GET @/secrets", &[("impersonate-user", "bob")], None, 1).await;
    assert_eq!((&event["user"], &event["impersonatedUser"]["username"]), (&user, &json!("bob")));
    assert_eq!(event["annotations"]["authorization.k8s.io/decision"], "forbid");
    assert_eq!(event["responseStatus"]["reason"], "Forbidden");

    config.auth_info = Default::default();
    let (stranger, token) = (Client::try_from(config).unwrap(), [("authorization", "Bearer hunter2")]);
    let (stages, event) = call(&stranger, "GET @/configmaps", &token, None, 1).await;
    assert_eq!(
        (&*stages, &event["user"], &event["responseStatus"]["code"]),
        ("ResponseStarted", &json!({}), &json!(401))
    );
    let log = read_to_string(folder.path().join("logs/audit.log")).unwrap();
    assert!(!log.contains("hunter2") && !log.contains(&unrecorded));
}

#[tokio::test]
async fn an_event_names_the_constraint_that_allowed_an_impersonation() {
    let folder = tempdir().unwrap();
    let cluster = audited(folder.path()).await;
    for (group, constraint) in [("staff", json!("impersonate:user-info")), ("system:masters", Value::Null)] {
        let headers = [("audit-id", group), ("impersonate-user", "ann"), ("impersonate-group", group)];
        send(&cluster.client(), &format!("GET {CORE}/secrets"), &headers, None).await;
        let (_, event) = events(folder.path(), group, 1).await;
        assert_eq!(event["impersonatedUser"]["groups"][0], group);
        assert_eq!(event["authenticationMetadata"]["impersonationConstraint"], constraint, "{group}");
    }
}

#[tokio::test]
async fn admission_annotates_the_event() {
    let folder = tempdir().unwrap();
    let cluster = audited(folder.path()).await;
    let client = cluster.client();
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]);
    let policy = json!({"matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": "true"}, {"expression": "false", "message": "no"}],
        "auditAnnotations": [{"key": "name", "valueExpression": "string(object.metadata.name)"}]});
    let binding = json!({"policyName": "p", "validationActions": ["Audit"]});
    for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
        let line = format!("POST /apis/admissionregistration.k8s.io/v1/validatingadmission{plural}");
        assert_eq!(send(&client, &line, &[], Some(&json!({"metadata": {"name": "p"}, "spec": spec}))).await.code, 201);
    }
    let namespace = json!({"metadata": {"name": "a", "labels": {"pod-security.kubernetes.io/audit": "baseline"}}});
    send(&client, "POST /api/v1/namespaces", &[], Some(&namespace)).await;
    send(&client, "POST /api/v1/namespaces/a/serviceaccounts", &[], Some(&json!({"metadata": {"name": "default"}})))
        .await;
    let pod =
        json!({"metadata": {"name": "web"}, "spec": {"hostPID": true, "containers": [{"name": "c", "image": "i"}]}});
    let reply = send(&client, "POST /api/v1/namespaces/a/pods", &[("audit-id", "pod")], Some(&pod)).await;
    assert_eq!(reply.code, 201, "{}", reply.text);

    let (_, event) = events(folder.path(), "pod", 2).await;
    assert_eq!((&event["requestObject"], event.get("responseObject")), (&pod, None));
    let annotation = |key: &str| event["annotations"][key].as_str().unwrap_or_else(|| panic!("no {key} in {event}"));
    assert_eq!(annotation("p/name"), "web");
    assert!(annotation("pod-security.kubernetes.io/audit-violations").contains("baseline:latest"));
    let failures: Value =
        serde_json::from_str(annotation("validation.policy.admission.k8s.io/validation_failure")).unwrap();
    let failure =
        json!({"message": "no", "policy": "p", "binding": "p", "expressionIndex": 1, "validationActions": ["Audit"]});
    assert_eq!(failures, json!([failure]));
}

#[test]
fn audit_flags_that_cannot_work_are_refused() {
    let home = tempdir().unwrap();
    std::fs::write(home.path().join("bad.yaml"), POLICY.replace("namespaces", "namespace")).unwrap();
    std::fs::write(home.path().join("good.yaml"), POLICY).unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&["--audit-log-path=-"], "--audit-policy-file"),
        (&["--audit-log-maxage=1"], "--audit-log-path"),
        (&["--audit-log-path=-", "--audit-policy-file=bad.yaml"], "rules[3].namespace"),
        (&["--audit-log-path=.", "--audit-policy-file=good.yaml"], "cannot open --audit-log-path"),
    ];
    for (flags, words) in cases {
        let error = complaint(kelson(home.path()).args(["up", "--in-memory", "--secure-port=0"]).args(flags));
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_log_is_quiet_by_default_and_holds_no_secret_even_as_verbose_json() {
    for flags in [&["--logging-format=text"][..], &["--logging-format=json", "-v=9"]] {
        let home = tempdir().unwrap();
        let (log, mut command) = (home.path().join("log"), kelson(home.path()));
        command.args(["up", "--in-memory", "--secure-port=0", "--controllers=none", "--kubeconfig=config"]).args(flags);
        let mut server = Process(command.stdout(Stdio::piped()).stderr(File::create(&log).unwrap()).spawn().unwrap());
        first_line(server.0.stdout.take().unwrap());
        let client = client_of(&home.path().join("config")).await;
        for (data, code) in [(json!({"k": "hunter2"}), 201), (json!(["hunter2"]), 400)] {
            let secret = json!({"metadata": {"name": "a"}, "stringData": data});
            assert_eq!(send(&client, &format!("POST {CORE}/secrets?x=hunter2"), &[], Some(&secret)).await.code, code);
        }
        send(&client, &format!("POST {CORE}/serviceaccounts"), &[], Some(&json!({"metadata": {"name": "a"}}))).await;
        let issued = send(&client, &format!("POST {CORE}/serviceaccounts/a/token"), &[], Some(&json!({}))).await.json();
        let token = issued["status"]["token"].as_str().unwrap();
        let mut config = config_of(&home.path().join("config")).await;
        config.auth_info = Default::default();
        for (token, code) in [(token, 200), (&token[..token.len() - 4], 401), ("hunter2", 401)] {
            let header = [("authorization", &*format!("Bearer {token}"))];
            assert_eq!(send(&Client::try_from(config.clone()).unwrap(), "GET /api", &header, None).await.code, code);
        }
        server.signal(Signal::TERM);
        server.exit().await;

        let log = read_to_string(log).unwrap();
        for secret in ["hunter2", "aHVudGVyMg", "PRIVATE KEY", token.split('.').nth(1).unwrap()] {
            assert!(!log.contains(secret), "{log}");
        }
        if flags.len() == 1 {
            assert!(log.lines().count() <= 1, "{log}");
        } else {
            let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
            assert!(lines.iter().any(|line| line["path"] == format!("{CORE}/secrets")));
        }
    }
}
