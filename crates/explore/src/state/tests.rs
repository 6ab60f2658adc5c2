use std::sync::Arc;

use serde_json::Value;

use super::*;

/// Each line is a resource, a name and the object's JSON, or no JSON for a deletion. `RND` differs in each run.
fn run(lines: &str, number: usize, ignored: &[Ignored]) -> EndState {
    let put = |state: &mut EndState, line: &str| {
        let mut parts = line.trim().splitn(3, ' ');
        let (resource, name) = (parts.next().unwrap().into(), parts.next().unwrap().into());
        let key = Key { resource, namespace: "default".into(), name };
        let json = parts.next().map(|json| json.replace('\'', "\"").parse::<Value>().unwrap());
        let object = json.and_then(|json| Object::new(&key, json, ignored));
        state.put(key, object);
    };
    let mut start = EndState::default();
    put(&mut start, "configmaps given {'data': {'a': '1'}}");
    let mut state = Arc::new(start).fork();
    let random = ["bcdfg", "hjklm", "npqrs", "tvwxz"][number];
    lines.replace("RND", random).lines().for_each(|line| put(&mut state, line));
    state
}

fn differences(usual: &str, found: &str, ignored: &[Ignored]) -> String {
    let expected = Expected::learn(&[0, 1, 2].map(|number| run(usual, number, ignored))).unwrap();
    let differences = expected.differences(&run(found, 3, ignored));
    differences.iter().map(Difference::to_string).collect::<Vec<_>>().join("\n")
}

#[test]
fn what_varies_by_itself_is_no_difference() {
    let cases = [
        ("a generated name", "pods w-RND {'metadata': {'generateName': 'w-'}}"),
        ("a name that the client made up", "pods w-RND-RND1-x {}"),
        ("a random namespace and its name", "namespaces t-RND {}\npods a {'spec': {'host': 'a.t-RND.svc'}}"),
        ("a reference to a UID", "pods a {'metadata': {'uid': 'RND'}}\npods b {'spec': {'owner': 'RND'}}"),
        ("a random value", "secrets a {'data': {'password': 'RND'}}"),
        ("a random key", "configmaps a {'data': {'RND': '1'}}"),
        ("twins", "pods w-RND {'spec': {'n': 1}}\npods w-RND2 {'spec': {'n': 2}}"),
    ];
    for (rule, objects) in cases {
        assert_eq!(differences(objects, objects, &[]), "", "{rule}");
    }
}

#[test]
fn the_path_to_a_state_is_no_difference() {
    let cases = [
        (
            "times",
            "w a {'t': 'at 2026-01-02T03:04:05Z', 'n': 1767168000}",
            "w a {'t': 'at 2027-01-02T03:04:06.5+01:00', 'n': 1767168009.5}",
        ),
        ("a time in a name", "w a-1767168000 {}", "w a-1767168009 {}"),
        ("the order of a list", "w a {'l': ['x', 'y']}", "w a {'l': ['y', 'x']}"),
        ("empty or absent", "w a {'l': [], 'm': {}}", "w a {}"),
        (
            "generations",
            "w a {'metadata': {'generation': 1}, 'status': {'observedGeneration': 1}}",
            "w a {'metadata': {'generation': 3}, 'status': {'observedGeneration': 3}}",
        ),
        (
            "the words of conditions, and false ones",
            "w a {'c': [{'type': 'Ready', 'status': 'True', 'reason': 'Made'}]}",
            "w a {'c': [{'type': 'Bad', 'status': 'False'}, {'type': 'Ready', 'status': 'True', 'reason': 'Found'}]}",
        ),
        (
            "an address",
            "services a {'spec': {'clusterIP': '10.0.0.1'}}\nw a {'url': 'http://10.0.0.1:80'}",
            "services a {'spec': {'clusterIP': '10.0.0.2'}}\nw a {'url': 'http://10.0.0.2:80'}",
        ),
        ("events and leases", "events a {}", "events b {}\nleases.coordination.k8s.io c {}"),
        (
            "a workload's pods",
            "w a {}",
            "w a {}\npods b {'metadata': {'ownerReferences': [{'controller': true, 'apiVersion': 'apps/v1'}]}}",
        ),
        ("what came and went", "w a {}", "w a {}\nw b {}\nw b"),
        (
            "the ID of a process",
            "w a {'by': 'RND-RND'}\nw b {'by': 'RND-RND'}",
            "w a {'by': 'first-one'}\nw b {'by': 'second-one'}",
        ),
    ];
    for (rule, usual, found) in cases {
        assert_eq!(differences(usual, found, &[]), "", "{rule}");
    }
}

