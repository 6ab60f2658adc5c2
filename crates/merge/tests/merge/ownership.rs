use futures::FutureExt;
use kelson_merge::{ApplyError, Scope, Writer, differs_only_in_times, lend_replicas, merge_patch, return_replicas};
use kelson_schema::builtin;
use serde_json::{Value, json};

use crate::{parse, pod_schema};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A Pod and a clock that ticks with each write.
#[derive(Default)]
pub struct Scene {
    pub live: Option<Value>,
    seconds: u32,
    on_status: bool,
}

impl Scene {
    fn write<T>(&mut self, manager: &str, write: impl FnOnce(Writer, Option<&Value>) -> T) -> T {
        self.seconds += 1;
        let time = format!("2030-01-01T00:00:{:02}Z", self.seconds);
        let (subresource, scope) =
            if self.on_status { ("status", Scope::Only(&[&["status"]])) } else { ("", Scope::AllBut(&[&["status"]])) };
        let blank = parse("{'metadata':{},'spec':{'containers':null},'status':{}}");
        let writer = Writer {
            schema: pod_schema(),
            blank: &blank,
            api_version: "v1",
            versions: None,
            manager,
            subresource,
            scope,
            time: &time,
        };
        write(writer, self.live.as_ref())
    }

    pub fn update(&mut self, manager: &str, patch: Value) {
        let mut new = self.live.clone().unwrap_or_else(|| parse("{'apiVersion':'v1','metadata':{'name':'a'}}"));
        merge_patch(&mut new, patch).unwrap();
        self.write(manager, |writer, live| writer.track(live.map(Into::into), &mut new).now_or_never().unwrap());
        self.live = Some(new);
    }

    pub fn try_apply(&mut self, manager: &str, mut body: Value, force: bool) -> Result<(), ApplyError> {
        merge_patch(&mut body, parse("{'apiVersion':'v1','metadata':{'name':'a'}}")).unwrap();
        self.live =
            Some(self.write(manager, |writer, live| {
                writer.apply(live.map(Into::into), body, force).now_or_never().unwrap()
            })?);
        Ok(())
    }

    fn apply(&mut self, manager: &str, body: Value) {
        self.try_apply(manager, body, false).unwrap();
    }

    fn refusal(&mut self, manager: &str, body: Value) -> String {
        self.try_apply(manager, body, false).unwrap_err().to_string()
    }

    fn at(&self, pointer: &str) -> Value {
        self.live.as_ref().and_then(|live| live.pointer(pointer)).cloned().unwrap_or_default()
    }

    /// Each entry's manager with the label keys that it owns.
    fn label_owners(&self) -> String {
        let describe = |entry: &Value| {
            let keys = entry["fieldsV1"]["f:metadata"]["f:labels"].as_object().into_iter().flatten();
            let keys: String = keys.map(|(key, _)| key.trim_start_matches("f:")).collect();
            format!("{}={keys}", entry["manager"].as_str().unwrap())
        };
        let entries = self.at("/metadata/managedFields");
        entries.as_array().into_iter().flatten().map(describe).collect::<Vec<_>>().join(" ")
    }
}

/// `a1 b2` is the labels a=1 and b=2.
fn labels(pairs: &str) -> Value {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_at(1));
    let labels: Value =
        pairs.map(|(key, value)| (key, if value == "-" { Value::Null } else { value.into() })).collect();
    if labels == json!({}) { json!({}) } else { json!({"metadata": {"labels": labels}}) }
}

pub fn containers(names: &str) -> Value {
    let containers: Value = names.split_whitespace().map(|name| json!({"name": name})).collect();
    json!({"spec": {"containers": containers}})
}

