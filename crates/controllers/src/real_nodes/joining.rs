//! Approves or denies the certificates that `kelson node` asks for.
//!
//! A join makes the Node before the certificate exists, so of two machines that want one name, only one gets it. A
//! serving certificate is for one address, at which the requested key must answer.

use std::{net::Ipv4Addr, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_pki::{AlternativeName, SigningRequest};

use super::{AGENT_GROUP, AGENT_PREFIX, JOINING_GROUP, KUBELET_PORT, KeyAt, NODE, NODE_KEY, Ranges, Settings};
use crate::{
    certificates::request::{CLIENT_SIGNER, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER, Request},
    objects::{Condition, Conditions, Node},
    runtime::{self, Cache, Controller, Executor, Key, Patch, Plan, Setup},
};

const NODE_PREFIX: &str = "system:node:";

#[derive(Debug, PartialEq)]
enum Verdict {
    /// It is for another approver, or for a person.
    Leave,
    Deny(String),
    Approve,
    /// Approve it if this key holds the name, or nothing does.
    Join {
        name: String,
        key: String,
    },
    /// Approve it if this key answers at the kubelet's port.
    Prove {
        address: Ipv4Addr,
        key: String,
    },
}

struct Rules {
    server_names: Vec<String>,
    domain: String,
    ranges: Ranges,
}

struct Approver {
    requests: Cache<Request>,
    nodes: Cache<Node>,
    rules: Rules,
    key_at: KeyAt,
    executor: Executor,
}

pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    let requests = setup.watch();
    requests.wakes(&setup.queue());
    let rules =
        Rules { server_names: settings.server_names.clone(), domain: settings.domain.clone(), ranges: settings.ranges };
    Box::new(Approver {
        requests,
        nodes: setup.watch(),
        rules,
        key_at: settings.key_at.clone(),
        executor: setup.executor(),
    })
}

#[async_trait]
impl Controller for Approver {
    async fn reconcile(&self, key: &Key) -> runtime::Result {
        let Some(request) = self.requests.get(key) else { return Ok(()) };
        let refusal = match self.rules.judge(&request, &self.nodes.all()) {
            Verdict::Leave => return Ok(()),
            Verdict::Deny(why) => Some(why),
            Verdict::Approve => None,
            Verdict::Join { name, key } => self.reserve(&name, &key).await?,
            Verdict::Prove { address, key } => match (self.key_at)((address, KUBELET_PORT).into()).await {
                Ok(shown) if shown == key => None,
                Ok(_) => Some(format!("another machine answers at {address}:{KUBELET_PORT}")),
                Err(why) => Some(format!("the server cannot reach the node at {address}:{KUBELET_PORT}: {why}")),
            },
        };
        self.executor.run(key, plan(&request, refusal, self.executor.now())).await
    }
}

impl Approver {
    /// Gives the reason if the name is not to be had. Losing a race for it is an error, so the next try sees who won.
    async fn reserve(&self, name: &str, key: &str) -> runtime::Result<Option<String>> {
        let Some(node) = self.nodes.fetch(&Key::cluster(name)).await? else {
            let node = fields!(core::v1::Node { metadata.name: name, metadata.annotations[NODE_KEY]: key });
            return self.nodes.create("", node).await.map(|_| None);
        };
        let taken = format!(
            "a node named {name} exists: pass another --node-name, or if that machine is gone, \
             run `kubectl delete node {name}`"
        );
        Ok((node.metadata.annotation(NODE_KEY) != Some(key)).then_some(taken))
    }
}

fn plan(request: &Request, refusal: Option<String>, now: Timestamp) -> Plan {
    let decision = match refusal {
        Some(why) => Condition::new("Denied", true, "NodeRefused", why),
        None => Condition::new("Approved", true, "NodeVerified", "It is the node's own"),
    };
    Plan::new().patch(request, Patch::status(request.status_with(decision, now)).on("approval"))
}

impl Rules {
    fn judge(&self, request: &Request, nodes: &[Arc<Node>]) -> Verdict {
        let Request { metadata, spec, status } = request;
        let is_open = !request.is_closed() && !status.conditions.is_true("Approved");
        let Some(name) = metadata.label(NODE).filter(|_| is_open) else { return Verdict::Leave };
        let is_in = |group: &str| spec.groups.iter().any(|own| own == group);
        let is_from_node = is_in("system:nodes") && spec.username.strip_prefix(NODE_PREFIX) == Some(name);
        let prefix = match spec.signer_name.as_str() {
            KUBELET_CLIENT_SIGNER if is_in(JOINING_GROUP) => NODE_PREFIX,
            KUBELET_SERVING_SIGNER if is_from_node => NODE_PREFIX,
            CLIENT_SIGNER if is_from_node => AGENT_PREFIX,
            _ => return Verdict::Leave,
        };
        let verdict = request.checked().and_then(|asked| {
            if asked.name.common_names != [format!("{prefix}{name}")] || !asked.name.uids.is_empty() {
                return Err(format!("it must be for {prefix}{name}"));
            }
            self.check_name(name)?;
            let key = asked.key_fingerprint();
            match spec.signer_name.as_str() {
                KUBELET_CLIENT_SIGNER => Ok(Verdict::Join { name: name.into(), key }),
                KUBELET_SERVING_SIGNER => Ok(Verdict::Prove { address: self.address_in(&asked, name, nodes)?, key }),
                _ if asked.name.organizations == [AGENT_GROUP] && asked.alternative_names.is_empty() => {
                    Ok(Verdict::Approve)
                }
                _ => Err(format!("it must have the one group {AGENT_GROUP}, and no hosts")),
            }
        });
        verdict.unwrap_or_else(Verdict::Deny)
    }

