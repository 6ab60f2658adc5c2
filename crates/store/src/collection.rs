//! Reading one resource's objects.

use std::{borrow::Cow, fmt, sync::Arc};

use crate::{
    Error, Key, Object, Revision, Watch,
    cache::{Cache, CollectionId},
    history::Record,
    listing::{Scope, listing},
    watch_cache::{Index, index_value},
};

/// What the store needs to know about a resource.
#[derive(Clone, Copy, Debug)]
pub struct CollectionSpec<'a> {
    pub(crate) prefix: &'a str,
    pub(crate) indexed_field: Option<&'a str>,
    pub(crate) kind: Option<&'a str>,
}

impl<'a> CollectionSpec<'a> {
    /// `prefix` is Kubernetes' key prefix, such as `pods`, `services/specs` or `example.com/widgets`.
    pub fn new(prefix: &'a str) -> Self {
        Self { prefix, indexed_field: None, kind: None }
    }

    /// Names the objects' kind to the store's [`Encoding`](crate::Encoding), where the prefix does not tell it.
    pub fn of_kind(self, kind: &'a str) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Lets lists and watches be narrowed to one value of a dotted path, such as `spec.nodeName`.
    pub fn indexed_by(self, field: &'a str) -> Self {
        Self { indexed_field: Some(field), ..self }
    }
}

impl<'a> From<&'a str> for CollectionSpec<'a> {
    fn from(prefix: &'a str) -> Self {
        Self::new(prefix)
    }
}

/// Which part of a collection to list. The default is all of it, as it is now.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListOptions<'a> {
    /// List the collection as it was at exactly this revision.
    pub at: Option<Revision>,
    pub namespace: Option<&'a str>,
    /// Only objects whose indexed field has this value. The collection must have an indexed field.
    pub index_value: Option<&'a str>,
    /// Start after this key, in the form of [`Key::as_str`].
    pub after: Option<&'a str>,
    pub limit: Option<usize>,
}

/// Objects in key order, all from one revision.
#[derive(Debug)]
pub struct Page {
    pub revision: Revision,
    pub items: Vec<Arc<Object>>,
    /// How many objects the limit left unexamined. The filter has not seen them.
    pub remaining: usize,
}

/// A handle on one resource's objects. It is cheap to clone.
#[derive(Clone)]
pub struct Collection {
    pub(crate) cache: Arc<Cache>,
    pub(crate) id: CollectionId,
    pub(crate) indexed_field: Option<Arc<str>>,
    pub(crate) kind: Option<Arc<str>>,
}

impl Collection {
    pub fn prefix(&self) -> &str {
        &self.id.prefix
    }

    pub fn indexed_field(&self) -> Option<&str> {
        self.indexed_field.as_deref()
    }

    pub(crate) fn len(&self) -> usize {
        self.cache.read().collection(&self.id).objects.len()
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.cache.read().collection(&self.id).objects.get(key).cloned()
    }

    pub(crate) fn all(&self, namespace: Option<&str>) -> Vec<Arc<Object>> {
        let objects = self.cache.read().collection(&self.id).objects.clone();
        objects.range(Scope { namespace, after: None }.positions(&objects)).cloned().collect()
    }

    pub(crate) fn list(&self, options: &ListOptions, filter: &dyn Fn(&Object) -> bool) -> Result<Page, Error> {
        let narrowing = options.index_value.map(|value| Ok((self.require_index()?, value))).transpose()?;
        if let Some((field, _)) = narrowing {
            self.build_index(field);
        }
        let state = self.cache.read();
        let revision = options.at.unwrap_or(state.revision);
        if revision > state.revision {
            return Err(Error::Future { requested: revision, current: state.revision });
        }
        let collection = state.collection(&self.id);
        let later: Vec<Record> = collection.history.after(revision)?.collect();
        let objects = match (narrowing, &collection.index) {
            (Some((_, value)), Some(index)) => index.get(value),
            _ => collection.objects.clone(),
        };
        drop(state);

        let scope = Scope { namespace: options.namespace, after: options.after };
        let mut listing = listing(&objects, scope, later);
        // An older version is not in the index.
        let belongs = |object: &Object| narrowing.is_none_or(|(field, value)| index_value(object, field) == value);
        let wanted = listing.by_ref().filter(|object| belongs(object) && filter(object));
        let items = wanted.take(options.limit.unwrap_or(usize::MAX)).map(Cow::into_owned).collect();
        Ok(Page { revision, items, remaining: listing.remaining() })
    }

    /// The oldest revision that can be listed, or watched from.
    pub fn oldest_revision(&self) -> Revision {
        self.cache.read().collection(&self.id).history.horizon()
    }

    /// Keeps a revision listable for [`LONGEST_HOLD`](crate::LONGEST_HOLD), unless the history outgrows its bound.
    pub fn hold(&self, revision: Revision) {
        self.cache.write().collection_mut(&self.id).history.hold(revision, self.cache.clock.instant());
    }

    /// Follows the changes after a revision, which may lie in the future. With an `index_value`, the watch gets and
    /// is woken by only those changes whose object has that value before or after.
    pub fn watch(&self, after: Revision, index_value: Option<&str>) -> Result<Watch, Error> {
        let narrowing = index_value.map(|value| Ok((self.require_index()?.clone(), value.into()))).transpose()?;
        self.cache.read().collection(&self.id).history.after(after).map(drop)?;
        Ok(Watch::new(self.clone(), after, narrowing))
    }

    /// Calls `observer(old, new)` for each existing object now, and for each later change before its commit is
    /// answered. Calls come one at a time and in order. An observer holds up every write, so it must be quick; it
    /// may read the store and add observers, but must not wait for a commit.
    pub fn observe(&self, observer: impl Fn(Option<&Arc<Object>>, Option<&Arc<Object>>) + Send + Sync + 'static) {
        self.cache.observe(&self.id, Arc::new(observer));
    }

    fn require_index(&self) -> Result<&Arc<str>, Error> {
        self.indexed_field.as_ref().ok_or_else(|| Error::NotIndexed(self.prefix().into()))
    }

    /// Builds the index from a snapshot, and takes the lock only to catch up with what changed meanwhile.
    fn build_index(&self, field: &str) {
        loop {
            let state = self.cache.read();
            if state.collection(&self.id).index.is_some() {
                return;
            }
            let (revision, objects) = (state.revision, state.collection(&self.id).objects.clone());
            drop(state);
            let mut index = Index::default();
            objects.iter().for_each(|object| index.insert(field, object));

            let mut state = self.cache.write();
            let collection = state.collection_mut(&self.id);
            // If writers overtook the history, the next round is quick: the objects remember their field.
            let Some(missed) = collection.history.recent_after(revision) else { continue };
            missed.for_each(|change| index.apply(field, change));
            collection.index = Some(index);
        }
    }
}

impl fmt::Debug for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Collection").field(&self.prefix()).finish()
    }
}
