//! A protobuf body. The first byte picks a kind for the rest, which is also tried as a whole envelope.

#![no_main]

use std::sync::LazyLock;

use kelson_codec::protobuf;
use kelson_schema::{builtin, normalise};

static KINDS: LazyLock<Vec<(&str, &str)>> =
    LazyLock::new(|| builtin::resources(Default::default()).iter().map(|it| (it.api_version, it.kind)).collect());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, message @ ..] = input else { return };
    let _ = protobuf::decode(Default::default(), message);
    let (api_version, kind) = KINDS[usize::from(*choice) % KINDS.len()];
    let Ok(mut object) = protobuf::decode(Default::default(), &protobuf::envelope(api_version, kind, message)) else {
        return;
    };
    let schema = builtin::schema(Default::default(), api_version, kind).unwrap();
    if normalise(&mut object, schema).is_err() {
        return;
    }
    let round_trip = |object: &serde_json::Value| {
        let encoded = protobuf::encode(Default::default(), object).expect("a normalised object can be encoded");
        let mut again = protobuf::decode(Default::default(), &encoded).expect("our own protobuf can be read");
        normalise(&mut again, schema).expect("our own protobuf fits the schema");
        again
    };
    // The first trip adds the fields that Go always writes.
    let once = round_trip(&object);
    assert_eq!(round_trip(&once), once);
});
