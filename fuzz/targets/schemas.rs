//! The input is lines of JSON: an `openAPIV3Schema`, then objects. Pruning a pruned object must change nothing.
#![no_main]

use kelson_codec::json;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_schema::{builtin, custom, normalise};
use kelson_table::Profile;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut documents = input.split(|byte| *byte == b'\n').filter_map(|line| Some(json::parse(line).ok()?.value));
    let Some(mut root) = documents.next() else { return };
    if normalise(&mut root, builtin::json_schema_props()).is_err() {
        return;
    }
    custom::omit_empty(&mut root, builtin::json_schema_props());
    custom::check_schema(&root, &FieldPath::ROOT, &|_, _, _, _| {}, Profile::default(), &mut FieldErrors::default());
    let (schema, mut old) = (custom::resource_schema(&root), None);
    for mut object in documents {
        if normalise(&mut object, &schema).is_err() {
            continue;
        }
        assert_eq!(normalise(&mut object.clone(), &schema), Ok(Vec::new()));
        custom::fill_defaults(&mut object, &schema);
        let mut errors = FieldErrors::default();
        custom::validate(&object, old.as_ref(), &schema, &FieldPath::ROOT, Profile::default(), &mut errors);
        custom::validate_list_types(&object, old.as_ref(), &schema, &mut errors);
        old = Some(object);
    }
});
