//! The values in etcd: protobuf for built-in kinds, and JSON for those that extend the API.

use base64::{Engine, prelude::BASE64_STANDARD};
use kelson_codec::{json, protobuf};
use kelson_schema::builtin::{self, Resource};
use kelson_store::{Body, Decoded, Encoding, TypeMeta};
use kelson_table::Profile;
use prost::Message;
use serde_json::{Value, json};

use crate::{PORT_CLAIMS, keys, older_definition, record};

/// kube-apiserver's keys and encodings.
pub struct Kubernetes {
    reads: Profile,
    writes: Profile,
}

impl Kubernetes {
    pub fn of(profile: Profile) -> Self {
        Self::moving(profile, profile)
    }

    /// For a [`Migration`](crate::Migration), which reads as one version and writes as another.
    pub fn moving(from: Profile, to: Profile) -> Self {
        Self { reads: from, writes: to }
    }
}

/// The record of a range and its bitmap. It is no API type, so the type table lacks it.
#[derive(Message)]
struct RangeAllocation {
    #[prost(string, tag = "2")]
    range: String,
    #[prost(bytes, tag = "3")]
    data: Vec<u8>,
}

impl Encoding for Kubernetes {
    fn split<'a>(&self, path: &'a str) -> Option<(&'a str, &'a str)> {
        keys::split(self.reads.version(), path)
    }

    fn encode(&self, prefix: &str, kind: Option<&str>, body: &Body) -> Result<Vec<u8>, String> {
        if prefix == PORT_CLAIMS {
            let tree = body.parse().map_err(text)?;
            let [range, data] = ["range", "data"].map(|field| tree[field].as_str().unwrap_or_default());
            let record = RangeAllocation { range: range.into(), data: BASE64_STANDARD.decode(data).map_err(text)? };
            return Ok(protobuf::envelope("v1", "RangeAllocation", &record.encode_to_vec()));
        }
        let (api_version, resource) = (body.api_version(), keys::builtin_at(prefix));
        let kind = resource.map(|it| it.kind).or(kind).or((prefix == record::PREFIX).then_some(record::KIND));
        let kind = kind.ok_or_else(|| format!("the kind of {prefix} is unknown"))?;
        if let Some(schema) =
            builtin::schema(self.writes.version(), api_version, kind).filter(|_| !prefix.contains('.'))
        {
            return Ok(protobuf::envelope(
                api_version,
                kind,
                &protobuf::message(body.json(), schema, None).map_err(text)?,
            ));
        }
        let mut json = Vec::new();
        body.write_json(&mut json, TypeMeta { api_version, kind });
        Ok(json)
    }

    fn decode(&self, prefix: &str, value: &[u8]) -> Result<Decoded, String> {
        let resource = keys::builtin_at(prefix);
        let (tree, is_whole) = match protobuf::unwrap(value) {
            Ok(envelope) if prefix == PORT_CLAIMS => {
                let RangeAllocation { range, data } = RangeAllocation::decode(envelope.message).map_err(text)?;
                (json!({"apiVersion": "v1", "range": range, "data": BASE64_STANDARD.encode(data)}), true)
            }
            Ok(mut envelope) => {
                envelope.api_version =
                    resource.map_or(&*envelope.api_version, |it| promoted(it, &envelope.api_version)).to_owned().into();
                envelope.decode(self.reads.version()).map_err(text)?
            }
            Err(_) => (json::parse(value).map_err(text)?.value, true),
        };
        let api_version = tree["apiVersion"].as_str().ok_or("it has no apiVersion")?.to_owned();
        let Some(resource) = resource else {
            return Ok(Decoded { body: Body::encode(api_version, &tree), is_whole });
        };
        let (tree, has_no_unknown_fields) = typed(self.reads, resource, &api_version, tree)?;
        Ok(Decoded { body: Body::encode(resource.api_version, &tree), is_whole: is_whole && has_no_unknown_fields })
    }
}

