//! `cargo xtask table RELEASE` adds a Kubernetes release, such as 1.39.0, to the type table in `crates/table/data`.
//!
//! It builds that release's server and asks it. The lines of the other versions stay as they are.

mod gates;
mod merge;
mod resources;
mod roles;
mod types;
mod versions;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::versions::minor_of;

fn main() -> Result<()> {
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [task, release] if task == "table" => add(release),
        // `add` runs this beside the server, in its network namespace.
        [task] if task == "ask-server" => ask_server().map(|published| println!("{published}")),
        _ => bail!("usage: cargo xtask table RELEASE"),
    }
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn add(release: &str) -> Result<()> {
    let (minor, data) = (minor_of(release)?, in_project("crates/table/data"));
    let listed = fs::read_to_string(data.join("releases.txt"))?;
    let releases = listed.lines().chain([release]).map(|release| Ok((minor_of(release)?, format!("{release}\n"))));
    let releases: BTreeMap<_, _> = releases.collect::<Result<_>>()?;
    // The tools read this list, so it comes first.
    fs::write(data.join("releases.txt"), releases.values().cloned().collect::<String>())?;

    for (name, lines) in tables(minor, releases.keys().next() == Some(&minor))? {
        let file = fs::read_to_string(data.join(name))?;
        let versions = releases.keys().map(|&minor| Ok((minor, versions::lines_of(&file, minor)?)));
        let mut versions: BTreeMap<_, _> = versions.collect::<Result<_>>()?;
        versions.insert(minor, lines);
        fs::write(data.join(name), versions::joined(&versions))?;
    }
    Ok(())
}

/// One version's lines of each file. The oldest server comes from a package, and needs no build.
fn tables(minor: u32, is_oldest: bool) -> Result<[(&'static str, String); 5]> {
    let version = format!("1.{minor}");
    let tool = |name: &str| {
        let mut command = Command::new(in_project("conformance/tools").join(name));
        command.env("KELSON_KUBERNETES_VERSION", &version);
        command
    };
    if !is_oldest {
        output_of(tool("build-reference").args([&version, "kube-apiserver"]))?;
    }
    let go_files = fs::read_dir(in_project("xtask/reflect"))?.map(|entry| Ok(entry?.path()));
    let go_files: Vec<_> = go_files.collect::<Result<_>>()?;
    let reflected = json_from(tool("build-reference").args([&version, "--run"]).args(go_files))?;
    let this = std::env::current_exe()?;
    let published = json_from(tool("with-cluster").args(["reference", "--"]).arg(this).arg("ask-server"))?;
    Ok([
        ("gates.txt", gates::render(&reflected["gates"])),
        ("layout.txt", text(&reflected["layout"]).to_owned()),
        ("resources.txt", resources::render(elements(&published["discovery"]))),
        ("roles.txt", roles::render(elements(&reflected["roles"]))?),
        ("types.txt", types::render(&reflected["types"], &published["schemas"])?),
    ])
}

/// The discovery documents and OpenAPI schemas of the cluster that kubectl reaches.
fn ask_server() -> Result<Value> {
    let (mut discovery, mut schemas) = (Vec::new(), serde_json::Map::new());
    for path in group_version_paths()? {
        discovery.push(get(&format!("/{path}"))?);
        let document = get(&format!("/openapi/v3/{path}"))?;
        schemas.extend(document["components"]["schemas"].as_object().cloned().unwrap_or_default());
    }
    Ok(json!({"discovery": discovery, "schemas": schemas}))
}

/// In the order of discovery, which tells clients what to prefer.
fn group_version_paths() -> Result<Vec<String>> {
    let groups = get("/apis")?;
    let versions = elements(&groups["groups"]).iter().flat_map(|group| elements(&group["versions"]));
    let named = versions.map(|version| format!("apis/{}", text(&version["groupVersion"])));
    Ok(["api/v1".to_owned()].into_iter().chain(named).collect())
}

fn get(path: &str) -> Result<Value> {
    json_from(Command::new("kubectl").args(["get", "--raw", path]))
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout)
}

fn json_from(command: &mut Command) -> Result<Value> {
    serde_json::from_slice(&output_of(command)?).with_context(|| format!("{command:?} did not print JSON"))
}

fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}

fn comma_separated(array: &Value) -> String {
    elements(array).iter().map(text).collect::<Vec<_>>().join(",")
}

/// One line of a table file.
struct Line(String);

impl Line {
    fn flag(&mut self, name: &str, on: bool) {
        if on {
            self.0 += &format!(" {name}");
        }
    }

    fn setting(&mut self, name: &str, value: &str) {
        self.flag(&format!("{name}={value}"), !value.is_empty());
    }

    fn finish(self) -> String {
        self.0 + "\n"
    }
}
