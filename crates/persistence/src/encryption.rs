//! An `EncryptionConfiguration`: which resources are encrypted, and with which keys.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    pin::Pin,
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kelson_config::file::{at, each, require, within};
use kelson_store::{Cipher, ENCRYPTED, Opened, Plain};
use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    ciphers::Algorithm,
    keys,
    kms::{Client, Plugin},
};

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
    rules: RwLock<Arc<Vec<Rule>>>,
}

struct Rule {
    /// A plural and a group, either of which may be `*`.
    resources: Vec<(String, String)>,
    providers: Vec<Provider>,
}

enum Provider {
    Identity,
    Key { algorithm: Algorithm, opening: String, secret: Vec<u8> },
    Kms { opening: String, plugin: Arc<Plugin> },
}

impl Encryption {
    /// Reads the file, and makes a first call to each KMS plugin that it names. No error repeats a key.
    pub fn start(file: &[u8]) -> Result<Self, String> {
        Ok(Self { rules: RwLock::new(Arc::new(parse(file, &[])?)) })
    }

    /// Puts another file into force, unless a plugin that it adds does not work. It blocks while it calls those.
    pub fn replace(&self, file: &[u8]) -> Result<(), String> {
        let running: Vec<_> = plugins(&self.rules()).cloned().collect();
        let rules = parse(file, &running)?;
        plugins(&rules)
            .filter(|new| !running.iter().any(|old| Arc::ptr_eq(old, new)))
            .try_for_each(|new| new.health())?;
        *self.rules.write() = Arc::new(rules);
        Ok(())
    }

    pub fn has_plugins(&self) -> bool {
        plugins(&self.rules()).next().is_some()
    }

    pub fn health(&self) -> Result<(), String> {
        plugins(&self.rules()).try_for_each(|plugin| plugin.health())
    }

    /// A number that changes whenever anything is to be written under another key.
    pub fn epoch(&self) -> u64 {
        let rules = self.rules();
        hash(
            rules
                .iter()
                .map(|rule| (&rule.resources, rule.providers.first().map(Provider::sealing)))
                .collect::<Vec<_>>(),
        )
    }

    fn rules(&self) -> Arc<Vec<Rule>> {
        self.rules.read().clone()
    }
}

fn parse(file: &[u8], running: &[Arc<Plugin>]) -> Result<Vec<Rule>, String> {
    let tree = kelson_codec::yaml::parse(file).map_err(|_| "it is not valid YAML or JSON")?.value;
    let file: Configuration = kelson_config::file::decode(tree)?;
    if (&*file.api_version, &*file.kind) != ("apiserver.config.k8s.io/v1", "EncryptionConfiguration") {
        return Err("it must be an EncryptionConfiguration of apiserver.config.k8s.io/v1".into());
    }
    require(!file.resources.is_empty(), "resources", "it lists no resources")?;
    let mut named = Vec::<Arc<Plugin>>::new();
    let mut plugin = |client: Client| {
        let twin = named.iter().find(|it| it.client().name == client.name);
        require(twin.is_none_or(|twin| *twin.client() == client), "name", "an earlier plugin has it too")?;
        let known = twin.or_else(|| running.iter().find(|it| *it.client() == client)).cloned();
        Ok(named.push_mut(known.map_or_else(|| Plugin::start(client).map(Arc::new), Ok)?).clone())
    };
    each("resources", file.resources, |entry| Rule::new(entry, &mut plugin))
}

fn providers<'a>(rules: &'a [Rule], prefix: &str) -> impl Iterator<Item = &'a Provider> {
    let covers = move |rule: &&Rule| {
        let fits = |pattern: &str, name: &str| pattern == "*" || pattern == name;
        let Some((group, plural)) = keys::resource_at(prefix) else { return false };
        rule.resources.iter().any(|resource| fits(&resource.0, plural) && fits(&resource.1, group))
    };
    rules.iter().filter(covers).flat_map(|rule| &rule.providers)
}

fn plugins(rules: &[Rule]) -> impl Iterator<Item = &Arc<Plugin>> {
    let providers = rules.iter().flat_map(|rule| &rule.providers);
    providers.filter_map(|provider| if let Provider::Kms { plugin, .. } = provider { Some(plugin) } else { None })
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().max(1)
}

impl Rule {
    fn new(entry: Entry, plugin: &mut impl FnMut(Client) -> Result<Arc<Plugin>, String>) -> Result<Self, String> {
        let resources = entry.resources.iter().map(|name| resource(name)).collect::<Result<Vec<_>, _>>();
        let resources = resources.map_err(at("resources"))?;
        let mut providers = Vec::new();
        for (index, mut provider) in entry.providers.into_iter().enumerate() {
            let place = format!("providers[{index}]");
            let only = provider.pop_first().filter(|_| provider.is_empty());
            let (name, settings) = only.ok_or("a provider must be of one type").map_err(at(&place))?;
            match (name.as_str(), Algorithm::named(&name)) {
                ("identity", _) => providers.push(Provider::Identity),
                ("kms", _) => {
                    let plugin =
                        Client::new(settings).and_then(&mut *plugin).map_err(within(format!("{place}.kms")))?;
                    providers
                        .push(Provider::Kms { opening: format!("k8s:enc:kms:v2:{}:", plugin.client().name), plugin });
                }
                (_, None) => return Err(at(place)("the providers are aesgcm, aescbc, secretbox, kms and identity")),
                (_, Some(algorithm)) => {
                    let keys = settings["keys"].as_array().filter(|keys| !keys.is_empty());
                    for key in keys.ok_or_else(|| format!("{place}: {name} needs keys"))? {
                        providers.push(Provider::key(&name, algorithm, key).map_err(at(&place))?);
                    }
                }
            }
        }
        require(!resources.is_empty(), "resources", "at least one is required")?;
        require(!providers.is_empty(), "providers", "at least one is required")?;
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

    fn sealing(&self) -> u64 {
        match self {
            Self::Identity => 0,
            Self::Key { opening, secret, .. } => hash((opening, secret)),
            Self::Kms { opening, plugin } => hash((opening, plugin.key_id())),
        }
    }

    /// The plugin and its part of the value, if this is a plugin's provider and the value is its own.
    fn envelope<'a>(&self, stored: &'a [u8]) -> Option<(&Plugin, &'a [u8])> {
        let Self::Kms { opening, plugin } = self else { return None };
        Some((plugin, stored.strip_prefix(opening.as_bytes())?))
    }

