//! A kind whose `spec.size` in v1 is `spec.count` in v2.

use async_trait::async_trait;
use futures::FutureExt;
use kelson_merge::{Scope, Version, Versions, Writer, merge_patch};
use kelson_meta::ApiError;
use kelson_schema::Schema;
use serde_json::{Value, json};

struct Renaming {
    schema: Schema,
    is_down: bool,
}

#[async_trait]
impl Versions for Renaming {
    fn find(&self, api_version: &str) -> Version<'_> {
        if api_version == "v0" { Version::Gone } else { Version::Converted(&self.schema) }
    }

    async fn convert(&self, objects: &mut [Value], _: &str, to: &str) -> Result<(), ApiError> {
        if self.is_down {
            return Err(ApiError::internal("down"));
        }
        let (from, to) = if to == "v1" { ("count", "size") } else { ("size", "count") };
        for spec in objects.iter_mut().filter_map(|object| object.get_mut("spec")?.as_object_mut()) {
            if let Some(value) = spec.remove(from) {
                spec.insert(to.into(), value);
            }
        }
        Ok(())
    }
}

/// Takes steps such as `apply x v1 size=1`, and describes the spec and its owners, or the refusal.
fn play(steps: &str) -> String {
    let mut versions = Renaming { schema: Schema { preserve_unknown: true, ..Schema::default() }, is_down: false };
    let (blank, mut live) = (json!({}), None::<Value>);
    for step in steps.split(", ") {
        let words: Vec<&str> = step.split(' ').collect();
        let [verb, manager, api_version, fields @ ..] = words.as_slice() else { panic!("{step}") };
        let spec: Value = fields.iter().filter_map(|field| field.split_once('=')).collect();
        let body = json!({"apiVersion": api_version, "metadata": {"name": "a"}, "spec": spec});
        versions.convert(live.as_mut_slice(), "", api_version).now_or_never().unwrap().unwrap();
        versions.is_down = fields.contains(&"down");
        let (schema, versions) = (&versions.schema, Some(&versions as _));
        let (scope, time) = (Scope::ALL, "");
        let writer = Writer { schema, blank: &blank, api_version, versions, manager, subresource: "", scope, time };
        let before = live.as_ref().map(Into::into);
        live = Some(if *verb == "update" {
            let mut new = live.clone().unwrap_or_default();
            merge_patch(&mut new, body).unwrap();
            writer.track(before, &mut new).now_or_never().unwrap();
            new
        } else {
            match writer.apply(before, body, *verb == "force").now_or_never().unwrap() {
                Ok(applied) => applied,
                Err(refusal) => return refusal.to_string().rsplit(": ").next().unwrap().to_owned(),
            }
        });
    }
    let live = live.unwrap();
    let names = |fields: &Value| fields.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect();
    let owners = live["metadata"]["managedFields"].as_array().unwrap().iter().map(|entry| {
        let owned: String = names(&entry["fieldsV1"]["f:spec"]);
        format!("; {}{}", entry["manager"].as_str().unwrap(), owned.replace('.', "").replace("f:", " "))
    });
    live["spec"].to_string().replace('"', "") + &owners.collect::<String>()
}

#[test]
fn ownership_follows_a_renamed_field() {
    let cases = [
        ("a conflict has the owner's name for it", "apply x v1 size=1, apply y v2 count=2", ".spec.size"),
        ("equal values are shared", "apply x v1 size=1, apply y v2 count=1", "{count:1}; x size; y count"),
        ("force takes it", "apply x v1 size=1 a=1, force y v2 count=2", "{a:1,count:2}; x a; y count"),
        ("an update takes it", "apply x v1 size=1 a=1, update u v2 count=2", "{a:1,count:2}; x a; u count"),
        ("a move lets go of it", "apply x v1 size=1 a=1, apply x v2 a=1", "{a:1}; x a"),
        ("a move keeps what is sent", "apply x v1 size=1 a=1, apply x v2 count=1", "{count:1}; x count"),
        (
            "another owner keeps it",
            "apply x v1 size=1, apply y v2 count=1, apply x v1 a=1",
            "{a:1,size:1}; x a; y count",
        ),
        ("a version that is gone owns nothing", "apply x v0 a=1, apply y v1 b=1", "{a:1,b:1}; y b"),
        ("an apply needs the conversion", "apply x v1 size=1, apply y v2 a=1 down", "down"),
        ("an update does not", "apply x v1 size=1 a=1, update u v2 a=2 down", "{a:2,count:1}; x size; u a"),
    ];
    for (rule, steps, expected) in cases {
        assert_eq!(play(steps), expected, "{rule}");
    }
}
