//! Watches: a cursor into the store's history, seen through a selection.

use std::sync::Arc;

use kelson_catalog::{Call, ListOptions, Resource, Result, Stored, api_error};
use kelson_meta::ApiError;
use kelson_store::{Change, Object, Revision};

use super::list::{Start, select};
use super::selection::Selection;
use crate::Verbs;

/// The most existing objects in one batch of events.
const INITIAL_BATCH: usize = 64;

#[derive(Debug)]
pub enum Event {
    Added(Stored),
    Modified(Stored),
    /// The last state that the watcher was entitled to see, at the revision of the change.
    Deleted(Stored),
    /// Everything that existed at this revision has been sent.
    InitialEventsEnd(Revision),
}

pub struct Watch {
    resource: Arc<Resource>,
    selection: Selection,
    /// The objects that existed at the start and are still to be sent.
    existing: std::vec::IntoIter<Stored>,
    /// Taken when the end of the existing objects is announced.
    announce_end_at: Option<Revision>,
    /// A revision that has expired is reported in the stream, which is where clients look for it.
    cursor: Result<kelson_store::Watch>,
    /// The revision after which it ends, if it does.
    end: Option<Revision>,
}

impl Verbs {
    pub async fn watch(&self, call: &Call, options: &ListOptions) -> Result<Watch> {
        options.validate_for_watch(self.profile)?;
        let selection = Selection::new(call, options, self.profile)?;
        let collection = &call.storage()?.collection;
        let revision = options.revision()?;
        let (start, existing) = match (options.send_initial_events.unwrap_or(revision.is_none()), revision) {
            (false, Some(revision)) => (revision, Vec::new()),
            (false, None) => (self.store.confirm_current().await.map_err(api_error)?, Vec::new()),
            (true, _) => {
                let freshness = self.freshness_for(&options.resource_version).await?;
                let is_stale = options.stale_at.is_some() && options.allows_stale(true);
                let start = if is_stale { self.stale_start(collection, options)? } else { Start::default() };
                let page = select(collection, freshness, &selection, &start, None).map_err(api_error)?;
                (page.revision, page.items)
            }
        };
        let index_value = collection.indexed_field().and_then(|field| selection.required_value(field));
        let mut cursor = collection.watch(start, index_value).map_err(api_error);
        // A revision that etcd has not reached is from before a move or a restore. Waiting for it would skip changes.
        if self.store.is_shared()
            && start > self.store.revision()
            && start > self.store.confirm_current().await.map_err(api_error)?
        {
            cursor = Err(ApiError::expired(format!("resource version {start} is not from this store; list again")));
        }
        Ok(Watch {
            resource: call.resource.clone(),
            cursor,
            end: None,
            existing: existing.into_iter(),
            announce_end_at: (options.send_initial_events == Some(true)).then_some(start),
            selection,
        })
    }

    /// A watch that ends once it has given every change that has been made so far.
    pub async fn watch_until_current(&self, call: &Call, options: &ListOptions) -> Result<Watch> {
        let watch = self.watch(call, options).await?;
        Ok(Watch { end: Some(self.store.confirm_current().await.map_err(api_error)?), ..watch })
    }
}

impl Watch {
    /// Waits until [`Watch::events`] has something to work on. Cancelling the wait loses nothing.
    ///
    /// Returns `None` at its end, or once the resource is no longer served and its last changes have been handed out.
    pub async fn changes(&mut self) -> Option<Result<Vec<Change>>> {
        let cursor = match &mut self.cursor {
            Ok(cursor) => cursor,
            Err(error) => return Some(Err(error.clone())),
        };
        if self.existing.len() > 0 || self.announce_end_at.is_some() {
            return Some(Ok(Vec::new()));
        }
        if let Some(end) = self.end {
            let changes = if cursor.position() < end { cursor.try_next().map_err(api_error) } else { Ok(Vec::new()) };
            return Some(changes).filter(|changes| !changes.as_ref().is_ok_and(Vec::is_empty));
        }
        let retired = &self.resource.storage()?.retired;
        tokio::select! {
            biased;
            changes = cursor.next() => Some(changes.map_err(api_error)),
            () = retired.cancelled(), if self.resource.form.is_custom => None,
        }
    }

    /// What the watcher is told about a batch from [`Watch::changes`], which may be nothing.
    pub async fn events(&mut self, changes: Vec<Change>) -> Result<Vec<Event>> {
        if changes.is_empty() {
            return self.initial_events().await;
        }
        let mut events = Vec::new();
        for change in &changes {
            let after = self.selected(change.stored()).await?;
            let before = change.previous.as_ref().filter(|previous| self.selection.matches_stored(previous));
            let was_selected = match before {
                Some(_) if self.selection.fields_need_view => self.selected(before).await?.is_some(),
                _ => before.is_some(),
            };
            events.push(match (before.filter(|_| was_selected), after) {
                (None, None) => continue,
                (None, Some(object)) => Event::Added(object),
                (Some(_), Some(object)) => Event::Modified(object),
                (Some(previous), None) => {
                    let last = if change.stored().is_some() { previous } else { &change.object };
                    Event::Deleted(at_revision(self.resource.serve(last.clone()).await?, change.revision))
                }
            });
        }
        Ok(events)
    }

    /// The newest revision up to which every event has been handed out, unless existing objects are still due.
    pub fn position(&self) -> Option<Revision> {
        let cursor = self.cursor.as_ref().ok()?;
        (self.existing.len() == 0 && self.announce_end_at.is_none()).then(|| cursor.position())
    }

    async fn initial_events(&mut self) -> Result<Vec<Event>> {
        let mut batch: Vec<Stored> = self.existing.by_ref().take(INITIAL_BATCH).collect();
        self.resource.serve_all(&mut batch).await?;
        let selected = batch.into_iter().filter(|object| self.selection.matches_served(object));
        let mut events: Vec<Event> = selected.map(Event::Added).collect();
        if self.existing.len() == 0 {
            self.existing = Vec::new().into_iter();
            events.extend(self.announce_end_at.take().map(Event::InitialEventsEnd));
        }
        Ok(events)
    }

    /// The served form of an object, if the watch is about it.
    async fn selected(&self, object: Option<&Stored>) -> Result<Option<Stored>, ApiError> {
        let Some(object) = object.filter(|object| self.selection.matches_stored(object)) else { return Ok(None) };
        Ok(Some(self.resource.serve(object.clone()).await?).filter(|served| self.selection.matches_served(served)))
    }
}

pub(crate) fn at_revision(object: Stored, revision: Revision) -> Stored {
    if object.revision() == revision {
        return object;
    }
    Arc::new(Object::new(object.key().clone(), revision, object.body().into_owned()))
}
