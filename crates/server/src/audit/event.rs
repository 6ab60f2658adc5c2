//! An `Event` of `audit.k8s.io/v1`. Its fields are in Kubernetes' order.

use std::collections::BTreeMap;
use std::net::IpAddr;

use http::HeaderMap;
use http::header::USER_AGENT;
use kelson_catalog::{Attributes, Verb};
use kelson_clock::Clock;
use kelson_object::User;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::policy::{Level, Stage};
use crate::Request;

pub(super) const TRUNCATED: &str = "audit.k8s.io/truncated";
const MAX_USER_AGENT_BYTES: usize = 1024;
const MAX_FORWARDED_ADDRESSES: usize = 32;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    kind: &'static str,
    api_version: &'static str,
    level: Level,
    #[serde(rename = "auditID")]
    audit_id: String,
    pub stage: Stage,
    #[serde(rename = "requestURI")]
    request_uri: String,
    verb: Verb,
    user: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impersonated_user: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication_metadata: Option<Value>,
    #[serde(rename = "sourceIPs", skip_serializing_if = "Vec::is_empty")]
    source_ips: Vec<IpAddr>,
    #[serde(skip_serializing_if = "String::is_empty")]
    user_agent: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub object_ref: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_object: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_object: Option<Box<RawValue>>,
    request_received_timestamp: String,
    pub stage_timestamp: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Event {
    pub fn new(
        level: Level,
        id: &str,
        attributes: &Attributes,
        request: &Request,
        peer: Option<IpAddr>,
        clock: &Clock,
    ) -> Self {
        let Attributes { user, verb, group, version, resource, subresource, namespace, name, .. } = attributes;
        let target = [
            ("resource", resource),
            ("namespace", namespace),
            ("name", name),
            ("apiGroup", group),
            ("apiVersion", version),
            ("subresource", subresource),
        ];
        let target = target.into_iter().filter(|(_, value)| !value.is_empty());
        let agent = request.headers().get(USER_AGENT).map(|agent| agent.as_bytes()).unwrap_or_default();
        Self {
            kind: "Event",
            api_version: "audit.k8s.io/v1",
            level,
            audit_id: id.to_owned(),
            stage: Stage::RequestReceived,
            request_uri: request.uri().path_and_query().map(ToString::to_string).unwrap_or_default(),
            verb: verb.clone(),
            user: user_info(user),
            impersonated_user: None,
            authentication_metadata: None,
            source_ips: sources(request.headers(), peer),
            user_agent: String::from_utf8_lossy(&agent[..agent.len().min(MAX_USER_AGENT_BYTES)]).into_owned(),
            object_ref: target.map(|(field, value)| (field.to_owned(), value.as_str().into())).collect(),
            response_status: None,
            request_object: None,
            response_object: None,
            request_received_timestamp: now(clock),
            stage_timestamp: String::new(),
            annotations: BTreeMap::new(),
        }
    }

    /// Without the bodies if it is too large with them, and nothing if it is too large even so.
    pub fn encode_within(&mut self, max_bytes: usize) -> Option<Vec<u8>> {
        let fitting = |event: &Self| serde_json::to_vec(event).ok().filter(|json| json.len() <= max_bytes);
        fitting(self).or_else(|| {
            let whole = (self.request_object.take(), self.response_object.take(), self.annotations.clone());
            self.annotations.insert(TRUNCATED.into(), "true".into());
            let json = fitting(self);
            (self.request_object, self.response_object, self.annotations) = whole;
            json
        })
    }
}

pub(super) fn now(clock: &Clock) -> String {
    format!("{:.6}", clock.now())
}

pub(super) fn user_info(User { name, uid, groups, extra }: &User) -> Value {
    let fields = [
        (name.is_empty(), "username", json!(name)),
        (uid.is_empty(), "uid", json!(uid)),
        (groups.is_empty(), "groups", json!(groups)),
        (extra.is_empty(), "extra", json!(extra)),
    ];
    fields.into_iter().filter(|(is_empty, ..)| !is_empty).map(|(_, field, value)| (field, value)).collect()
}

/// What proxies claim, then the socket's own peer. Only that last one cannot be forged.
fn sources(headers: &HeaderMap, peer: Option<IpAddr>) -> Vec<IpAddr> {
    let claimed = |name| {
        let list = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        list.split(',').filter_map(|address| address.trim().parse::<IpAddr>().ok()).take(MAX_FORWARDED_ADDRESSES)
    };
    let mut sources: Vec<_> = claimed("x-forwarded-for").collect();
    sources.extend(claimed("x-real-ip").next().filter(|address| !sources.contains(address)));
    sources.extend(peer.map(|address| address.to_canonical()).filter(|address| sources.last() != Some(address)));
    sources
}
