//! A small stand-in for the API server whose watches lag, to test controllers against stale caches.
//!
//! It keeps objects, revisions, preconditions and finalizers, and nothing else. Its clock is paused, and
//! [`LaggingServer::pass`] moves it.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use kelson_clock::{Clock, Random, Rng};
use kelson_meta::FieldSelector;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::runtime::{Connect, Environment, Key, Resource};

/// No request or event is later than this.
const MAX_LAG: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub struct LaggingServer {
    clock: Clock,
    state: Arc<Mutex<State>>,
    revision: watch::Sender<usize>,
}

struct State {
    /// By plural, namespace and name.
    objects: BTreeMap<[String; 3], Value>,
    /// Every event with its plural. The one at index 0 made revision 2.
    log: Vec<(String, &'static str, Value)>,
    writes: usize,
    random: Rng,
}

impl LaggingServer {
    pub fn new(seed: u64) -> Self {
        let state = State { objects: BTreeMap::new(), log: Vec::new(), writes: 0, random: Rng::with_seed(seed) };
        Self {
            clock: Clock::paused(super::at("00:00:00")),
            state: Arc::new(Mutex::new(state)),
            revision: watch::Sender::new(1),
        }
    }

    pub fn environment(&self) -> Environment {
        Environment {
            handover: Default::default(),
            profile: Default::default(),
            connect: self.connect(),
            clock: self.clock.clone(),
            random: Random::seeded(0),
        }
    }

    /// Moves the clock from one timer to the next, and lets the controllers finish what each one starts. The test must
    /// pause tokio's time, which then moves only when every task waits.
    pub async fn pass(&self, duration: Duration) {
        let end = self.clock.instant() + duration;
        loop {
            kelson_clock::real::sleep(Duration::from_millis(1)).await;
            if self.clock.instant() == end {
                return;
            }
            self.clock.advance(self.clock.next_deadline().map_or(end, |next| next.min(end)) - self.clock.instant());
        }
    }

    fn connect(&self) -> Connect {
        let server = self.clone();
        Arc::new(move |_| {
            let server = server.clone();
            kube::Client::new(tower::service_fn(move |request| server.clone().serve(request)), "default")
        })
    }

    /// Creates an object or merges `patch` into it, as someone other than the controllers.
    pub fn upsert(&self, resource: &Resource, key: &Key, patch: &Value) -> Value {
        let place = [&resource.plural, key.namespace(), key.name()].map(str::to_owned);
        let mut object = self.state.lock().objects.get(&place).cloned().unwrap_or_default();
        json_patch::merge(&mut object, patch);
        self.store(place, object)
    }

    pub fn remove(&self, resource: &Resource, key: &Key) {
        self.delete([&resource.plural, key.namespace(), key.name()].map(str::to_owned));
    }

    pub fn all(&self, resource: &Resource) -> Vec<Value> {
        self.list(&resource.plural)
    }

    /// Waits until the controllers have written nothing for longer than any lag or retry. False if they never rest.
    pub async fn settles(&self) -> bool {
        for _ in 0..20 {
            let before = self.state.lock().writes;
            self.pass(Duration::from_secs(120)).await;
            if self.state.lock().writes == before {
                return true;
            }
        }
        false
    }

    async fn lag(&self) {
        let lag = MAX_LAG.mul_f64(self.state.lock().random.f64().powi(4));
        self.clock.sleep(lag).await;
    }

    async fn serve(self, request: Request<Body>) -> Result<Response<UnsyncBoxBody<Bytes, Infallible>>, Infallible> {
        let (head, body) = request.into_parts();
        let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let query: BTreeMap<_, _> = form_urlencoded::parse(head.uri.query().unwrap_or("").as_bytes()).collect();
        let fields = FieldSelector::parse(query.get("fieldSelector").map_or("", |fields| fields)).unwrap();
        let path: Vec<_> = head.uri.path().split('/').skip_while(|segment| *segment != "v1").skip(1).collect();
        let place = match path[..] {
            ["namespaces", namespace, plural, name, ..] => [plural, namespace, name],
            ["namespaces", namespace, plural] => [plural, namespace, ""],
            [plural, name, ..] => [plural, "", name],
            _ => [path.first().copied().unwrap_or(""), "", ""],
        };
        let place = place.map(str::to_owned);
        if let Some(after) = query.get("resourceVersion") {
            let end = query.contains_key("untilCurrent").then(|| *self.revision.borrow());
            return Ok(Response::new(self.watch(place[0].clone(), fields, after.parse().unwrap(), end)));
        }
        self.lag().await;
        let name = place[2].clone();
        let answer = self.answer(head.method.as_str(), place, &fields, body);
        self.lag().await;
        let (code, body) =
            answer.map_or_else(|code| (code, json!({"code": code, "details": {"name": name}})), |body| (200, body));
        Ok(Response::builder().status(code).body(Full::from(body.to_string()).boxed_unsync()).unwrap())
    }

