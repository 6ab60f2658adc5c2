//! Keeps one store in step with the server, by a list and then a watch, and tells listeners of each change.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::FutureExt;
use kelson_clock::Clock;
use kelson_meta::ApiError;
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};

use super::{
    Api, Resource, Result,
    api::{refusal, unreadable},
    listing::Page,
    queue::backoff,
    recent::Recent,
    resource::escape,
    store::{Entry, Store, Transition},
    watch_event::{self, Event},
};
use crate::objects::Version;

/// A watch that lasted this long was sound, and the next one starts at once.
const STEADY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

pub(super) type Decode = fn(&str) -> serde_json::Result<Entry>;
pub(super) type Listener = dyn Fn(&Transition) + Send + Sync;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Listing,
    Current,
    Failing(String),
}

pub(super) struct Reflector {
    pub resource: Resource,
    pub fields: &'static str,
    decode: Decode,
    recent: Recent,
    pub store: RwLock<Store>,
    pub state: watch::Sender<State>,
    /// Weak, because listeners hold caches. They live as long as their controller.
    listeners: RwLock<Vec<Weak<Listener>>>,
    relist: Notify,
}

impl Reflector {
    pub fn new(resource: Resource, fields: &'static str, decode: Decode) -> Self {
        let state = watch::Sender::new(State::Listing);
        Self {
            resource,
            fields,
            decode,
            recent: Recent::default(),
            state,
            store: <_>::default(),
            listeners: <_>::default(),
            relist: Notify::new(),
        }
    }

