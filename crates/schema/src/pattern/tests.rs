use super::Pattern;
use super::parse::MAX_DEPTH;

#[test]
fn patterns_mean_what_they_do_in_re2() {
    let cases = [
        // (pattern, a text that it matches, one that it does not)
        (r"^\w+$", "a_1", "é"),
        (r"^\d\s\S$", "1 é", "١ é"),
        (r"\bé", "aé", " é"),
        (r"^[\w-.]+$", "a-.", "a,"),
        (r"^[a-z-_]+$", "a-_", "A"),
        (r"^[+--]$", ",", "."),
        (r"^[[a]+$", "[a", "]"),
        (r"^[]a]+$", "]a", "["),
        (r"^[^]a]$", "b", "]"),
        (r"^[a&&b~~]+$", "&~ab", "c"),
        (r"^[[:alpha:]-]+$", "a-", "1"),
        (r"^[^\W\d]$", "a", "1"),
        (r"^a{2}{x}{,3}$", "aa{x}{,3}", "aa"),
        (r"^\Qa.b\E+$", "a.bb", "axb"),
        (r"^\<\/\>$", "</>", "/"),
        (r"^\p{Greek}[\p{Lu}-]\x{41}$", "α-A", "a-A"),
        (r"(?i)^(?P<x>a|b)$", "B", "c"),
        (r"^.{1,1000}$", "é", ""),
    ];
    for (source, matched, unmatched) in cases {
        let pattern = Pattern::new(source).unwrap_or_else(|error| panic!("{source}: {error}"));
        assert!(pattern.is_match(matched) && !pattern.is_match(unmatched), "{source}");
    }
}

#[test]
fn broken_patterns_get_one_line() {
    for source in ["(", "[a", r"a\", "(?=a)", "[z-a]", "a{1,1001}", "(.{1000}){1000}"] {
        assert_eq!(Pattern::new(source).unwrap_err().lines().count(), 1, "{source}");
    }
}

#[test]
fn a_large_class_may_be_counted_as_far_as_any_other() {
    let pattern = Pattern::new(r"^[\pL\pZ\pN_.]{1,1000}-\PL{0,1000}é$").unwrap();
    assert!(pattern.is_match(&format!("{}-€é", "ж中𐐀 ".repeat(250))));
    assert!(!pattern.is_match(&format!("{}-é", "ж".repeat(1001))) && !pattern.is_match("a-è"));
}

#[test]
fn each_limit_is_a_refusal() {
    let nested = |depth| format!("{}\\pL{}", "(".repeat(depth), ")*".repeat(depth));
    assert!(Pattern::new(&nested(MAX_DEPTH)).unwrap().is_match("é"));
    let cases = [
        (nested(MAX_DEPTH + 1), "nests too deeply"),
        (format!("a{}", "*(?i)".repeat(MAX_DEPTH + 1)), "nests too deeply"),
        ("a".repeat(100_001), "too large"),
        (r"\pL".repeat(1000), "too large"),
        (".{1000}".repeat(100), "too large"),
    ];
    for (source, phrase) in cases {
        assert!(Pattern::new(&source).unwrap_err().contains(phrase), "{source:.40}");
    }
}

/// `conformance/dialects` says how to record these, and how to try more of them.
#[test]
fn generated_patterns_get_the_verdicts_of_go() {
    let path = std::env::var("KELSON_VERDICTS").unwrap_or("testdata/patterns.jsonl".into());
    let recorded = std::fs::read_to_string(path).unwrap();
    let mut differences = Vec::new();
    for line in recorded.lines() {
        let go: serde_json::Value = serde_json::from_str(line).unwrap();
        let source = go["pattern"].as_str().unwrap();
        let ours = match Pattern::new(source) {
            Err(error) => serde_json::json!({"pattern": source, "error": error}),
            Ok(pattern) => {
                let texts = go["matches"].as_object().into_iter().flat_map(|matches| matches.keys());
                let matches = texts.map(|text| {
                    let found: Vec<&str> = pattern.find_all(text).collect();
                    assert_eq!(pattern.is_match(text), !found.is_empty(), "{source:?} on {text:?}");
                    (text, found)
                });
                serde_json::json!({"pattern": source, "matches": matches.collect::<serde_json::Value>()})
            }
        };
        if ours != go {
            differences.push(format!("  Go: {go}\nours: {ours}"));
        }
    }
    assert!(
        !recorded.is_empty() && differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
}
