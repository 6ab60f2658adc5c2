use kelson_codec::yaml;
use serde_json::json;

#[test]
fn yaml_is_read_as_kubernetes_reads_it() {
    let cases = [
        ("[on, No, y, 'on', ~]", json!([true, false, true, "on", null])),
        ("[0400, 0x10, 1_000, 1.0, 1.5, 1e3]", json!([256, 16, 1000, 1, 1.5, 1000])),
        ("[12e3456, 2020-01-01, 1:30, 1.2.3]", json!(["12e3456", "2020-01-01", "1:30", "1.2.3"])),
        ("{80: a, y: b, 'n': c}", json!({"80": "a", "true": "b", "n": "c"})),
        ("a: &a {k: 1, l: 1}\nb: {<<: *a, l: 2}", json!({"a": {"k": 1, "l": 1}, "b": {"k": 1, "l": 2}})),
        ("\u{feff}a: |\r\n  one\r\n", json!({"a": "one\n"})),
        ("---\na: 1\n---\nb: 2\n", json!({"a": 1})),
        (r#"{"a": 2.0}"#, json!({"a": 2})),
    ];
    for (text, expected) in cases {
        let parsed = yaml::parse(text.as_bytes()).unwrap();
        assert_eq!((parsed.value, parsed.duplicates), (expected, Vec::new()), "{text}");
    }
}

#[test]
fn strings_that_other_readers_would_mistake_are_quoted() {
    for text in ["yes", "y", "0400", "null", "", "2020-01-01", "2020-01-01T00:00:00Z", "1.5", "1:30", "1_000", "="] {
        let written = String::from_utf8(yaml::to_vec(&json!([text])).unwrap()).unwrap();
        assert!(written.starts_with("- \"") || written.starts_with("- '"), "{written}");
    }
}