    /// The name goes into the node's serving certificate, so it must be none by which clients call something else.
    fn check_name(&self, name: &str) -> Result<(), String> {
        kelson_meta::names::dns_subdomain(name).map_err(|why| format!("{name:?} is no name for a node: {why}"))?;
        let is_own = |own: &String| match own.to_ascii_lowercase().strip_prefix("*.") {
            Some(parent) => name.split_once('.').is_some_and(|(_, rest)| rest == parent),
            None => own.eq_ignore_ascii_case(name),
        };
        let is_of_service = name.ends_with(".svc") || name.ends_with(&format!(".svc.{}", self.domain));
        match is_of_service || self.server_names.iter().any(is_own) {
            true => Err(format!("{name} is a name of the API server or of a Service: pass another --node-name")),
            false => Ok(()),
        }
    }

    fn address_in(&self, asked: &SigningRequest, name: &str, nodes: &[Arc<Node>]) -> Result<Ipv4Addr, String> {
        let address = match &asked.alternative_names[..] {
            [AlternativeName::Dns(host), AlternativeName::Address(std::net::IpAddr::V4(address))] if host == name => {
                *address
            }
            _ => return Err("it must be for the node's name and one IPv4 address".into()),
        };
        if self.server_names.contains(&address.to_string()) {
            return Err(format!("{address} is the API server's address: on that machine, use `kelson up --node`"));
        }
        if !self.ranges.suit_a_node(address) {
            return Err(format!("{address} cannot be a node's address: pass another --node-ip"));
        }
        match nodes.iter().find(|node| node.metadata.name != name && node.address() == Some(address)) {
            Some(other) => {
                Err(format!("{address} is the address of the node {}: delete that first", other.metadata.name))
            }
            None => Ok(address),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{certificates::request::tests::request, real_nodes::example_ranges, testing::object};

    /// `requester` is a user and a group.
    fn verdict(node: &str, requester: [&str; 2], mut request: Request) -> String {
        request.metadata = object::<Request>(json!({"metadata": {"labels": {NODE: node}}})).metadata;
        (request.spec.username, request.spec.groups) = (requester[0].into(), vec![requester[1].into()]);
        let server_names = ["kubernetes", "192.0.2.1", "*.API.example"].map(String::from).into();
        let rules = Rules { server_names, domain: "cluster.local".into(), ranges: example_ranges() };
        let addresses = json!([{"type": "InternalIP", "address": "192.0.2.3"}]);
        let other = object(json!({"metadata": {"name": "b"}, "status": {"addresses": addresses}}));
        format!("{:?}", rules.judge(&request, &[Arc::new(other)]))
    }

    const TOKEN: [&str; 2] = ["system:bootstrap:abcdef", JOINING_GROUP];
    const NODE_A: [&str; 2] = ["system:node:a", "system:nodes"];
    const CLIENT: &str = "digital signature,client auth";

    #[test]
    fn a_token_may_only_ask_for_a_name() {
        let joining =
            |name: &str| request(KUBELET_CLIENT_SIGNER, &format!("system:node:{name}"), &["system:nodes"], &[], CLIENT);
        let cases = [
            (verdict("a", TOKEN, joining("a")), "Join"),
            (verdict("a", TOKEN, joining("b")), "it must be for system:node:a"),
            (verdict("a", ["jane", "devs"], joining("a")), "Leave"),
            (verdict("a", TOKEN, request(CLIENT_SIGNER, "kelson:node:a", &[AGENT_GROUP], &[], CLIENT)), "Leave"),
            (verdict("kubernetes", TOKEN, joining("kubernetes")), "a name of the API server"),
            (verdict("a.api.example", TOKEN, joining("a.api.example")), "a name of the API server"),
            (verdict("hook.ns.svc", TOKEN, joining("hook.ns.svc")), "or of a Service"),
        ];
        for (verdict, expected) in cases {
            assert!(verdict.contains(expected), "{verdict} lacks {expected}");
        }
    }

    #[test]
    fn a_node_gets_certificates_only_for_itself() {
        let serving = |hosts: &[&str]| {
            request(KUBELET_SERVING_SIGNER, "system:node:a", &["system:nodes"], hosts, "digital signature,server auth")
        };
        let client = |name, groups: &[&str]| request(CLIENT_SIGNER, name, groups, &[], CLIENT);
        let cases = [
            (NODE_A, serving(&["a", "192.0.2.2"]), "Prove { address: 192.0.2.2"),
            (["system:node:b", "system:nodes"], serving(&["a", "192.0.2.2"]), "Leave"),
            (NODE_A, serving(&["b", "192.0.2.2"]), "the node's name and one"),
            (NODE_A, serving(&["a", "192.0.2.2", "192.0.2.1"]), "the node's name and one"),
            (NODE_A, serving(&["a", "192.0.2.1"]), "the API server's address"),
            (NODE_A, serving(&["a", "192.0.2.3"]), "the address of the node b"),
            (NODE_A, serving(&["a", "10.96.0.7"]), "cannot be a node's"),
            (NODE_A, serving(&["a", "127.0.0.2"]), "cannot be a node's"),
            (NODE_A, client("kelson:node:a", &[AGENT_GROUP]), "Approve"),
            (NODE_A, client("admin", &[AGENT_GROUP]), "it must be for kelson:node:a"),
            (NODE_A, client("kelson:node:a", &[AGENT_GROUP, "system:masters"]), "the one group"),
        ];
        for (requester, request, expected) in cases {
            let verdict = verdict("a", requester, request);
            assert!(verdict.contains(expected), "{verdict} lacks {expected}");
        }
    }
}
