use kelson_codec::yaml;
use serde_json::{Value, json};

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
        ("a: [-f, -, b:]\nb: '3'# note", json!({"a": ["-f", "-", "b:"], "b": "3"})),
        ("a: \"\\ufdd0\\'\"\nb: |\n \u{fdd1}!,", json!({"a": "\u{fdd0}'", "b": "\u{fdd1}!,"})),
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

#[test]
fn a_key_that_overrides_a_merged_one_is_repeated_only_in_a_request() {
    let text = b"a: {<<: {k: 1}, k: 2}";
    assert!(yaml::parse(text).unwrap().duplicates.is_empty());
    assert_eq!(yaml::parse_request(text).unwrap().duplicates, [r#"line 1: key "k" already set in map"#]);
}

#[test]
fn any_string_is_read_back_as_it_was_written() {
    let letters: Vec<char> =
        "\n\n\t\r  aeyxob019_.+-:,#!?<<~'\"\\/[{|%\0\x7f\u{85}\u{a0}\u{2028}\u{feff}\u{ffff}😀".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || (0..random.usize(..6)).filter_map(|_| random.choice(&letters)).collect::<String>();
    let survives = |value: &Value| yaml::parse(&yaml::to_vec(value).unwrap()).is_ok_and(|again| again.value == *value);
    let rare = ["0b-1".to_owned(), "-_1".to_owned(), "<<".to_owned(), "k".repeat(1025)];
    let texts = rare.into_iter().chain(std::iter::repeat_with(&mut text).take(2000));
    let values = texts.flat_map(|text| [json!({"a": [text]}), json!({text: 1})]);
    let changed: Vec<Value> = values.filter(|value| !survives(value)).collect();
    assert!(changed.is_empty(), "{}", json!(changed));
}

/// What Go accepts and kelson refuses, as docs/yaml.md lists it.
fn is_known_refusal(go: &Value, error: &str) -> bool {
    let is_overwritten = go["repeats"] == true && ["a key must be", "not finite"].iter().any(|it| error.contains(it));
    let has_odd_tag = |word: &str| word.split_once('!').is_some_and(|(_, tag)| tag.contains([',', '[', ']']));
    is_overwritten || (error.contains(" a tag ") && go["yaml"].as_str().unwrap().split_whitespace().any(has_odd_tag))
}

/// `conformance/dialects` says how to record these, and how to try more of them.
#[test]
fn generated_documents_get_the_verdicts_of_go() {
    let path = std::env::var("KELSON_VERDICTS").unwrap_or("testdata/yaml.jsonl".into());
    let recorded = std::fs::read_to_string(path).unwrap();
    let mut differences = Vec::new();
    for line in recorded.lines() {
        let go = kelson_codec::json::parse(line.as_bytes()).unwrap().value;
        let text = go["yaml"].as_str().unwrap();
        let ours = yaml::parse_request(text.as_bytes()).map_err(|error| error.to_string());
        let agrees = match (&ours, go.get("json")) {
            (Ok(ours), Some(value)) => {
                let written = yaml::to_vec(&ours.value).unwrap();
                if !yaml::parse(&written).is_ok_and(|again| again.value == ours.value) {
                    differences.push(format!("{} is written as {:?}", ours.value, String::from_utf8(written)));
                }
                ours.value == *value && ours.duplicates.is_empty() == go["repeats"].is_null()
            }
            (Ok(_), None) => false,
            (Err(error), Some(_)) => is_known_refusal(&go, error),
            (Err(_), None) => true,
        };
        if !agrees {
            differences.push(format!("  Go: {go}\nours: {ours:?}"));
        }
    }
    assert!(
        !recorded.is_empty() && differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
}
