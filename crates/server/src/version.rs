//! `/version`.

use kelson_table::Version;
use serde_json::{Value, json};

/// The Kubernetes release whose API is served, then kelson's own. As build metadata, the second plays no part
/// when a chart or a client compares versions.
pub fn git_version(version: Version) -> String {
    // Most charts' constraints would refuse a release candidate.
    let release = version.release().split('-').next().unwrap_or_default();
    format!("v{release}+kelson.{}", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn document(version: Version) -> Value {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    // Generated clients insist on every one of these fields, even those that mean nothing outside Go.
    json!({
        "major": "1",
        "minor": version.minor().to_string(),
        "emulationMajor": "1",
        "emulationMinor": version.minor().to_string(),
        "minCompatibilityMajor": "1",
        "minCompatibilityMinor": (version.minor() - 1).to_string(),
        "gitVersion": git_version(version),
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "1970-01-01T00:00:00Z",
        "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{}/{architecture}", std::env::consts::OS),
    })
}
