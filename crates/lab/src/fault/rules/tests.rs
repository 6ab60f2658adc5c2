use std::sync::Arc;

use kelson_catalog::{Attributes, SharedCatalog};
use kelson_object::User;
use serde_json::{Value, json};

use super::*;

fn faults(rules: Value) -> Faults {
    let faults = Faults::new(CancellationToken::new());
    for fault in serde_json::from_value::<Vec<Fault>>(rules).unwrap() {
        faults.add(fault, &SharedCatalog::default().current(), Revision(10)).unwrap();
    }
    faults
}

/// `user verb namespace/resource/name/subresource`, in the group `example.com`.
fn subject(text: &str) -> Subject {
    let mut words = text.split([' ', '/']).map(String::from);
    let [user, verb, namespace, resource, name, subresource] = [(); 6].map(|()| words.next().unwrap_or_default());
    let (is_own, verb, group) = (user.starts_with("system:"), verb.as_str().into(), "example.com".into());
    let user = Arc::new(User { name: user, ..User::default() });
    let attributes = Attributes { user, verb, group, resource, subresource, namespace, name, ..Attributes::default() };
    Subject { attributes, impersonator: None, is_own }
}

/// The code for each of some equal requests, with `-` for one that is left alone.
fn codes(faults: &Faults, request: &str, count: usize) -> String {
    let code = |_| match faults.before(&subject(request), false).outcome {
        Some(Outcome::Fail(error) | Outcome::Withhold(error)) => error.code().to_string(),
        _ => "-".into(),
    };
    (0..count).map(code).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_matcher_must_hold() {
    let cases = [
        (json!({}), "ann get shop/widgets/a", true),
        (json!({"verbs": ["list", "get"]}), "ann get shop/widgets/a", true),
        (json!({"verbs": ["list"]}), "ann get shop/widgets/a", false),
        (json!({"resource": "widgets.example.com"}), "ann get shop/widgets/a/status", true),
        (json!({"resource": "widgets.example.org"}), "ann get shop/widgets/a", false),
        (json!({"resource": "widgets.example.com/status"}), "ann get shop/widgets/a", false),
        (json!({"subresource": ""}), "ann get shop/widgets/a/status", false),
        (json!({"namespace": "shop", "name": "a", "user": "ann"}), "ann get shop/widgets/a", true),
        (json!({"namespace": "shop"}), "ann list /widgets", false),
        (json!({"name": "b"}), "ann get shop/widgets/a", false),
        (json!({"user": "bob"}), "ann get shop/widgets/a", false),
        (json!({}), "system:kube-scheduler get shop/widgets/a", false),
        (json!({"user": "system:kube-scheduler"}), "system:kube-scheduler get shop/widgets/a", true),
    ];
    for (mut rule, request, fires) in cases {
        rule["status"] = 500.into();
        assert_eq!(codes(&faults(json!([rule])), request, 1) == "500", fires, "{rule} on {request}");
    }
}

#[test]
fn rules_fire_as_often_as_they_say() {
    let cases = [
        (json!([{"status": 409}]), "409 409 409 409"),
        (json!([{"status": 409, "times": 2}]), "409 409 - -"),
        (json!([{"status": 409, "nth": 3}]), "- - 409 -"),
        (json!([{"status": 409, "nth": 2, "times": 2}]), "- 409 409 -"),
        (json!([{"status": 409, "probability": 0}]), "- - - -"),
        (json!([{"status": 409, "times": 1}, {"status": 500, "times": 2}]), "409 500 500 -"),
        (json!([{"status": 409, "nth": 1}, {"status": 500, "nth": 3}]), "409 - 500 -"),
        (json!([{"delay": "1s"}, {"status": 500, "times": 1}]), "500 - - -"),
    ];
    for (rules, expected) in cases {
        assert_eq!(codes(&faults(rules.clone()), "ann get shop/widgets/a", 4), expected, "{rules}");
    }
}

#[test]
fn a_seed_picks_the_same_share_of_requests_each_time() {
    let run = |seed| codes(&faults(json!([{"status": 500, "probability": 0.25, "seed": seed}])), "ann list /a", 1000);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
    assert!((200..300).contains(&run(1).matches("500").count()));
}

#[tokio::test]
async fn a_freeze_waits_for_its_write_and_then_stops_only_its_user() {
    let faults = faults(json!([{"effect": "freeze", "user": "ann", "nth": 2, "onlyChanges": true}]));
    let write = |has_changed| faults.after_write(&subject("ann update shop/widgets/a"), has_changed).rule;
    assert_eq!([write(true), write(false)], [None, None]);
    assert_eq!(codes(&faults, "ann list /gadgets", 1), "-");
    assert_eq!(write(true), Some(1));
    assert!(faults.fired(1).await);
    assert_eq!([codes(&faults, "ann list /gadgets", 1), codes(&faults, "bob list /gadgets", 1)], ["504", "-"]);
    assert_eq!(faults.clear(None)[0].fired, 1);
    assert_eq!(codes(&faults, "ann list /gadgets", 1), "-");
}

#[test]
fn each_code_has_the_reason_that_clients_expect() {
    let reasons = "400 BadRequest,401 Unauthorized,403 Forbidden,404 NotFound,405 MethodNotAllowed,406 NotAcceptable,\
        409 Conflict,410 Expired,413 RequestEntityTooLarge,415 UnsupportedMediaType,422 Invalid,429 TooManyRequests,\
        500 InternalError,502 InternalError,503 ServiceUnavailable,504 Timeout";
    for (code, reason) in reasons.split(',').filter_map(|pair| pair.split_once(' ')) {
        let faults = faults(json!([{"status": code.parse::<u16>().unwrap()}]));
        let Some(Outcome::Fail(error)) = faults.before(&subject("ann list /a"), false).outcome else {
            panic!("{code}")
        };
        assert_eq!((&*error.code().to_string(), error.reason()), (code, reason));
    }
}
