//! Each line is tried as each kind of patch on a Pod, and the next line meets the result.

#![no_main]

use kelson_codec::json;
use kelson_merge::{json_patch, merge_patch, strategic_patch};
use kelson_schema::{builtin, normalise};

const POD: &[u8] = include_bytes!("../seeds/pod.json");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let schema = builtin::schema(Default::default(), "v1", "Pod").unwrap();
    let mut pod = json::parse(POD).unwrap().value;
    for patch in input.split(|byte| *byte == b'\n').filter_map(|line| Some(json::parse(line).ok()?.value)) {
        let mut merged = pod.clone();
        if merge_patch(&mut merged, patch.clone()).is_ok() {
            let once = merged.clone();
            merge_patch(&mut merged, patch.clone()).unwrap();
            assert_eq!(merged, once, "a merge patch changes nothing the second time");
        }
        let mut patched = pod.clone();
        let outcome = if patch.is_array() {
            json_patch(&mut patched, patch)
        } else {
            strategic_patch(&mut patched, patch, schema)
        };
        if outcome.is_ok() && normalise(&mut patched, schema).is_ok() {
            pod = patched;
        }
    }
});
