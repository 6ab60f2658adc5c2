//! Choosing a version of Kubernetes, and its feature gates.

use std::path::Path;

use kelson_table::Version;
use kube::Client;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{complaint, get, kelson, printed, program, send};

pub const VARIABLE: &str = "KELSON_KUBERNETES_VERSION";

pub async fn version_of(client: &Client) -> String {
    format!("1.{}", get(client, "/version").await.json()["minor"].as_str().unwrap())
}

#[tokio::test]
async fn clusters_of_one_process_have_their_own_versions_and_gates() {
    let builder = |version| kelson::Cluster::builder().kubernetes_version(version).flag("--controllers=none");
    let cases = [(builder("1.34"), "1.34", false), (builder("v1.35.1"), "1.35", true)].into_iter();
    let mut clusters = Vec::new();
    for (builder, version, keeps) in
        cases.chain([(builder("1.35").feature_gate("HostnameOverride", false), "1.35", false)])
    {
        let cluster = builder.start().await.unwrap();
        let spec = json!({"hostnameOverride": "a", "containers": [{"name": "a", "image": "a"}]});
        let template = json!({"metadata": {"name": "a"}, "template": {"spec": spec}});
        let created =
            send(&cluster.client(), "POST /api/v1/namespaces/default/podtemplates", &[], Some(&template)).await;
        assert_eq!((created.code, created.text.contains(r#""hostnameOverride""#)), (201, keeps), "{}", created.text);
        assert_eq!(version_of(&cluster.client()).await, version);
        clusters.push(cluster);
    }
    assert!(builder("1.33").start().await.unwrap_err().to_string().contains("it has 1.34, 1.35"));
}

#[test]
fn a_flag_wins_over_the_variable() {
    let home = tempdir().unwrap();
    let cases = [
        // (the variable, the flags, the version or words of the error)
        ("", "", Ok(Version::DEFAULT.name())),
        ("v1.35", "", Ok("1.35")),
        ("nonsense", "--kubernetes-version=1.36.1", Ok("1.36")),
        ("1.35", "--emulated-version=1.34", Ok("1.34")),
        ("", "--emulated-version=kube=1.36 --kubernetes-version=1.36", Ok("1.36")),
        ("1.33", "", Err("KELSON_KUBERNETES_VERSION: kelson does not have Kubernetes \"1.33\"; it has 1.34, 1.35")),
        ("", "--emulated-version=wardle=1.36", Err("the only component is kube")),
        ("", "--emulated-version=1.35 --kubernetes-version=1.36", Err("pass only one")),
    ];
    for (variable, flags, expected) in cases {
        let mut command = kelson(home.path());
        command.env(VARIABLE, variable).args(["apiserver", "--version"]).args(flags.split_whitespace());
        match expected {
            Ok(version) => assert!(printed(&mut command).starts_with(&format!("Kubernetes v{version}.")), "{flags}"),
            Err(words) => assert!(complaint(&mut command).contains(words), "{flags}"),
        }
    }
}

#[test]
fn an_envtest_folder_starts_the_version_that_it_was_made_for() {
    let home = tempdir().unwrap();
    let folder = |variable, flags: &[&str]| {
        printed(kelson(home.path()).arg("envtest").args(flags).env(VARIABLE, variable)).trim_end().to_owned()
    };
    let starts = |path: &Path, variable, path_variable: &str| {
        let mut command = program(path, home.path());
        printed(command.arg("--version").env(VARIABLE, variable).env("PATH", path_variable))["Kubernetes v".len()..]
            [..4]
            .to_owned()
    };
    let folders = [folder("1.36", &["--kubernetes-version=1.34"]), folder("1.35", &[]), folder("", &[])];
    let servers = folders.each_ref().map(|folder| Path::new(folder).join("kube-apiserver"));
    assert_eq!(servers.each_ref().map(|it| starts(it, "", "")), ["1.34", "1.35", Version::DEFAULT.name()]);
    assert_eq!(servers.each_ref().map(|it| starts(it, "1.36", "")), ["1.34", "1.35", "1.36"]);

    let link = home.path().join("kube-apiserver");
    std::os::unix::fs::symlink(&servers[0], &link).unwrap();
    assert_eq!([starts(&link, "", ""), starts("kube-apiserver".as_ref(), "", &folders[1])], ["1.34", "1.35"]);

    folder("", &["--dir", &folders[0]]);
    assert_eq!(starts(&servers[0], "", ""), Version::DEFAULT.name());
}

#[test]
fn the_versions_are_listed() {
    let home = tempdir().unwrap();
    let listed: Value = serde_json::from_str(&printed(kelson(home.path()).args(["version", "-o", "json"]))).unwrap();
    let oldest = &listed["kubernetes"][0];
    assert_eq!([&oldest["version"], &oldest["checkedAgainst"]], ["1.34", "1.34.3"]);
    assert_eq!(listed["kubernetes"].as_array().unwrap().len(), Version::COUNT);
    let default = format!("{} (default)", listed["default"].as_str().unwrap());
    assert!(printed(kelson(home.path()).arg("version")).contains(&default));
}