    /// `None` for a value that is not its own.
    fn open<'a>(&self, path: &str, stored: &'a [u8]) -> Option<Result<Opened<'a>, String>> {
        let (plain, is_stale) = match self {
            Self::Identity => ((!stored.starts_with(ENCRYPTED)).then_some(stored)?.into(), false),
            Self::Key { algorithm, opening, secret } => {
                (algorithm.decrypt(secret, path, stored.strip_prefix(opening.as_bytes())?)?.into(), false)
            }
            Self::Kms { .. } => match self.envelope(stored).map(|(plugin, envelope)| plugin.open(path, envelope))? {
                Ok((plain, is_stale)) => (plain.into(), is_stale),
                Err(why) => return Some(Err(why)),
            },
        };
        Some(Ok(Opened { plain, is_stale }))
    }
}

impl Cipher for Encryption {
    fn seal<'a>(&self, prefix: &str, path: &str, plain: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        let rules = self.rules();
        let (opening, sealed) = match providers(&rules, prefix).next() {
            None | Some(Provider::Identity) => return Ok(plain.into()),
            Some(Provider::Key { algorithm, opening, secret }) => {
                (opening, algorithm.encrypt(secret, path, plain).ok_or("it cannot be encrypted")?)
            }
            Some(Provider::Kms { opening, plugin }) => (opening, plugin.seal(path, plain)?),
        };
        Ok([opening.as_bytes(), &sealed].concat().into())
    }

    fn open<'a>(&self, prefix: &str, path: &str, stored: &'a [u8]) -> Result<Opened<'a>, String> {
        let rules = self.rules();
        let mut providers = providers(&rules, prefix).enumerate().peekable();
        if providers.peek().is_none() {
            return Plain.open(prefix, path, stored);
        }
        match providers.find_map(|(rank, provider)| Some((rank, provider.open(path, stored)?))) {
            Some((rank, opened)) => opened.map(|it| Opened { is_stale: it.is_stale || rank > 0, ..it }),
            None if stored.starts_with(ENCRYPTED) => {
                Err("no key in --encryption-provider-config decrypts it; add the key that it was written with".into())
            }
            None => {
                Err("it is not encrypted; add `identity: {}` as the last provider in --encryption-provider-config"
                    .into())
            }
        }
    }

    fn fingerprint(&self) -> u32 {
        let rules = self.rules();
        let writers = rules.iter().map(|rule| match rule.providers.first() {
            Some(Provider::Key { opening, .. }) => (&rule.resources, opening.clone()),
            Some(Provider::Kms { opening, plugin }) => (&rule.resources, format!("{opening}{}", plugin.key_id())),
            _ => (&rule.resources, String::new()),
        });
        let writers: Vec<_> = writers.collect();
        if writers.iter().all(|(_, opening)| opening.is_empty()) {
            return 0;
        }
        crc32fast::hash(serde_json::json!(writers).to_string().as_bytes()).max(1)
    }

    fn sealing(&self, prefix: &str) -> u64 {
        providers(&self.rules(), prefix).next().map_or(0, Provider::sealing)
    }

    fn check(&self, prefix: &str) -> Result<(), String> {
        match providers(&self.rules(), prefix).next() {
            Some(Provider::Kms { plugin, .. }) => plugin.check(),
            _ => Ok(()),
        }
    }

    fn fetch_key(&self, prefix: &str, stored: &[u8]) -> Option<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let rules = self.rules();
        let (plugin, envelope) = providers(&rules, prefix).find_map(|provider| provider.envelope(stored))?;
        plugin.fetch_key(envelope)
    }

    fn wait_for_key(&self, prefix: &str, stored: &[u8]) {
        let rules = self.rules();
        providers(&rules, prefix)
            .find_map(|it| it.envelope(stored))
            .inspect(|(plugin, envelope)| plugin.wait_for_key(envelope));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(resources: &str, providers: &[&str]) -> Result<Encryption, String> {
        let head = "apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration";
        let providers = providers.join(", ");
        Encryption::start(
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
            ("secrets", "{kms: {}}".into(), "resources[0].providers[0].kms.apiVersion: must be v2"),
            ("secrets", "{aescbc: {}}".into(), "needs keys"),
        ];
        for (resource, provider, words) in cases {
            let error = parse(resource, &[&provider]).err().unwrap();
            assert!(error.contains(words), "{error}");
        }
    }
}
