//! The input is lines of JSON: a Pod, then patches of any format. No patch may nest the object without bound.
#![no_main]

use kelson_fuzz::{documents, pod_schema};
use kelson_merge::{json_patch, merge_patch, strategic_patch};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut documents = documents(input);
    let Some(pod) = documents.next() else { return };
    for patch in documents {
        let _ = merge_patch(&mut pod.clone(), patch.clone());
        let _ = strategic_patch(&mut pod.clone(), patch.clone(), pod_schema());
        let mut patched = pod.clone();
        let _ = json_patch(&mut patched, patch);
        assert!(!kelson_codec::is_too_deep(&patched));
    }
});