    /// Calls `listener` for what is already here, and for every change from now on.
    pub fn listen(&self, listener: &Arc<Listener>) {
        let mut listeners = self.listeners.write();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(listener));
        drop(listeners);
        let as_new =
            |(key, object): (&_, &Entry)| Transition { key: <_>::clone(key), old: None, new: Some(object.clone()) };
        let present: Vec<_> = self.store.read().all().map(as_new).collect();
        present.iter().for_each(&**listener);
    }

    /// Listeners are called with no lock held, so that they may read any cache.
    pub fn update<T: IntoIterator<Item = Transition>>(&self, change: impl FnOnce(&mut Store) -> T) {
        let transitions = change(&mut self.store.write());
        let listeners: Vec<_> = self.listeners.read().iter().filter_map(Weak::upgrade).collect();
        for transition in transitions {
            listeners.iter().for_each(|listener| listener(&transition));
        }
    }

    pub async fn current(&self) {
        // The sender is a field of `self`, so the wait cannot fail.
        let _ = self.state.subscribe().wait_for(|state| *state == State::Current).await;
    }

    /// Lists again, and returns when that is done.
    pub async fn refresh(&self) {
        self.state.send_replace(State::Listing);
        self.relist.notify_one();
        self.current().await;
    }

    pub async fn run(self: Arc<Self>, api: Api, clock: Clock) {
        let mut failures = 0;
        loop {
            let began = clock.instant();
            let problem = tokio::select! {
                biased;
                () = self.relist.notified() => continue,
                outcome = AssertUnwindSafe(self.list_and_watch(&api, &clock)).catch_unwind() => match outcome {
                    Ok(error) if error.code() == 410 => None,
                    Ok(error) => Some(error.message().to_owned()),
                    Err(_) => Some("a change made a controller panic".to_owned()),
                },
            };
            if let Some(problem) = problem {
                tracing::debug!(resource = self.resource.qualified_name(), problem, "cannot watch");
                self.state.send_replace(State::Failing(problem));
            }
            failures = if clock.since(began) < STEADY { failures + 1 } else { 0 };
            let delay = backoff(failures);
            clock.sleep(if delay < MAX_RETRY_DELAY { delay } else { clock.pace(MAX_RETRY_DELAY) }).await;
        }
    }

    /// Lists, and then watches until that fails.
    async fn list_and_watch(&self, api: &Api, clock: &Clock) -> ApiError {
        let mut version = match self.list(api, clock).await {
            Ok(version) => version,
            Err(error) => return error,
        };
        loop {
            let began = clock.instant();
            if let Err(error) = self.watch(api, clock, &mut version).await {
                return error;
            }
            if clock.since(began) < STEADY {
                clock.sleep(STEADY / 10).await;
            }
        }
    }

    /// The objects of a namespace, or all if it is empty, as the server has them now; and the list's version.
    pub async fn read_all(&self, api: &Api, namespace: &str) -> Result<(Vec<Entry>, String)> {
        let mut objects = Vec::new();
        let version = api
            .pages(&self.query(namespace), &mut |item| objects.extend(self.readable((self.decode)(item.get()))))
            .await?;
        Ok((objects, version))
    }

    /// Ends in `?` or `&`.
    fn query(&self, namespace: &str) -> String {
        let path = self.resource.collection(namespace);
        match self.fields {
            "" => format!("{path}?"),
            fields => format!("{path}?fieldSelector={}&", escape(fields)),
        }
    }

    async fn list(&self, api: &Api, clock: &Clock) -> Result<String> {
        let _busy = clock.busy();
        let (objects, version) = self.read_all(api, "").await?;
        self.update(|store| store.listed(objects, Version::parse(&version)));
        self.state.send_replace(State::Current);
        Ok(version)
    }

    async fn watch(&self, api: &Api, clock: &Clock, version: &mut String) -> Result {
        let query =
            format!("{}watch=true&allowWatchBookmarks=true&resourceVersion={}", self.query(""), escape(version));
        let opening = clock.busy();
        let events = api.stream(&query).await?;
        drop(opening);
        watch_event::for_each(events, &mut |event| self.handle(&event, version)).await
    }

    /// Takes in the objects of a namespace that have changed since the watch last reported, and tells whether that
    /// worked. Only kelson's own resources can be asked for a watch that ends when it is current.
    pub async fn read_missed(&self, api: &Api, namespace: &str) -> bool {
        let Version(position @ 1..) = self.store.read().position() else { return false };
        let query = self.query(namespace);
        let query = format!("{query}watch=true&untilCurrent=true&timeoutSeconds=60&resourceVersion={position}");
        let Ok(body) = api.stream(&query).await else { return false };
        let mut is_current = false;
        let mut take = |event: Event| {
            if event.r#type == "ERROR" {
                return Err(refusal(500, event.object.as_bytes()));
            }
            is_current = event.r#type == "BOOKMARK";
            if let "ADDED" | "MODIFIED" = event.r#type
                && let Some(object) = self.readable(self.decode_change(event.object))
            {
                self.update(|store| store.answered(object));
            }
            Ok(())
        };
        watch_event::for_each(body, &mut take).await.is_ok() && is_current
    }

    fn handle(&self, event: &Event, version: &mut String) -> Result {
        let object = match event.r#type {
            "ERROR" => return Err(refusal(500, event.object.as_bytes())),
            "BOOKMARK" => None,
            _ => self.readable(self.decode_change(event.object)),
        };
        *version = match object.as_ref().and_then(|object| object.meta().version()) {
            Some(version) => version,
            None => {
                let page = serde_json::from_str::<Page>(event.object);
                page.map_err(|error| unreadable(&self.resource.plural, &error))?.metadata.resource_version
            }
        };
        match object {
            Some(object) if event.r#type == "DELETED" => self.update(|store| store.watched_deletion(&*object)),
            Some(object) => self.update(|store| store.watched(object)),
            None => {}
        }
        Ok(())
    }

    /// For an event, or the answer to a request.
    pub fn decode_change(&self, object: &str) -> serde_json::Result<Entry> {
        self.recent.decode(object, self.decode)
    }

    /// One unreadable object must not hide all the others.
    fn readable(&self, decoded: serde_json::Result<Entry>) -> Option<Entry> {
        let resource = &*self.resource.plural;
        decoded.inspect_err(|error| tracing::error!(resource, %error, "skipped an object")).ok()
    }
}