    fn answer(&self, method: &str, mut place: [String; 3], fields: &FieldSelector, body: Value) -> Result<Value, u16> {
        self.state.lock().writes += usize::from(method != "GET");
        if method == "POST" {
            let [name, prefix] = ["name", "generateName"].map(|field| body["metadata"][field].as_str().unwrap_or(""));
            place[2] = if name.is_empty() { format!("{prefix}{}", *self.revision.borrow()) } else { name.to_owned() };
            let taken = self.state.lock().objects.contains_key(&place);
            return if taken { Err(409) } else { Ok(self.store(place, body)) };
        }
        if place[0].is_empty() {
            return Ok(discovery(&self.list("customresourcedefinitions")));
        }
        if place[2].is_empty() {
            let items: Value = self.list(&place[0]).into_iter().filter(|object| matches(fields, object)).collect();
            return Ok(json!({"metadata": {"resourceVersion": self.revision.borrow().to_string()}, "items": items}));
        }
        let mut object = self.state.lock().objects.get(&place).cloned().ok_or(404u16)?;
        let expected = &body[if method == "DELETE" { "preconditions" } else { "metadata" }];
        if ["uid", "resourceVersion"].iter().any(|it| expected.get(it).is_some_and(|v| *v != object["metadata"][it])) {
            return Err(409);
        }
        match method {
            "GET" => return Ok(object),
            "DELETE" => return Ok(self.delete(place)),
            "PUT" => object = body,
            _ => json_patch::merge(&mut object, &body),
        }
        Ok(self.store(place, object))
    }

    fn list(&self, plural: &str) -> Vec<Value> {
        let state = self.state.lock();
        state.objects.iter().filter(|(place, _)| place[0] == plural).map(|(_, object)| object.clone()).collect()
    }

    fn delete(&self, place: [String; 3]) -> Value {
        let Some(mut object) = self.state.lock().objects.get(&place).cloned() else { return Value::Null };
        object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        object["metadata"]["deletionGracePeriodSeconds"] = Value::Null;
        let object = self.store(place.clone(), object);
        if self.state.lock().objects.contains_key(&place) { object } else { json!({"kind": "Status"}) }
    }

    fn store(&self, place: [String; 3], mut object: Value) -> Value {
        let mut state = self.state.lock();
        let revision = state.log.len() + 2;
        let uid =
            state.objects.get(&place).map_or_else(|| json!(format!("u{revision}")), |it| it["metadata"]["uid"].clone());
        let assigned =
            json!({"namespace": place[1], "name": place[2], "uid": uid, "resourceVersion": revision.to_string()});
        json_patch::merge(&mut object["metadata"], &assigned);
        let metadata = &object["metadata"];
        let is_held = metadata["finalizers"][0].is_string() || metadata["deletionGracePeriodSeconds"].is_number();
        let gone = metadata["deletionTimestamp"].is_string() && !is_held;
        state.log.push((place[0].clone(), if gone { "DELETED" } else { "MODIFIED" }, object.clone()));
        if gone {
            state.objects.remove(&place);
        } else {
            state.objects.insert(place, object.clone());
        }
        self.revision.send_replace(revision);
        object
    }

    /// Now and then a watch expires, and the cache must list again.
    fn watch(
        self,
        plural: String,
        fields: FieldSelector,
        after: usize,
        end: Option<usize>,
    ) -> UnsyncBoxBody<Bytes, Infallible> {
        let events = stream::iter(after..end.unwrap_or(usize::MAX)).filter_map(move |seen| {
            let (server, plural, fields) = (self.clone(), plural.clone(), fields.clone());
            async move {
                server.revision.subscribe().wait_for(|revision| *revision > seen).await.ok()?;
                let (about, mut event, mut object) = server.state.lock().log[seen - 1].clone();
                if about != plural || !matches(&fields, &object) {
                    return None;
                }
                server.lag().await;
                if server.state.lock().random.u8(..50) == 0 {
                    (event, object) = ("ERROR", json!({"code": 410}));
                }
                Some(Ok(Frame::data(Bytes::from(format!("{}\n", json!({"type": event, "object": object}))))))
            }
        });
        let bookmark = Ok(Frame::data(Bytes::from("{\"type\":\"BOOKMARK\",\"object\":{}}\n")));
        StreamBody::new(events.chain(stream::iter([bookmark]))).boxed_unsync()
    }
}

/// Only Nodes, Pods, definitions and what they define are announced, though any resource is served.
fn discovery(definitions: &[Value]) -> Value {
    let built_in = [
        ("nodes.", "Node", "Cluster"),
        ("pods.", "Pod", "Namespaced"),
        ("customresourcedefinitions.apiextensions.k8s.io", "CustomResourceDefinition", "Cluster"),
    ];
    let custom = definitions.iter().map(|definition| {
        let text = |pointer| definition.pointer(pointer).and_then(Value::as_str).unwrap();
        (text("/metadata/name"), text("/spec/names/kind"), "Cluster")
    });
    let groups = built_in.into_iter().chain(custom).map(|(name, kind, scope)| {
        let ((plural, group), verbs) = (name.split_once('.').unwrap(), ["get", "list", "watch", "delete"]);
        let resource = json!({"resource": plural, "responseKind": {"kind": kind}, "scope": scope, "verbs": verbs});
        json!({"metadata": {"name": group}, "versions": [{"version": "v1", "resources": [resource]}]})
    });
    json!({"items": Vec::from_iter(groups)})
}

fn matches(fields: &FieldSelector, object: &Value) -> bool {
    fields.matches(|field| field.split('.').fold(object, |value, name| &value[name]).as_str())
}