#[test]
fn each_difference_is_named() {
    let generated = "pods w-RND {'metadata': {'generateName': 'w-'}}";
    let cases = [
        ("w a {}\nw b {}", "w a {}", "missing: w default/b"),
        ("w a {}", "w a {}\nw b {}", "extra: w default/b"),
        ("w a {}", "w b {}", "missing: w default/a\nextra: w default/b"),
        ("w a {}", "w a {}\nconfigmaps given", "missing: configmaps default/given"),
        ("configmaps given", "w b", "extra: configmaps default/given"),
        ("w b", "configmaps given {}", r#"different: configmaps default/given: data.a: expected "1", found nothing"#),
        (generated, "w b", "missing: pods default/w-*"),
        (
            generated,
            &format!("{generated}\n{}", generated.replace("RND", "22222")),
            "duplicated: pods default/w-*: expected 1, found 2 (w-22222, w-tvwxz)",
        ),
        ("w a-RND {}", "w a-RND {}\nw a-x1 {}", "duplicated: w default/a-*: expected 1, found 2 (a-tvwxz, a-x1)"),
        (
            &format!("{generated}\nw a {{'pod': 'w-RND'}}"),
            &format!("{generated}\nw a {{'pod': 'w-22222'}}"),
            r#"different: w default/a: pod: expected "w-*", found "w-22222""#,
        ),
        (
            "w a {'metadata': {'uid': 'RND'}}\nw b {'owner': 'RND'}",
            "w a {'metadata': {'uid': 'RND'}}\nw b {'owner': 'old'}",
            r#"different: w default/b: owner: expected "<uid of w default/a>", found "old""#,
        ),
        ("w a {'x': 'RND'}", "w a {}", r#"different: w default/a: x: expected "<varies>", found nothing"#),
        (
            "w a {'x': 'size=2 id=RND'}",
            "w a {'x': 'size=1 id=RND'}",
            r#"different: w default/a: x: expected "size=2 id=<varies>", found "size=1 id=tvwxz""#,
        ),
        (
            "w a {'c': [{'type': 'Ready', 'status': 'True'}]}",
            "w a {'c': [{'type': 'Ready', 'status': 'False'}]}",
            "different: w default/a: c[Ready].status: expected \"True\", found nothing\n\
             different: w default/a: c[Ready].type: expected \"Ready\", found nothing",
        ),
        (
            "secrets a {'data': {'p': 'RND-RND'}}\nw a {'url': 'db://me:RND-RND@host'}",
            "secrets a {'data': {'p': 'RND-RND'}}\nw a {'url': 'db://me:an-older-one@host'}",
            r#"different: w default/a: url: expected "<a copy of data.p in secrets default/a>", found "<another value>""#,
        ),
        (
            "secrets a {'data': {'p': 'aHVudGVyMg=='}}\nw a {'x': 'is hunter2'}",
            "secrets a {'data': {'p': 'eA=='}}\nw a {}",
            "different: secrets default/a: data.p: expected \"(hidden)\", found \"(hidden)\"\n\
             different: w default/a: x: expected \"is (hidden)\", found nothing",
        ),
    ];
    for (usual, found, expected) in cases {
        assert_eq!(differences(usual, found, &[]), expected, "{found}");
    }
}

#[test]
fn what_the_user_ignores_is_not_compared() {
    let ignored = ["w:status.count", "pods"].map(|text| text.parse().unwrap());
    let (usual, found) = ("w.x.io a {'status': {'count': 1}, 'n': 1}", "w.x.io a {'n': 2}\npods b {}");
    assert_eq!(differences(usual, found, &ignored), "different: w.x.io default/a: n: expected 1, found 2");
    assert!(["", "w:", ":a"].iter().all(|text| text.parse::<Ignored>().is_err()));
}

#[test]
fn runs_that_end_with_other_objects_disagree() {
    let runs = [run("w a {}", 0, &[]), run("w a {}\nw a-a {}", 1, &[])];
    let error = Expected::learn(&runs).err().unwrap();
    assert_eq!(error.to_string(), "undisturbed runs disagree: they ended with [0, 1] of w default/a-a");
}