#[test]
fn labels_follow_their_owners() {
    let cases = [
        // (rule, steps as "verb manager labels", labels left, owners)
        ("a dropped field goes", "apply x a1 b1, apply x a1", "a1", "x=a"),
        ("the last field takes its map", "apply x a1, apply x", "", ""),
        ("equal values are shared", "apply x a1, apply y a1", "a1", "y=a x=a"),
        ("a shared field stays", "apply x a1, apply y a1, apply x", "a1", "y=a"),
        ("force takes a field", "apply x a1 b1, force y a2", "a2 b1", "x=b y=a"),
        ("an update takes a field", "apply x a1 b1, update u a2", "a2 b1", "x=b u=a"),
        ("an update owns the map that it makes", "update u a1 b1, update v a2", "a2 b1", "u=.b v=a"),
        ("a removed field has no owner", "apply x a1 b1, update u a-", "b1", "x=b"),
        ("a manager's updates and applies differ", "update x a1, apply x a1, apply x", "a1", "x=.a"),
    ];
    for (rule, steps, left, owners) in cases {
        let mut scene = Scene::default();
        for step in steps.split(", ") {
            let mut words = step.splitn(3, ' ');
            let (verb, manager, body) = (words.next().unwrap(), words.next().unwrap(), words.next().unwrap_or(""));
            match verb {
                "update" => scene.update(manager, labels(body)),
                _ => scene.try_apply(manager, labels(body), verb == "force").unwrap(),
            }
        }
        assert_eq!(scene.at("/metadata/labels"), labels(left)["metadata"]["labels"], "{rule}");
        assert_eq!(scene.label_owners(), owners, "{rule}");
    }
}

