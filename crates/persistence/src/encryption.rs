//! An `EncryptionConfiguration`: which resources are encrypted, and with which keys.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use kelson_store::{Cipher, ENCRYPTED, Opened, Plain};
use serde::Deserialize;
use serde_json::Value;

use crate::{ciphers::Algorithm, keys};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Configuration {
    api_version: String,
    kind: String,
    resources: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    resources: Vec<String>,
    providers: Vec<BTreeMap<String, Value>>,
}

/// Of the providers for a resource, the first writes and any may read.
pub struct Encryption {
    rules: Vec<Rule>,
}

struct Rule {
    /// A plural and a group, either of which may be `*`.
    resources: Vec<(String, String)>,
    providers: Vec<Provider>,
}

enum Provider {
    Identity,
    Key { algorithm: Algorithm, opening: String, secret: Vec<u8> },
}

impl Encryption {
    /// No error repeats a key.
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let tree = kelson_codec::yaml::parse(file).map_err(|_| "it is not valid YAML or JSON")?.value;
        let file: Configuration = serde_json::from_value(tree).map_err(|error| match error.to_string() {
            names_a_field if names_a_field.contains(" field `") => names_a_field,
            _ => "each entry of `resources` needs a list of `resources` and a list of `providers`".to_owned(),
        })?;
        if (&*file.api_version, &*file.kind) != ("apiserver.config.k8s.io/v1", "EncryptionConfiguration") {
            return Err("it must be an EncryptionConfiguration of apiserver.config.k8s.io/v1".into());
        }
        let rule = |(position, entry)| Rule::new(entry).map_err(|why| format!("resources[{position}]: {why}"));
        let rules: Vec<_> = file.resources.into_iter().enumerate().map(rule).collect::<Result<_, _>>()?;
        if rules.is_empty() { Err("it lists no resources".into()) } else { Ok(Self { rules }) }
    }

    fn providers(&self, prefix: &str) -> impl Iterator<Item = &Provider> {
        let covers = move |rule: &&Rule| {
            let fits = |pattern: &str, name: &str| pattern == "*" || pattern == name;
            let Some((group, plural)) = keys::resource_at(prefix) else { return false };
            rule.resources.iter().any(|resource| fits(&resource.0, plural) && fits(&resource.1, group))
        };
        self.rules.iter().filter(covers).flat_map(|rule| &rule.providers)
    }
}

impl Rule {
    fn new(entry: Entry) -> Result<Self, String> {
        let resources: Vec<_> = entry.resources.iter().map(|name| resource(name)).collect::<Result<_, _>>()?;
        let mut providers = Vec::new();
        for provider in &entry.providers {
            let (name, settings) =
                provider.first_key_value().filter(|_| provider.len() == 1).ok_or("a provider must be of one type")?;
            if name == "identity" {
                providers.push(Provider::Identity);
                continue;
            }
            let unsupported = "kelson supports the providers aesgcm, aescbc, secretbox and identity, and not kms";
            let algorithm = Algorithm::named(name).ok_or(unsupported)?;
            let keys = settings["keys"].as_array().filter(|keys| !keys.is_empty());
            for key in keys.ok_or_else(|| format!("{name} needs keys"))? {
                providers.push(Provider::key(name, algorithm, key)?);
            }
        }
        if resources.is_empty() || providers.is_empty() {
            return Err("it needs at least one resource and one provider".into());
        }
        Ok(Self { resources, providers })
    }
}

/// A misspelt name would leave data in the clear, so only custom resources are taken on trust.
fn resource(name: &str) -> Result<(String, String), String> {
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    let builtin = keys::resource_at(&keys::prefix_of(group, plural)) == Some((group, plural));
    let is_builtin_group = kelson_table::is_built_in_group(group);
    let is_custom = group.contains('.') && !is_builtin_group && !name.contains(char::is_uppercase);
    if builtin || is_custom || (plural == "*" && name != "*" && (group == "*" || is_builtin_group)) {
        return Ok((plural.to_owned(), group.to_owned()));
    }
    Err(format!("{name:?} is not a stored resource; write it as in secrets, deployments.apps, *.apps or *.*"))
}

