//! Label and field selectors mean the same after they are printed and read again.

#![no_main]

use kelson_meta::{FieldSelector, LabelSelector};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(selector) = LabelSelector::parse(text) {
        let again = LabelSelector::parse(&selector.to_string()).expect("a printed label selector can be read");
        for label in [None, Some(""), Some("a"), Some("7")] {
            assert_eq!(again.matches(|_| label), selector.matches(|_| label));
        }
        assert_eq!(again, selector);
    }
    if let Ok(selector) = FieldSelector::parse(text) {
        assert_eq!(
            FieldSelector::parse(&selector.to_string()).expect("a printed field selector can be read"),
            selector
        );
    }
});