#[test]
fn a_created_object_is_owned_down_to_its_list_items() {
    let mut scene = Scene::default();
    let spec = "{'containers':[{'name':'<','args':['x'],'ports':[{'containerPort':80}]}],'nodeSelector':{'k':'v'}}";
    scene.update(
        "u",
        json!({"metadata": {"finalizers": ["f"], "uid": "1"}, "spec": parse(spec), "status": {"phase": "x"}}),
    );
    let port = json!({".": {}, r#"k:{"containerPort":80,"protocol":"TCP"}"#: {".": {}, "f:containerPort": {}}});
    let container = json!({".": {}, "f:args": {}, "f:name": {}, "f:ports": port});
    let expected = json!({
        "f:metadata": {"f:finalizers": {".": {}, r#"v:"f""#: {}}},
        "f:spec": {"f:containers": {r#"k:{"name":"\u003c"}"#: container}, "f:nodeSelector": {}},
    });
    assert_eq!(scene.at("/metadata/managedFields/0/fieldsV1"), expected);
}

#[test]
fn conflicts_name_each_owner_and_field() {
    let mut scene = Scene::default();
    scene.apply("x", labels("a1 b1"));
    scene.update("u", parse("{'spec':{'containers':[{'name':'c','image':'1'}]}}"));
    let mut body = parse("{'spec':{'containers':[{'name':'c','image':'2'}]}}");
    let single = r#"Apply failed with 1 conflict: conflict with "u" using v1: .spec.containers[name="c"].image"#;
    assert_eq!(scene.refusal("y", body.clone()), single);
    merge_patch(&mut body, labels("a2 b1 c1")).unwrap();
    let several = "Apply failed with 2 conflicts: conflicts with \"x\":\n- .metadata.labels.a\n\
                   conflicts with \"u\" using v1:\n- .spec.containers[name=\"c\"].image";
    assert_eq!(scene.refusal("y", body), several);
}

#[test]
fn a_body_that_does_not_fit_the_kind_is_refused() {
    let cases = [
        ("{'spec':{'extra':1}}", ".spec.extra: field not declared in schema"),
        ("{'spec':{'hostname':1}}", ".spec.hostname: expected a string, got a number"),
        ("{'spec':{'containers':[{'name':'a'},{'name':'a'}]}}", r#"duplicate entries for key [name="a"]"#),
        ("{'spec':{'containers':[null]}}", "cannot be null"),
        ("{'metadata':{'managedFields':[]}}", "metadata.managedFields must be nil"),
    ];
    for (body, expected) in cases {
        let refusal = Scene::default().refusal("x", parse(body));
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_keyed_list_follows_the_applied_order_and_keeps_the_items_of_others() {
    let mut scene = Scene::default();
    for (manager, applied, expected) in
        [("x", "a b", "a b"), ("y", "o", "a b o"), ("x", "b c a", "b o c a"), ("x", "n a", "o n a"), ("y", "", "n a")]
    {
        scene.apply(manager, containers(applied));
        assert_eq!(scene.at("/spec"), containers(expected)["spec"], "{manager} applies {applied}");
    }
}

#[test]
fn status_is_owned_only_through_its_subresource() {
    let mut scene = Scene::default();
    let body = parse("{'spec':{'hostname':'h'},'status':{'phase':'Running'}}");
    scene.apply("x", body.clone());
    scene.on_status = true;
    scene.apply("x", body);
    assert_eq!(scene.at("/metadata/managedFields/0/fieldsV1"), parse("{'f:status':{'f:phase':{}}}"));
    assert_eq!(scene.at("/metadata/managedFields/0/subresource"), "status");
    assert_eq!(scene.at("/metadata/managedFields/1/fieldsV1"), parse("{'f:spec':{'f:hostname':{}}}"));
}

#[test]
fn clients_may_clear_or_rewrite_the_entries() {
    let entries = |list: &str| json!({"metadata": {"managedFields": parse(list)}});
    let mut scene = Scene::default();
    scene.apply("x", labels("a1"));
    for ignored in ["null", "[{'manager':'m','operation':'Bogus'}]"] {
        scene.update("u", entries(ignored));
        assert_eq!(scene.label_owners(), "x=a");
    }
    let fields = "'fieldsType':'FieldsV1','fieldsV1':{'f:metadata':{'f:labels':{'f:a':{'.':{}}}}}";
    scene.update("u", entries(&format!("[{{'manager':'m','operation':'Apply','apiVersion':'v1',{fields}}}]")));
    assert_eq!(scene.label_owners(), "m=a");
    scene.update("u", entries("[{}]"));
    scene.update("u", labels("b1"));
    assert_eq!(scene.label_owners(), "");
    assert!(scene.refusal("x", labels("a2")).contains("before-first-apply"));
}

#[test]
fn the_oldest_update_entries_are_folded() {
    let mut scene = Scene::default();
    for key in 'a'..='l' {
        scene.update(&key.to_string(), labels(&format!("{key}1")));
    }
    assert_eq!(scene.label_owners(), "ancient-changes=.abc d=d e=e f=f g=g h=h i=i j=j k=k l=l");
}

#[test]
fn a_change_that_is_undone_differs_only_in_times() {
    let mut scene = Scene::default();
    scene.apply("x", labels("a1"));
    scene.apply("y", labels("b1"));
    let before = scene.at("");
    scene.apply("x", labels("a2"));
    assert!(!differs_only_in_times(&before, &scene.at("")));
    scene.apply("x", labels("a1"));
    assert_ne!(before, scene.at(""));
    assert!(differs_only_in_times(&before, &scene.at("")));
}

#[test]
fn kubectl_inherits_what_it_applied_client_side() {
    let mut scene = Scene::default();
    let last = parse("{'apiVersion':'v1','metadata':{'labels':{'a':'1','b':'0'}}}").to_string();
    scene.update("csa", json!({"metadata": {"annotations": {LAST_APPLIED: last}, "labels": {"a": "1", "b": "1"}}}));
    assert!(scene.refusal("other", labels("a2")).ends_with(".metadata.labels.a"));
    assert!(scene.refusal("kubectl", labels("a2 b2")).ends_with(r#""csa" using v1: .metadata.labels.b"#));
    scene.apply("kubectl", labels("a2"));
    let current = r#"{"apiVersion":"v1","metadata":{"labels":{"a":"2"},"name":"a"}}"#;
    assert_eq!(scene.at("/metadata/annotations")[LAST_APPLIED], format!("{current}\n"));
}

#[test]
fn scaling_takes_the_replica_count_from_its_owner() {
    let path = |_: &str| vec!["spec", "priority"];
    let mut scene = Scene::default();
    scene.apply("x", parse("{'spec':{'priority':1,'hostname':'h'}}"));
    let mut scale = parse("{'metadata':{},'spec':{'replicas':1}}");
    lend_replicas(&scene.at(""), path, &mut scale);
    let mut scaled = parse("{'metadata':{},'spec':{'replicas':2}}");
    scene.write("scaler", |writer, _| {
        let schema = builtin::schema(Default::default(), "autoscaling/v1", "Scale").unwrap();
        Writer { schema, api_version: "autoscaling/v1", subresource: "scale", ..writer }
            .track(Some((&scale).into()), &mut scaled)
            .now_or_never()
            .unwrap();
    });
    return_replicas(scene.live.as_mut().unwrap(), path, "v1", &scaled);
    assert_eq!(scene.at("/metadata/managedFields/0/fieldsV1"), parse("{'f:spec':{'f:hostname':{}}}"));
    let refusal = scene.refusal("x", parse("{'spec':{'priority':3}}"));
    assert!(refusal.ends_with(r#""scaler" with subresource "scale" using v1: .spec.priority"#), "{refusal}");
}
