//! Lists, in pages that all come from one snapshot.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use kelson_meta::ApiError;
use kelson_store::{Collection, Error, Key, LONGEST_HOLD, Page, Revision};
use serde_json::{Value, json};

use super::selection::Selection;
use crate::store_error::api_error;
use crate::{Call, ListOptions, Registry, Result, Stored};

#[derive(Debug, Default)]
pub struct List {
    /// Absent for objects that are not stored.
    pub revision: Option<Revision>,
    pub items: Vec<Stored>,
    pub continue_token: Option<String>,
    /// Known only where there is no selector.
    pub remaining: Option<usize>,
}

impl Registry {
    pub async fn list(&self, call: &Call, options: &ListOptions) -> Result<List> {
        options.validate_for_list()?;
        let selection = Selection::new(call, options)?;
        if let Some(endpoint) = call.endpoint() {
            let mut items = endpoint.list(self, call).await?;
            items.retain(|item| selection.matches_stored(item));
            return Ok(List { items, ..List::default() });
        }
        let start = self.start_of_page(options).await?;
        let limit = Some(options.limit).filter(|&limit| limit > 0);
        let collection = &call.storage()?.collection;
        let page = select(collection, &selection, &start, limit).map_err(|error| match error {
            Error::Expired { .. } if start.after.is_some() => start.expired(),
            other => api_error(other),
        })?;
        let Page { revision, mut items, remaining } = page;
        let last = items.last().filter(|_| remaining > 0).map(|last| last.key().as_str().to_owned());
        let next = last.map(|last| {
            let until = start.until.unwrap_or_else(|| {
                collection.hold(revision);
                self.store.clock().now().saturating_add(LONGEST_HOLD).unwrap_or(Timestamp::MAX)
            });
            Start { at: Some(revision), after: Some(last), until: Some(until) }
        });
        call.resource.serve_all(&mut items).await?;
        items.retain(|item| selection.matches_served(item));
        Ok(List {
            revision: Some(revision),
            items,
            remaining: (next.is_some() && !selection.has_selectors()).then_some(remaining),
            continue_token: next.as_ref().map(Start::to_token),
        })
    }

    async fn start_of_page(&self, options: &ListOptions) -> Result<Start> {
        let revision = options.revision()?;
        if options.continue_token.is_empty() {
            self.catch_up(&options.resource_version).await?;
            return Ok(Start { at: revision.filter(|_| options.wants_exact_revision()), ..Start::default() });
        }
        if revision.is_some() {
            return Err(ApiError::bad_request("a continue token has its own resource version; do not give another"));
        }
        let start = Start::from_token(&options.continue_token)
            .ok_or_else(|| ApiError::bad_request("invalid continue token: it must come from an earlier page"))?;
        if let Some(revision) = start.at {
            if start.until.is_none_or(|until| until < self.store.clock().now()) {
                return Err(start.expired());
            }
            self.reach(revision).await?;
        }
        Ok(start)
    }
}

/// The stored objects that match, by the narrowest way in that the selection allows.
pub(super) fn select(
    collection: &Collection,
    selection: &Selection,
    start: &Start,
    limit: Option<usize>,
) -> Result<Page, Error> {
    let namespace = selection.namespace.as_deref().or_else(|| selection.required_value("metadata.namespace"));
    let options = kelson_store::ListOptions {
        at: start.at,
        namespace,
        index_value: collection.indexed_field().and_then(|field| selection.required_value(field)),
        after: start.after.as_deref(),
        limit,
    };
    // The store has narrowed the list to the namespace, and a plain list need not touch each key again.
    let is_plain = !selection.has_selectors();
    let mut page = collection.list(&options, &|object| is_plain || selection.matches_stored(object))?;
    // A page that is full and holds the one object that was named has nothing after it.
    if let (Some(namespace), Some(name)) = (namespace, selection.required_value("metadata.name"))
        && page.items.last().is_some_and(|last| *last.key() == Key::new(namespace, name))
    {
        page.remaining = 0;
    }
    Ok(page)
}

/// Where a page begins. The default is the first object, now.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Start {
    at: Option<Revision>,
    after: Option<String>,
    /// When the snapshot expires. All pages of a list have the first one's.
    until: Option<Timestamp>,
}

impl Start {
    fn to_token(&self) -> String {
        let fields = json!({"rv": self.at.map(|revision| revision.0), "after": self.after, "until": self.until});
        BASE64_URL_SAFE_NO_PAD.encode(fields.to_string())
    }

    fn from_token(token: &str) -> Option<Self> {
        let fields: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
        let (at, after) = (fields["rv"].as_u64().map(Revision), Some(fields["after"].as_str()?.to_owned()));
        Some(Self { at, after, until: at.and_then(|_| fields["until"].as_str()?.parse().ok()) })
    }

    /// The token in the error lets a client carry on from the same key in a newer snapshot.
    fn expired(&self) -> ApiError {
        let why = "the snapshot of this continue token is gone; list again, or go on without consistency by using \
                   the token in this answer";
        ApiError::expired(why).with_continue(Self { after: self.after.clone(), ..Self::default() }.to_token())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kelson_clock::Clock;
    use kelson_store::{Options, Store};

    use super::*;
    use crate::Config;

    #[tokio::test]
    async fn a_token_keeps_its_snapshot_for_five_minutes_and_then_offers_a_newer_one() {
        let clock = Clock::paused("2030-01-01T00:00:00Z".parse().unwrap());
        let store = Store::in_memory(Options { clock: clock.clone(), recent_bytes: 0, ..Options::default() });
        let registry = Registry::start(store, Config::default()).await.unwrap();
        let call = Call::internal(registry.resource("v1", "configmaps").unwrap(), "default", "");
        let create = async |name: &str| registry.create(&call, json!({"metadata": {"name": name}}).into()).await;
        let page = async |token: &str| {
            tokio::task::yield_now().await;
            let options = ListOptions { limit: 1, continue_token: token.into(), ..ListOptions::default() };
            let list = registry.list(&call, &options).await?;
            Ok::<_, ApiError>((list.items[0].name().to_owned(), list.continue_token.unwrap_or_default()))
        };
        for name in ["a", "c", "e"] {
            create(name).await.unwrap();
        }
        let (_, first) = page("").await.unwrap();
        for name in ["b", "d", "f"] {
            create(name).await.unwrap();
        }
        clock.advance(Duration::from_secs(300));
        let (name, second) = page(&first).await.unwrap();
        assert_eq!(name, "c");

        clock.advance(Duration::from_secs(1));
        let expired = page(&second).await.unwrap_err().to_status();
        assert_eq!(expired["code"], 410);
        assert_eq!(page(expired["metadata"]["continue"].as_str().unwrap()).await.unwrap().0, "d");
    }

    #[test]
    fn a_token_gives_back_its_start_and_nothing_else_is_a_token() {
        for at in [None, Some(Revision(7))] {
            let start = Start { at, after: Some("shop/web".into()), until: at.map(|_| Timestamp::UNIX_EPOCH) };
            assert_eq!(Start::from_token(&start.to_token()), Some(start));
        }
        for other in ["x", "nonsense", "e30", "W10"] {
            assert_eq!(Start::from_token(other), None, "{other}");
        }
    }
}
