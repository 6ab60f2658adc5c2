//! The input is lines of JSON, each written to one Pod by the next of three managers: applied if it has an
//! `apiVersion`, and otherwise merged. A manager's own apply must never conflict when it is repeated.
#![no_main]

use kelson_fuzz::{documents, pod_schema};
use kelson_merge::{Scope, Writer, merge_patch};
use kelson_schema::normalise;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let blank = json!({"metadata": {}, "spec": {}});
    let mut live: Option<Value> = None;
    for (body, manager) in documents(input).zip(["one", "kubectl", "two"].into_iter().cycle()) {
        let (schema, scope, time) = (pod_schema(), Scope::AllBut(&[&["status"]]), "2030-01-01T00:00:00Z");
        let writer = Writer { schema, blank: &blank, api_version: "v1", manager, subresource: "", scope, time };
        let mut new = live.clone().unwrap_or_else(|| blank.clone());
        if body.get("apiVersion").is_some() {
            let _ = writer.apply(live.as_ref(), body.clone(), false).map_err(|refusal| refusal.to_string());
            let Ok(applied) = writer.apply(live.as_ref(), body.clone(), true) else { continue };
            new = applied;
            if manager != "kubectl" && !body.to_string().contains("null") && !body.to_string().contains("{}") {
                writer.apply(Some(&new), body, false).expect("a repeated apply does not conflict");
            }
        } else if merge_patch(&mut new, body).is_ok() && normalise(&mut new, schema).is_ok() {
            writer.track(live.as_ref(), &mut new);
        }
        if normalise(&mut new, schema).is_ok() {
            live = Some(new);
        }
    }
});
