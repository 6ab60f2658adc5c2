//! Which Kubernetes a stored cluster is, and how it moves to another.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Error, Result, bail, ensure};
use kelson_clock::Clock;
use kelson_persistence::{Kubernetes, Migration, Record};
use kelson_store::{EtcdSettings, Key, Store, Write, read_snapshot};
use kelson_table::{Profile, Version};
use serde_json::Value;
use tokio::sync::watch;

use crate::options::{STORE_FILE, Storage, VersionOptions};
use crate::peers;

/// How often a move begins again because another server wrote in between.
const ATTEMPTS: usize = 5;
const NAMED_LOSSES: usize = 5;

/// A store, with the profile that it is to be served under. Nothing in it has changed yet.
pub(crate) struct Opened {
    pub store: Store,
    pub profile: Profile,
    is_asked_for: bool,
    etcd: Option<(EtcdSettings, kelson_store::Options)>,
}

impl Opened {
    /// An embedded store's lock then keeps other servers out of the whole folder.
    pub(crate) async fn new(storage: &Storage, flags: &VersionOptions) -> Result<Self> {
        let (asked, options) = (flags.flag.asked()?, storage.options.clone());
        let is_asked_for = asked.is_some();
        let profile = |kept: Option<Record>| {
            let version = match &asked {
                Some(asked) => asked.version,
                None => kept.map_or(Ok(Version::DEFAULT), |kept| kept.version()).map_err(Error::msg)?,
            };
            flags.profile(version, is_asked_for)
        };
        let opened = if let Some(etcd) = &storage.etcd {
            let settings = etcd.settings(Profile::default())?;
            let profile = profile(if is_asked_for { None } else { peek(&settings).await? })?;
            let store = connect(&settings, Kubernetes::of(profile), &options).await?;
            Self { store, profile, is_asked_for, etcd: Some((settings, options)) }
        } else {
            let for_lab = || kelson_store::Options { clock: Clock::tracking(), ..options.clone() };
            let store = match (storage.file(STORE_FILE), &storage.from) {
                (Some(file), _) => Store::open(&file, options)?,
                (None, Some(file)) => Store::from_snapshot(&read_snapshot(file, options.cipher.clone())?, for_lab()),
                (None, None) => Store::in_memory(for_lab()),
            };
            let profile = profile(Record::of_store(&store).map_err(Error::msg)?)?;
            Self { store, profile, is_asked_for, etcd: None }
        };
        asked.and_then(|asked| asked.notice()).inspect(|notice| tracing::warn!("{notice}"));
        Ok(opened)
    }

    /// Makes the stored cluster one of this profile, or refuses with nothing written. `address` is this server's.
    pub(crate) async fn settle(&self, address: SocketAddr) -> Result<()> {
        use kelson_store::Error::{AlreadyExists, Conflict, NotFound};
        let is_race = |error: &Error| {
            matches!(error.downcast_ref(), Some(AlreadyExists { .. } | Conflict { .. } | NotFound { .. }))
        };
        for _ in 1..ATTEMPTS {
            match self.try_settle(address).await {
                Err(error) if is_race(&error) => _ = self.store.catch_up().await?,
                outcome => return outcome,
            }
        }
        self.try_settle(address).await
    }

    async fn try_settle(&self, address: SocketAddr) -> Result<()> {
        let (store, wanted) = (&self.store, Record::of(self.profile));
        let (recorded, revision) = Record::read(store).map_err(Error::msg)?.unzip();
        if !self.is_asked_for {
            self.check_unchanged(recorded.as_ref())?;
        }
        let (is_settled, kept) = if store.is_shared() {
            let is_settled = self.joins_peers(address, recorded.as_ref())?;
            // Objects without a record may be any kube-apiserver's, so there is no version to move from.
            (is_settled, recorded)
        } else {
            (recorded.as_ref() == Some(&wanted), Record::of_store(store).map_err(Error::msg)?)
        };
        if is_settled {
            return Ok(());
        }
        let from = kept.map_or(Ok(self.profile), |kept| kept.profile()).map_err(Error::msg)?;
        let (old, new) = (from.version(), self.profile.version());
        let is_implied = revision.is_none() && wanted.minor == Record::UNRECORDED.minor;
        match self.migrate(from, wanted.write(store, revision)).await {
            // It takes a running server to make room, and the next start tries again.
            Err(_) if store.is_full() && old == new && (revision.is_some() || is_implied) => Ok(()),
            outcome if old == new => outcome.context("cannot record the cluster's version"),
            outcome => {
                outcome.with_context(|| format!("cannot move this cluster from Kubernetes {old} to {new}"))?;
                tracing::warn!("this cluster has moved from Kubernetes {old} to {new}");
                Ok(())
            }
        }
    }

