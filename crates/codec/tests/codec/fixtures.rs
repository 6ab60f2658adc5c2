//! Checks the codec against the JSON, YAML and protobuf fixtures of the `k8s.io/api` Go module.

use std::fs;

use kelson_codec::{json, protobuf, yaml};
use kelson_schema::builtin::{self, Version};

#[test]
#[ignore = "needs KELSON_WIRE_FIXTURES, such as 1.34=FOLDER:1.35=FOLDER, with each version's testdata/HEAD of k8s.io/api"]
fn every_known_kind_converts_both_ways() {
    let listed = std::env::var("KELSON_WIRE_FIXTURES").expect("KELSON_WIRE_FIXTURES is set");
    for version in Version::all() {
        let folder = listed.split(':').find_map(|entry| entry.strip_prefix(version.name())?.strip_prefix('='));
        check(version, folder.unwrap_or_else(|| panic!("KELSON_WIRE_FIXTURES lacks {version}")));
    }
}

fn check(version: Version, folder: &str) {
    let mut checked = Vec::new();
    for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let object = json::parse(&fs::read(&file).unwrap()).unwrap().value;
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default().to_owned());
        let Some(schema) = builtin::schema(version, &api_version, &kind) else { continue };

        let bytes = fs::read(file.with_extension("pb")).unwrap();
        assert_eq!(protobuf::decode(version, &bytes).unwrap(), object, "{file:?} from protobuf");
        assert!(protobuf::encode(version, &object).unwrap() == bytes, "{file:?} to protobuf");
        if let Ok(text) = fs::read(file.with_extension("yaml")) {
            assert_eq!(yaml::parse(&text).unwrap().value, object, "{file:?} from YAML");
        }
        let mut normalised = object.clone();
        assert_eq!(kelson_schema::normalise(&mut normalised, schema), Ok(Vec::new()), "{file:?}");
        assert_eq!(normalised, object, "{file:?} is canonical");
        checked.push((api_version, kind));
    }

    // These two groups live in other modules.
    let elsewhere = ["apiextensions.k8s.io", "apiregistration.k8s.io"];
    for resource in builtin::resources(version).iter().filter(|resource| !elsewhere.contains(&resource.group)) {
        let is_checked = checked.contains(&(resource.api_version.into(), resource.kind.into()));
        assert!(is_checked, "no {} in {version}", resource.kind);
    }
}
