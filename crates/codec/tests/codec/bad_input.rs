//! Malformed and oversized bodies are refused with their cause. Test threads have the 2 MiB stack of the server's.

use kelson_codec::protobuf::{self, Writer};
use kelson_codec::{MAX_DEPTH, is_too_deep, json, yaml};
use serde_json::json;

fn nested(depth: usize) -> String {
    r#"{"x":"#.repeat(depth) + "1" + &"}".repeat(depth)
}

fn nested_block(depth: usize) -> String {
    (0..depth).map(|level| " ".repeat(level) + "x:\n").collect()
}

/// A CustomResourceDefinition whose schema has `not` within `not`.
fn nested_protobuf(depth: usize) -> Vec<u8> {
    let wrap = |message: Vec<u8>, number| {
        let mut out = Writer::default();
        out.bytes(number, &message);
        out.into_bytes()
    };
    let message = std::iter::repeat_n(28, depth).chain([1, 4, 7, 2]).fold(Vec::new(), wrap);
    protobuf::envelope("apiextensions.k8s.io/v1", "CustomResourceDefinition", &message)
}

#[test]
fn the_deepest_allowed_body_is_read_and_written() {
    let value = json::parse(nested(MAX_DEPTH).as_bytes()).unwrap().value;
    assert!(!is_too_deep(&value) && is_too_deep(&json!([value])));
    assert_eq!(yaml::parse(&yaml::to_vec(&value).unwrap()).unwrap().value, value);
    let definition = protobuf::decode(Default::default(), &nested_protobuf(MAX_DEPTH - 6)).unwrap();
    assert!(!is_too_deep(&definition) && is_too_deep(&json!([definition])));
    protobuf::encode(Default::default(), &definition).unwrap();
}

#[test]
fn bad_json_is_refused() {
    let cases = [
        (String::new(), "empty"),
        (r#"{"metadata":{"na"#.into(), "EOF"),
        ("{} {}".into(), "trailing"),
        ("1e999999".into(), "out of range"),
        (nested(MAX_DEPTH + 1), "256 levels"),
        ("[".repeat(100_000), "256 levels"),
        (format!("[{}0]", r#"{"":0},"#.repeat(100_000)), "too many values"),
    ];
    for (body, cause) in cases {
        let message = json::parse(body.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn bad_yaml_is_refused() {
    let aliases: String = (0..10).map(|i| format!("a{0}: &a{0} [{1}]\n", i + 1, format!("*a{i},").repeat(9))).collect();
    let cases: [(Vec<u8>, _); _] = [
        (b"metadata: {name: \"a".into(), "line 1"),
        (b"data: {a: \xff}".into(), "line 1 is not valid UTF-8"),
        (b"? [a]\n: b".into(), "a key must be"),
        (nested_block(MAX_DEPTH + 1).into(), "256 levels"),
        (format!("x: {}", "[".repeat(100_000)).into(), "256 levels"),
        (format!("a: &a {0}{1}\nb: {0}*a{1}", "[".repeat(200), "]".repeat(200)).into(), "256 levels"),
        (b"a:\n\tb: c".into(), "line 2: found character that cannot start any token, such as a tab"),
        (b"a: &a [*a]".into(), "its own anchor"),
        (b"a: [!, b]".into(), "tag"),
        (b"a: \"\\".into(), "end of stream"),
        (format!("a0: &a0 [x]\n{aliases}").into(), "alias"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000)).into(), "too many values"),
    ];
    for (body, cause) in cases {
        let message = yaml::parse(&body).unwrap_err().to_string();
        assert!(message.contains(cause) && message.len() < 2000, "{message}");
    }
}

#[test]
fn bad_protobuf_is_refused() {
    let cases: [(Vec<u8>, _); _] = [
        (Vec::new(), "does not start"),
        (b"k8s\0\n\x0f\n\x02v1\x12\tConf".into(), "middle of a field"),
        (b"k8s\0\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f".into(), "middle of a field"),
        ([&b"k8s\0"[..], &[0x7b; 1000]].concat(), "wire type"),
        (protobuf::envelope("example.com/v1", "Widget", b""), "no built-in kind"),
        (protobuf::envelope("v1", "ConfigMap", b"\x08\x01"), "wrong wire type"),
        (nested_protobuf(MAX_DEPTH - 5), "256 levels"),
    ];
    for (body, cause) in cases {
        let message = protobuf::decode(Default::default(), &body).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_last_of_repeated_keys_wins_and_is_named() {
    for parsed in [json::parse(br#"{"a":[{"k":1,"k":2}]}"#), yaml::parse(b"a:\n- k: 1\n  k: 2")].map(Result::unwrap) {
        assert_eq!((parsed.value, parsed.duplicates), (json!({"a": [{"k": 2}]}), vec!["a[0].k".to_owned()]));
    }
}

#[test]
fn bytes_that_are_not_utf8_are_replaced_in_json() {
    assert_eq!(json::parse(b"\"a\xff\"").unwrap().value, "a\u{fffd}");
}