    /// Unasked, a server must be what its cluster is.
    fn check_unchanged(&self, recorded: Option<&Record>) -> Result<()> {
        let version = self.profile.version();
        match recorded {
            Some(recorded) if recorded.minor != version.minor() => {
                bail!("another server has just made this cluster Kubernetes 1.{}: start again", recorded.minor)
            }
            None if version.minor() == Record::UNRECORDED.minor => match newer_role(&self.store, version) {
                Some(role) => bail!(
                    "this cluster has no record of its version, and its role {role} is newer than Kubernetes \
                     {version}: say which it is with --kubernetes-version"
                ),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Refuses a gap to the other servers on etcd. Returns whether this one joins them with the record as it is.
    fn joins_peers(&self, address: SocketAddr, recorded: Option<&Record>) -> Result<bool> {
        let (version, others) = (self.profile.version(), peers::minor_versions(&self.store, address));
        for (other, minor) in &others {
            if let Some(minor) = minor.filter(|minor| minor.abs_diff(version.minor()) > 1) {
                bail!(
                    "the server at {other} on this etcd is Kubernetes 1.{minor}, and this one is {version}: servers \
                     may be one minor version apart. One that was killed counts for another 15 seconds"
                );
            }
        }
        // In the middle of an upgrade, an older server may well be restarted.
        let has_newer = others.iter().any(|(_, minor)| minor.is_none_or(|minor| minor > version.minor()));
        Ok(recorded.is_some_and(|it| it.minor == version.minor() || (it.minor == version.minor() + 1 && has_newer)))
    }

    /// The record changes with the objects, or on etcd after them, so a crash leaves a whole cluster of one version.
    async fn migrate(&self, from: Profile, record: Write) -> Result<()> {
        let mut writes = Vec::new();
        match &self.etcd {
            _ if from == self.profile => {}
            None => writes = lossless_writes(&self.store, from, self.profile)?,
            Some((settings, options)) => {
                let store = connect(settings, Kubernetes::moving(from, self.profile), options).await?;
                for write in lossless_writes(&store, from, self.profile)? {
                    store.commit(vec![write]).await?;
                }
            }
        }
        writes.push(record);
        Ok(self.store.commit(writes).await.map(drop)?)
    }
}

async fn peek(settings: &EtcdSettings) -> Result<Option<Record>> {
    let found = kelson_store::peek(settings, Record::PATH).await?;
    let recorded = found.value.map(|value| Record::parse(&value)).transpose().map_err(Error::msg)?;
    Ok(recorded.or((!found.is_empty).then_some(Record::UNRECORDED)))
}

async fn connect(settings: &EtcdSettings, encoding: Kubernetes, options: &kelson_store::Options) -> Result<Store> {
    Ok(Store::connect(EtcdSettings { encoding: Arc::new(encoding), ..settings.clone() }, options.clone()).await?)
}

fn lossless_writes(store: &Store, from: Profile, to: Profile) -> Result<Vec<Write>> {
    let Migration { writes, mut losses } = Migration::plan(store, from, to).map_err(Error::msg)?;
    if losses.len() > NAMED_LOSSES {
        let more = losses.split_off(NAMED_LOSSES).len();
        losses.push(format!("and {more} more"));
    }
    ensure!(
        losses.is_empty(),
        "it would lose {}. Nothing was changed: start it as {}, and remove those first",
        losses.join(", "),
        from.version()
    );
    Ok(writes)
}

/// A stored ClusterRole that only later versions have by default.
fn newer_role(store: &Store, version: Version) -> Option<String> {
    let names = |version| -> BTreeSet<String> {
        let roles = kelson_table::default_roles(Profile::of(version));
        let roles = roles.filter_map(|role| serde_json::from_str::<Value>(role.object).ok());
        let roles = roles.filter(|role| role["kind"] == "ClusterRole");
        roles.filter_map(|role| Some(role["metadata"]["name"].as_str()?.to_owned())).collect()
    };
    let stored = kelson_catalog::collection(store, "rbac.authorization.k8s.io", "clusterroles");
    let newer = &names(Version::NEWEST) - &names(version);
    newer.into_iter().find(|name| stored.cached().get(&Key::new("", name)).is_some())
}

/// Resolves, with the reason, once another server has moved the cluster too far for a server of `version`.
///
/// A start checks the leases of the other servers, but one may have none, or may have been cut off meanwhile.
pub(crate) fn left_behind(store: &Store, version: Version) -> impl Future<Output = String> + use<> {
    let (sender, mut receiver) = watch::channel(version.minor());
    Record::collection(store).observe(move |_, new| {
        new.and_then(|new| Record::parse(new.body().json()).ok()).inspect(|new| _ = sender.send_replace(new.minor));
    });
    async move {
        let minor = receiver.wait_for(|minor| minor.abs_diff(version.minor()) > 1).await.map(|minor| *minor);
        match minor {
            Ok(minor) => format!("the cluster has moved to Kubernetes 1.{minor}, and this server is {version}"),
            Err(_) => std::future::pending().await,
        }
    }
}
