//! `/version`.

use serde_json::{Value, json};

/// The Kubernetes release whose API is served, then kelson's own. As build metadata, the second plays no part
/// when a chart or a client compares versions.
pub fn git_version() -> &'static str {
    concat!("v1.34.3+kelson.", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn document() -> Value {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    // Generated clients insist on every one of these fields, even those that mean nothing outside Go.
    json!({
        "major": "1",
        "minor": "34",
        "emulationMajor": "1",
        "emulationMinor": "34",
        "minCompatibilityMajor": "1",
        "minCompatibilityMinor": "33",
        "gitVersion": git_version(),
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "1970-01-01T00:00:00Z",
        "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{}/{architecture}", std::env::consts::OS),
    })
}