impl Provider {
    fn key(provider: &str, algorithm: Algorithm, key: &Value) -> Result<Self, String> {
        let name = key["name"].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| format!("a key of {provider} has no name"))?;
        let lengths = algorithm.key_lengths();
        let secret = key["secret"].as_str().and_then(|secret| BASE64_STANDARD.decode(secret).ok());
        let secret = secret.filter(|secret| lengths.contains(&secret.len()));
        let secret = secret.ok_or_else(|| format!("the secret of key {name:?} must be base64 of {lengths:?} bytes"))?;
        Ok(Self::Key { algorithm, opening: format!("k8s:enc:{provider}:v1:{name}:"), secret })
    }

    fn open<'a>(&self, path: &str, stored: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let Self::Key { algorithm, opening, secret } = self else {
            return (!stored.starts_with(ENCRYPTED)).then_some(stored.into());
        };
        algorithm.decrypt(secret, path, stored.strip_prefix(opening.as_bytes())?).map(Cow::from)
    }
}

impl Cipher for Encryption {
    fn seal<'a>(&self, prefix: &str, path: &str, plain: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        let Some(Provider::Key { algorithm, opening, secret }) = self.providers(prefix).next() else {
            return Ok(plain.into());
        };
        let sealed = algorithm.encrypt(secret, path, plain).ok_or("it cannot be encrypted")?;
        Ok([opening.as_bytes(), &sealed].concat().into())
    }

    fn open<'a>(&self, prefix: &str, path: &str, stored: &'a [u8]) -> Result<Opened<'a>, String> {
        let mut providers = self.providers(prefix).enumerate().peekable();
        if providers.peek().is_none() {
            return Plain.open(prefix, path, stored);
        }
        let opened =
            providers.find_map(|(rank, it)| Some(Opened { plain: it.open(path, stored)?, is_stale: rank > 0 }));
        opened.ok_or_else(|| match stored.starts_with(ENCRYPTED) {
            true => "no key in --encryption-provider-config decrypts it; add the key that it was written with".into(),
            false => {
                "it is not encrypted; add `identity: {}` as the last provider in --encryption-provider-config".into()
            }
        })
    }

    fn fingerprint(&self) -> u32 {
        let writers = self.rules.iter().map(|rule| match rule.providers.first() {
            Some(Provider::Key { opening, .. }) => (&rule.resources, opening.as_str()),
            _ => (&rule.resources, ""),
        });
        let writers: Vec<_> = writers.collect();
        if writers.iter().all(|(_, opening)| opening.is_empty()) {
            return 0;
        }
        crc32fast::hash(serde_json::json!(writers).to_string().as_bytes()).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(resources: &str, providers: &[&str]) -> Result<Encryption, String> {
        let head = "apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration";
        let providers = providers.join(", ");
        Encryption::parse(
            format!("{{{head}, resources: [{{resources: ['{resources}'], providers: [{providers}]}}]}}").as_bytes(),
        )
    }

    fn provider(name: &str, length: usize) -> String {
        format!("{{{name}: {{keys: [{{name: k, secret: '{}'}}]}}}}", BASE64_STANDARD.encode(vec![7; length]))
    }

    #[test]
    fn the_first_provider_writes_and_later_ones_still_read() {
        for (name, length) in [("aesgcm", 16), ("aesgcm", 24), ("aescbc", 24), ("aescbc", 32), ("secretbox", 32)] {
            let old = parse("secrets", &[&provider(name, length)]).unwrap();
            let sealed = old.seal("secrets", "/a", b"hunter2").unwrap();
            assert!(sealed.starts_with(format!("k8s:enc:{name}:v1:k:").as_bytes()));
            let new = parse("*.*", &["{identity: {}}", &provider(name, length)]).unwrap();
            for (encryption, is_stale) in [(&old, false), (&new, true)] {
                let opened = encryption.open("secrets", "/a", &sealed).unwrap();
                assert_eq!((&*opened.plain, opened.is_stale), (&b"hunter2"[..], is_stale));
            }
            assert_eq!(old.open("secrets", "/other", &sealed).is_err(), name == "aesgcm");
            assert!(old.open("secrets", "/a", &sealed[..sealed.len() - 1]).is_err());
            assert!(old.open("secrets", "/a", b"plain").is_err() && old.open("pods", "/a", b"plain").is_ok());
        }
    }

    #[test]
    fn a_mistake_is_named() {
        let cases = [
            ("secret", provider("aesgcm", 32), "not a stored resource"),
            ("*", provider("aesgcm", 32), "not a stored resource"),
            ("secrets", provider("secretbox", 16), "base64 of [32] bytes"),
            ("secrets", "{kms: {}}".into(), "not kms"),
            ("secrets", "{aescbc: {}}".into(), "needs keys"),
        ];
        for (resource, provider, words) in cases {
            let error = parse(resource, &[&provider]).err().unwrap();
            assert!(error.contains(words), "{error}");
        }
    }
}
