//! Writes the versions and the feature gates of the table as constants.

#[path = "src/line.rs"]
#[expect(dead_code, reason = "the library uses the rest")]
mod line;

use std::collections::BTreeMap;
use std::path::PathBuf;

const RELEASES: &str = include_str!("data/releases.txt");
const GATES: &str = include_str!("data/gates.txt");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out_dir = PathBuf::from(std::env::var("OUT_DIR")?);
    let releases: Vec<_> = RELEASES.lines().collect();
    let versions: Vec<_> =
        releases.iter().map(|it| it.match_indices('.').nth(1).map_or(*it, |(at, _)| &it[..at])).collect();
    let default = releases.iter().rposition(|release| !release.contains('-')).ok_or("no release is final")?;
    let count = releases.len();
    let source = format!(
        "const RELEASES: [&str; {count}] = {releases:?};
const NAMES: [&str; {count}] = {versions:?};
const DEFAULT: u8 = {default};"
    );
    std::fs::write(out_dir.join("versions.rs"), source)?;
    std::fs::write(out_dir.join("gates.rs"), gates_source(&versions))?;
    // A change to an included file builds this script again.
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

fn gates_source(versions: &[&'static str]) -> String {
    let defaults = defaults(versions);
    let (count, variants) = (defaults.len(), defaults.keys().copied().collect::<Vec<_>>().join(", "));
    let all: String = defaults.keys().map(|name| format!("(Gate::{name}, {name:?}), ")).collect();
    let set = |version: usize| {
        let mut words = vec![0_u64; count.div_ceil(64)];
        for (gate, _) in defaults.values().enumerate().filter(|(_, is_on)| is_on[version]) {
            words[gate / 64] |= 1 << (gate % 64);
        }
        format!("Gates({words:?}), ")
    };
    let sets: String = (0..versions.len()).map(set).collect();
    format!(
        "/// A feature gate of any version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gate {{ {variants} }}
const GATES: [(Gate, &str); {count}] = [{all}];
const DEFAULTS: [Gates; Version::COUNT] = [{sets}];"
    )
}

/// Whether each gate is on in each version, by the rules of `Profile::is_on`.
fn defaults(versions: &[&'static str]) -> BTreeMap<&'static str, Vec<bool>> {
    let mut defaults = BTreeMap::new();
    for (index, version) in versions.iter().enumerate() {
        for state in GATES.lines().filter_map(|text| line::in_version(text, version)) {
            let ([name], tags) = line::columns(state);
            let before_it_exists = || vec![tags.get("stage") == Some("deprecated"); versions.len()];
            defaults.entry(name).or_insert_with(before_it_exists)[index..].fill(tags.has("on"));
        }
    }
    defaults
}
