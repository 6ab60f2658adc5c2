//! A selector that parses must print as one that means the same.
#![no_main]

use kelson_meta::{FieldSelector, LabelSelector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(selector) = LabelSelector::parse(text) {
        let again = LabelSelector::parse(&selector.to_string()).expect("a printed label selector parses");
        for value in [None, Some(""), Some("1"), Some("a")] {
            assert_eq!(selector.matches(|_| value), again.matches(|_| value), "{selector}");
        }
    }
    if let Ok(selector) = FieldSelector::parse(text) {
        let again = FieldSelector::parse(&selector.to_string()).expect("a printed field selector parses");
        for value in [None, Some("a")] {
            assert_eq!(selector.matches(|_| value), again.matches(|_| value), "{selector}");
        }
    }
});
