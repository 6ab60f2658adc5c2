//! Lists, in pages that all come from one snapshot.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use kelson_catalog::{Call, ListOptions, Result, Stored, api_error};
use kelson_meta::ApiError;
use kelson_store::{Collection, Error, Freshness, Key, LONGEST_HOLD, Page, Revision, ValueProblem};
use kelson_table::Gate;
use serde_json::{Value, json};

use super::selection::Selection;
use crate::Verbs;

const MAX_UNREADABLE_NAMED: usize = 100;

#[derive(Debug, Default)]
pub struct List {
    /// Absent for objects that are not stored.
    pub revision: Option<Revision>,
    pub items: Vec<Stored>,
    pub continue_token: Option<String>,
    /// Known only where there is no selector.
    pub remaining: Option<usize>,
    /// The shard selector that was applied.
    pub shard: Option<String>,
}

impl Verbs {
    pub async fn list(&self, call: &Call, options: &ListOptions) -> Result<List> {
        options.validate_for_list()?;
        let selection = Selection::new(call, options, self.profile)?;
        if let Some(endpoint) = call.endpoint() {
            let mut items = endpoint.list(self, call).await?;
            items.retain(|item| selection.matches_stored(item));
            return Ok(List { items, ..List::default() });
        }
        let (mut start, freshness) = self.start_of_page(options).await?;
        let limit = Some(options.limit).filter(|&limit| limit > 0);
        let collection = &call.storage()?.collection;
        if options.stale_at.is_some() && options.allows_stale(false) {
            start = self.stale_start(collection, options)?;
        }
        let page = select(collection, freshness, &selection, &start, limit).map_err(|error| match error {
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
        call.resource.serve_all(&mut items).await.map_err(|error| self.name_unreadable(call, &items, error))?;
        items.retain(|item| selection.matches_served(item));
        Ok(List {
            revision: Some(revision),
            items,
            remaining: (next.is_some() && !selection.has_selectors()).then_some(remaining),
            shard: selection.shard.as_ref().map(ToString::to_string),
            continue_token: next.as_ref().map(Start::to_token),
        })
    }

    /// Where unreadable objects can be deleted, a list that fails on them tells which they are.
    fn name_unreadable(&self, call: &Call, items: &[Stored], error: ApiError) -> ApiError {
        let causes = items.iter().filter_map(|item| match item.problem()? {
            ValueProblem::Unreadable(why) => Some((item.key(), why)),
            _ => None,
        });
        let mut causes = causes.take(MAX_UNREADABLE_NAMED).peekable();
        let Some((_, first)) = causes.peek().filter(|_| self.profile.is_on(Gate::AllowUnsafeMalformedObjectDeletion))
        else {
            return error;
        };
        let name = &call.resource.name;
        let failure = ApiError::new(500, "StorageReadError", format!("some {name} cannot be read: {first}"));
        causes.fold(failure.with_details(&name.group, &name.resource, "list"), |failure, (key, why)| {
            failure.with_cause("UnexpectedServerResponse", key.as_str(), why)
        })
    }

    /// As near to `stale_at` as the history reaches, and no older than the client asked for.
    pub(super) fn stale_start(&self, collection: &Collection, options: &ListOptions) -> Result<Start> {
        let wanted = options.stale_at.max(options.revision()?).map(|wanted| wanted.min(self.store.revision()));
        Ok(Start { at: wanted.map(|wanted| wanted.max(collection.oldest_revision())), ..Start::default() })
    }

    async fn start_of_page(&self, options: &ListOptions) -> Result<(Start, Freshness)> {
        let revision = options.revision()?;
        if options.continue_token.is_empty() {
            let freshness = self.freshness_for(&options.resource_version).await?;
            return Ok((
                Start { at: revision.filter(|_| options.wants_exact_revision()), ..Start::default() },
                freshness,
            ));
        }
        if revision.is_some() {
            return Err(ApiError::bad_request("a continue token has its own resource version; do not give another"));
        }
        let start = Start::from_token(&options.continue_token)
            .ok_or_else(|| ApiError::bad_request("invalid continue token: it must come from an earlier page"))?;
        // A token without a revision comes from a list that has given up consistency.
        let Some(revision) = start.at else { return Ok((start, Freshness::CACHED)) };
        if start.until.is_none_or(|until| until < self.store.clock().now()) {
            return Err(start.expired());
        }
        Ok((start, self.reach(revision).await?))
    }
}

/// The stored objects that match, by the narrowest way in that the selection allows.
pub(super) fn select(
    collection: &Collection,
    freshness: Freshness,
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
    let mut page = collection.read(freshness).list(&options, &|object| is_plain || selection.matches_stored(object))?;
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

    use super::*;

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
