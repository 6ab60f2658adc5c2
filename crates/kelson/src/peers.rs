//! The live servers on one etcd. Each keeps a lease there, as kube-apiserver does.
//!
//! kube-apiserver names its lease by its address, and kelson by its address and port.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kelson_clock::real::{sleep, timeout};
use kelson_persistence::Record;
use kelson_store::{Body, Collection, Key, Store, Write};
use kelson_table::Version;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;

const LEASE: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(5);
const MINOR_LABEL: &str = "kelson.dev/kubernetes-minor";
const RULE: &str = "beside a kube-apiserver, all servers need one --secure-port and distinct addresses";

/// The live servers, unless they cannot be published together.
pub(crate) type Servers = watch::Receiver<Option<Vec<SocketAddr>>>;

/// Tells whether a kube-apiserver serves this store now.
pub(crate) fn kube_apiserver_probe(store: &Store) -> impl Fn() -> bool + use<> {
    let leases = store.collection(kelson_persistence::SERVER_LEASES);
    move || !Roll::of(&leases).others.is_empty()
}

/// Each server other than the one at `own`, with its minor version. A kube-apiserver does not tell that.
pub(crate) fn minor_versions(store: &Store, own: SocketAddr) -> Vec<(String, Option<u32>)> {
    let leases = store.collection(kelson_persistence::SERVER_LEASES).cached().all(None);
    let others = leases.iter().filter(|lease| lease.name() != own.to_string()).map(|lease| {
        let told = lease.label(MINOR_LABEL).and_then(|minor| minor.parse().ok());
        let is_kelson = lease.name().parse::<SocketAddr>().is_ok();
        (lease.name().to_owned(), told.or(is_kelson.then_some(Record::UNRECORDED.minor)))
    });
    others.collect()
}

/// This server's place among them.
pub(crate) struct Membership {
    lease: OwnLease,
    tasks: JoinSet<()>,
}

#[derive(Clone)]
struct OwnLease {
    store: Store,
    leases: Collection,
    address: SocketAddr,
    version: Version,
}

