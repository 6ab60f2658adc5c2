//! The input is a byte that picks a kind, and a message. What is accepted must come back from another round trip.
#![no_main]

use kelson_codec::protobuf;
use kelson_schema::{builtin, normalise};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = protobuf::decode(input);
    let Some((&choice, message)) = input.split_first() else { return };
    let resources = builtin::resources();
    let resource = &resources[usize::from(choice) % resources.len()];
    let schema = builtin::schema(resource.api_version, resource.kind).unwrap();
    let Ok(mut object) = protobuf::decode(&protobuf::envelope(resource.api_version, resource.kind, message)) else {
        return;
    };
    if normalise(&mut object, schema).is_ok() && !kelson_codec::is_too_deep(&object) {
        let encoded = protobuf::encode(&object).expect("what was accepted can be encoded");
        let again = protobuf::decode(&encoded).expect("what was encoded can be decoded");
        assert_eq!(protobuf::encode(&again).unwrap(), encoded, "{object}");
    }
});