/// A built-in object in the form that the write path would have given it, and whether nothing was dropped.
pub(crate) fn typed(
    profile: Profile,
    resource: &Resource,
    api_version: &str,
    mut tree: Value,
) -> Result<(Value, bool), String> {
    let api_version = match api_version {
        older_definition::API_VERSION => {
            older_definition::upgrade(&mut tree);
            resource.api_version
        }
        other => promoted(resource, other),
    };
    let unknown = || format!("kelson does not know {} in {api_version}", resource.kind);
    let (kind, schema) = (
        kelson_kinds::find(api_version, resource.kind),
        builtin::schema(profile.version(), api_version, resource.kind),
    );
    let (kind, schema) = kind.zip(schema).filter(|_| tree["kind"] == resource.kind).ok_or_else(unknown)?;
    let dropped = kelson_schema::normalise(&mut tree, schema).map_err(text)?;
    let strategy = kind.strategy(profile);
    let mut object = strategy.decode(tree);
    // An older server stored it without the defaults of newer fields.
    strategy.set_defaults(&mut *object);
    let mut tree = object.tree();
    // kube-apiserver gives a Job its template's labels each time it reads one, and kelson when it writes one.
    if resource.kind == "Job"
        && object.meta().labels.is_empty()
        && let Some(labels) = tree.pointer("/spec/template/metadata/labels").cloned()
    {
        tree["metadata"]["labels"] = labels;
    }
    Ok((
        if let Some(conversion) = kind.conversion { (conversion.to_stored)(tree, profile) } else { tree },
        dropped.is_empty(),
    ))
}

/// kube-apiserver goes on storing a kind in its last beta version, which numbers its fields as the stable one does.
fn promoted<'a>(resource: &'a Resource, api_version: &'a str) -> &'a str {
    let last_beta = match (resource.group, resource.kind) {
        ("resource.k8s.io", _) => "v1beta2",
        ("apiregistration.k8s.io" | "networking.k8s.io" | "storage.k8s.io" | "storagemigration.k8s.io", _)
        | (_, "ClusterTrustBundle" | "PodCertificateRequest")
        | (_, "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding") => "v1beta1",
        _ => return api_version,
    };
    if api_version.split_once('/') == Some((resource.group, last_beta)) { resource.api_version } else { api_version }
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sort_of_value_comes_back_as_it_went() {
        let metadata = json!({"name": "a"});
        let cases = [
            ("configmaps", "v1", json!({"metadata": metadata, "data": {"a": "b"}}), "k8s\0"),
            ("ranges", "v1", json!({"range": "1-9", "data": "AQI="}), "k8s\0"),
            ("x.io/things", "x.io/v2", json!({"metadata": metadata, "any": [1.5, null]}), r#"{"kind":"Thing""#),
        ];
        for (prefix, api_version, tree, opening) in cases {
            let body = Body::encode(api_version, &tree);
            let value = Kubernetes::of(Profile::default()).encode(prefix, Some("Thing"), &body).unwrap();
            let decoded = Kubernetes::of(Profile::default()).decode(prefix, &value).unwrap();
            assert!(value.starts_with(opening.as_bytes()) && decoded.is_whole && decoded.body == body, "{prefix}");
        }
    }

    /// Discovery's hash tells in which version kube-apiserver stores a resource.
    #[test]
    fn every_version_that_kube_apiserver_stores_can_be_read() {
        for resource in kelson_table::Version::all().flat_map(builtin::resources) {
            let Some(hash) = resource.storage_version_hash else { continue };
            let stored = keys::builtin_at(&keys::prefix_of(resource.group, resource.plural));
            let stored = stored.unwrap_or_else(|| panic!("{} have no prefix", resource.plural));
            let hash_in = |version: &&str| {
                let name = format!("{}/{version}/{}", stored.group, stored.kind);
                BASE64_STANDARD.encode(&ring::digest::digest(&ring::digest::SHA256, name.as_bytes()).as_ref()[..8])
            };
            let version = ["v1", "v2", "v1beta1", "v1beta2"].into_iter().find(|it| hash_in(it) == hash).unwrap();
            let api_version = format!("{}/{version}", stored.group);
            let api_version = api_version.trim_start_matches('/');
            let is_read = promoted(stored, api_version) == stored.api_version;
            assert!(is_read || api_version == older_definition::API_VERSION, "{} in {api_version}", stored.kind);
        }
    }

    #[test]
    fn a_newer_field_is_noticed_and_a_newer_version_refused() {
        let newer_field = protobuf::envelope("v1", "ConfigMap", b"\xf8\x01\x01");
        for value in [&newer_field[..], br#"{"apiVersion":"v1","kind":"ConfigMap","newer":1}"#] {
            assert!(!Kubernetes::of(Profile::default()).decode("configmaps", value).unwrap().is_whole);
        }
        assert!(
            Kubernetes::of(Profile::default())
                .decode("configmaps", &protobuf::envelope("v2", "ConfigMap", b""))
                .is_err()
        );
    }
}
