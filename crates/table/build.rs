//! Writes the versions and the feature gates of the table as constants.

use std::collections::BTreeSet;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let releases = std::fs::read_to_string("data/releases.txt")?;
    let releases: Vec<_> = releases.lines().collect();
    let default = releases.iter().rposition(|release| !release.contains('-')).ok_or("no release is final")?;
    let gates = std::fs::read_to_string("data/gates.txt")?;
    let lines = gates.lines().filter(|line| !line.starts_with('#'));
    let names: BTreeSet<_> = lines.filter_map(|line| line.split(' ').next()).collect();
    let names: Vec<_> = names.into_iter().collect();

    let out_dir = PathBuf::from(std::env::var("OUT_DIR")?);
    let (count, variants) = (names.len(), names.join(", "));
    let all = names.iter().map(|name| format!("(Gate::{name}, {name:?}), ")).collect::<String>();
    let gates = format!(
        "/// A feature gate of any version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gate {{ {variants} }}
const GATES: [(Gate, &str); {count}] = [{all}];"
    );
    std::fs::write(out_dir.join("gates.rs"), gates)?;
    let count = releases.len();
    let versions = format!("const RELEASES: [&str; {count}] = {releases:?};\nconst DEFAULT: u8 = {default};");
    std::fs::write(out_dir.join("versions.rs"), versions)?;
    println!("cargo::rerun-if-changed=data/releases.txt");
    println!("cargo::rerun-if-changed=data/gates.txt");
    Ok(())
}