impl Membership {
    pub(crate) async fn join(store: &Store, address: SocketAddr, version: Version) -> Result<(Self, Servers)> {
        let leases = store.collection(kelson_persistence::SERVER_LEASES);
        let lease = OwnLease { store: store.clone(), leases, address, version };
        let mut known = Roll::of(&lease.leases);
        known.kelsons.insert(address);
        let published = lease.published();
        if let Some(theirs) = published.iter().find(|it| known.others.contains(&it.ip()) && it.port() != address.port())
        {
            bail!("a kube-apiserver on this etcd serves at {theirs}, and this server at {address}: {RULE}");
        }
        known.servers(address.port()).map_err(anyhow::Error::msg)?;
        // `keep` takes it once there is room, and it takes a running server to make that.
        if let Err(error) = lease.renew().await
            && !store.is_full()
        {
            return Err(error).context("cannot take this server's lease in etcd");
        }

        // An observer runs before any watch hears of a later change, so no repair works from an older list.
        let (servers, own) = (watch::Sender::new(None), lease.clone());
        let receiver = servers.subscribe();
        lease.leases.observe(move |old, new| {
            // On a full etcd the leases of live servers run out too.
            let listed = (!own.store.is_full()).then(|| Roll::of(&own.leases).servers(address.port()));
            if let Some(Err(why)) = listed.as_ref().filter(|_| old.is_none() || new.is_none()) {
                tracing::error!("{why}");
            }
            let listed = listed.and_then(Result::ok);
            if *servers.borrow() != listed {
                servers.send_replace(listed);
            }
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(lease.clone().keep());
        tasks.spawn(lease.clone().check_ports());
        Ok((Self { lease, tasks }, receiver))
    }

    /// Gives the lease up, and waits until the `kubernetes` Endpoints show that. The caller sets the deadline.
    pub(crate) async fn leave(mut self) {
        self.tasks.shutdown().await;
        let OwnLease { store, leases, address, .. } = &self.lease;
        while let Some(held) = leases.cached().get(&self.lease.key()) {
            if store.commit(vec![Write::delete(leases, held.key().clone(), held.revision())]).await.is_err() {
                sleep(POLL).await;
            }
        }
        while self.lease.published().contains(address) {
            sleep(POLL).await;
        }
    }
}

impl OwnLease {
    fn key(&self) -> Key {
        Key::new("", &self.address.to_string())
    }

    async fn renew(&self) -> Result<(), kelson_store::Error> {
        // kube-apiserver publishes the address in here, and could not publish loopback.
        let ip = Some(self.address.ip()).filter(|ip| !ip.is_loopback());
        let subsets: Value = ip.iter().map(|ip| json!({"addresses": [{"ip": ip}]})).collect();
        let labels = json!({MINOR_LABEL: self.version.minor().to_string()});
        let body = Body::encode("v1", &json!({"metadata": {"labels": labels}, "subsets": subsets}));
        let write = match self.leases.cached().get(&self.key()) {
            Some(held) => Write::update(&self.leases, self.key(), held.revision(), body),
            None => Write::create(&self.leases, self.key(), body),
        };
        self.store.commit(vec![write.expiring_after(LEASE)]).await.map(drop)
    }

    async fn keep(self) {
        loop {
            sleep(RENEWAL).await;
            while let Err(error) = self.renew().await {
                tracing::debug!(%error, "this server's lease was not renewed");
                sleep(RENEWAL / 8).await;
            }
        }
    }

    /// A kube-apiserver that joins later tells nobody its port, so each is tried at ours.
    async fn check_ports(self) {
        let mut checked = BTreeSet::new();
        loop {
            sleep(RENEWAL).await;
            let others = Roll::of(&self.leases).others;
            for &ip in others.difference(&checked) {
                let expected = SocketAddr::new(ip, self.address.port());
                if !matches!(timeout(RENEWAL, TcpStream::connect(expected)).await, Ok(Ok(_))) {
                    tracing::error!("a kube-apiserver on this etcd does not answer at {expected}: {RULE}");
                }
            }
            checked = others;
        }
    }

    /// What the `kubernetes` Endpoints say.
    fn published(&self) -> Vec<SocketAddr> {
        let endpoints =
            kelson_catalog::collection(&self.store, "", "endpoints").cached().get(&Key::new("default", "kubernetes"));
        let tree = endpoints.and_then(|endpoints| endpoints.body().parse().ok()).unwrap_or_default();
        let mut published = Vec::new();
        for subset in tree["subsets"].as_array().into_iter().flatten() {
            let port = subset["ports"][0]["port"].as_u64().and_then(|port| port.try_into().ok());
            let ips = subset["addresses"].as_array().into_iter().flatten().filter_map(|it| it["ip"].as_str());
            published.extend(ips.filter_map(|ip| Some(SocketAddr::new(ip.parse().ok()?, port?))));
        }
        published
    }
}

/// Who holds a lease.
#[derive(Default)]
struct Roll {
    kelsons: BTreeSet<SocketAddr>,
    others: BTreeSet<IpAddr>,
}

impl Roll {
    fn of(leases: &Collection) -> Self {
        leases.cached().all(None).iter().fold(Self::default(), |roll, lease| roll.with(lease.name()))
    }

    fn with(mut self, name: &str) -> Self {
        self.kelsons.extend(name.parse::<SocketAddr>());
        self.others.extend(name.parse::<IpAddr>());
        self
    }

    /// Every kelson must come to the same answer, which is why it follows from the leases.
    fn servers(&self, own_port: u16) -> Result<Vec<SocketAddr>, String> {
        let mut servers: Vec<_> = self.kelsons.iter().copied().collect();
        let Some(other) = self.others.first() else { return Ok(servers) };
        // The last kelson to leave still takes itself out of the Endpoints.
        let port = servers.first().map_or(own_port, SocketAddr::port);
        if servers.iter().any(|kelson| kelson.port() != port || self.others.contains(&kelson.ip())) {
            return Err(format!("a kube-apiserver is at {other}, and kelson at {servers:?}: {RULE}"));
        }
        servers.extend(self.others.iter().map(|&ip| SocketAddr::new(ip, port)));
        Ok(servers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_may_differ_only_among_kelsons() {
        let cases = [
            ("", Some(0)),
            ("192.0.2.1:1 192.0.2.1:2 [2001:db8::1]:3", Some(3)),
            ("192.0.2.1:1 192.0.2.2:1 192.0.2.3", Some(3)),
            ("192.0.2.1:1 192.0.2.2:2 192.0.2.3", None),
            ("192.0.2.1:1 192.0.2.1", None),
            ("192.0.2.3", Some(1)),
        ];
        for (leases, expected) in cases {
            let roll = leases.split(' ').fold(Roll::default(), Roll::with);
            assert_eq!(roll.servers(1).ok().map(|servers| servers.len()), expected, "{leases}");
        }
    }
}
