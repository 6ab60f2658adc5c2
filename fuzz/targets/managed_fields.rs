//! Writes to a Pod, one to a line: a letter for the manager, then JSON. A capital applies; any other patches.

#![no_main]

use futures::FutureExt;
use kelson_codec::json;
use kelson_merge::{Scope, Writer, merge_patch};
use kelson_schema::{builtin, normalise};
use serde_json::json;

const POD: &[u8] = include_bytes!("../seeds/pod.json");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let schema = builtin::schema(Default::default(), "v1", "Pod").unwrap();
    let blank = json!({"metadata": {}, "spec": {"containers": null}, "status": {}});
    let mut live = json::parse(POD).unwrap().value;
    for line in input.split(|byte| *byte == b'\n') {
        let [letter, body @ ..] = line else { continue };
        let Some(mut body) = json::parse(body).ok().map(|it| it.value).filter(|it| it.is_object()) else { continue };
        let writer = Writer {
            schema,
            blank: &blank,
            api_version: "v1",
            versions: None,
            manager: ["kubectl", "one", "two"][usize::from(*letter) % 3],
            subresource: "",
            scope: Scope::AllBut(&[&["status"]]),
            time: "2030-01-01T00:00:00Z",
        };
        if letter.is_ascii_uppercase() {
            body["apiVersion"] = "v1".into();
            let polite = writer.apply(Some((&live).into()), body.clone(), false).now_or_never().unwrap();
            let Ok(mut applied) = writer.apply(Some((&live).into()), body.clone(), true).now_or_never().unwrap() else {
                continue;
            };
            assert!(polite.is_err() || polite.is_ok_and(|it| it == applied), "force only settles conflicts");
            if writer.manager != "kubectl" && !["null", "{}"].iter().any(|empty| body.to_string().contains(empty)) {
                writer
                    .apply(Some((&applied).into()), body, false)
                    .now_or_never()
                    .unwrap()
                    .expect("a repeated apply does not conflict");
            }
            if normalise(&mut applied, schema).is_ok() {
                live = applied;
            }
        } else {
            let mut new = live.clone();
            if merge_patch(&mut new, body).is_ok() && normalise(&mut new, schema).is_ok() {
                writer.track(Some((&live).into()), &mut new).now_or_never().unwrap();
                normalise(&mut new.clone(), schema).expect("the managed fields fit the schema");
                live = new;
            }
        }
    }
});
