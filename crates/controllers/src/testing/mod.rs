//! What the tests of plans and of whole controllers share.

mod server;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use server::LaggingServer;

use crate::runtime::Plan;

/// A time of the day on which every test takes place.
pub fn at(time: &str) -> Timestamp {
    format!("2025-01-01T{time}Z").parse().unwrap()
}

/// The object `ns/a`, or whatever the JSON makes of it. Its UID is its name unless it has one.
pub fn object<T: DeserializeOwned>(mut json: Value) -> T {
    let metadata = &mut json["metadata"];
    let name = metadata["name"].as_str().unwrap_or("a").to_owned();
    for (field, default) in [("name", &*name), ("uid", &name), ("namespace", "ns")] {
        if metadata[field].is_null() {
            metadata[field] = default.into();
        }
    }
    serde_json::from_str(&json.to_string()).unwrap()
}

/// `expected` has the steps between semicolons: each one's verb, and words that its description must contain.
#[track_caller]
pub fn assert_plan(plan: Plan, expected: &str, rule: &str) {
    let steps = plan.describe();
    let expected: Vec<_> = expected.split_terminator(';').collect();
    let agrees = |(step, expected): (&String, &&str)| {
        let mut words = expected.split_whitespace();
        step.split(' ').next() == words.next() && words.all(|word| step.contains(word))
    };
    assert!(
        steps.len() == expected.len() && steps.iter().zip(&expected).all(agrees),
        "{rule}: expected {expected:#?}, but planned {steps:#?}"
    );
}
