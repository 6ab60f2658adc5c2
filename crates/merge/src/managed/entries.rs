//! The list of managed-fields entries. Entries are moved as they are, so those that a write leaves alone cost little.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::fields::element::{self, Malformed};
use crate::fields::set::{self, FieldSet};

pub(super) const APPLY: &str = "Apply";
pub(super) const UPDATE: &str = "Update";
const MANAGED_FIELDS: &str = "managedFields";
const FIELDS: &str = "fieldsV1";

/// Beyond this, the oldest update entries are folded into one.
pub const MAX_UPDATE_ENTRIES: usize = 10;
const FOLDED_MANAGER: &str = "ancient-changes";

/// What makes two entries the same owner.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Identity<'a> {
    pub manager: &'a str,
    pub operation: &'a str,
    pub api_version: &'a str,
    pub subresource: &'a str,
}

impl Identity<'_> {
    /// An applier stays the same owner when it moves to another version.
    fn key(self) -> Self {
        if self.operation == APPLY { Self { api_version: "", ..self } } else { self }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    /// All but the fields.
    header: Map<String, Value>,
    pub fields: FieldSet,
}

impl Entry {
    pub fn new(identity: Identity, time: &str, fields: FieldSet) -> Self {
        let Identity { manager, operation, api_version, subresource } = identity;
        let header = [
            ("apiVersion", api_version),
            ("fieldsType", "FieldsV1"),
            ("manager", manager),
            ("operation", operation),
            ("subresource", subresource),
            ("time", time),
        ];
        let present = header.into_iter().filter(|(_, text)| !text.is_empty());
        Self { header: present.map(|(name, text)| (name.to_owned(), text.into())).collect(), fields }
    }

    fn from_stored(entry: Value) -> Option<Self> {
        let Value::Object(mut header) = entry else { return None };
        let Value::Object(mut fields) = header.remove(FIELDS)? else { return None };
        set::respell(&mut fields, element::escaped);
        Some(Self { header, fields })
    }

    fn from_client(entry: &Value) -> Result<Self, Malformed> {
        let header = entry.as_object().ok_or(Malformed)?;
        let identity = identity(header);
        let is_known = [APPLY, UPDATE].contains(&identity.operation) && text(header, "fieldsType") == "FieldsV1";
        if !is_known || identity.api_version.is_empty() {
            return Err(Malformed);
        }
        let fields = header.get(FIELDS).map(set::canonical).transpose()?.unwrap_or_default();
        Ok(Self::new(identity, text(header, "time"), fields))
    }

    pub fn identity(&self) -> Identity<'_> {
        identity(&self.header)
    }

    /// Empty if the entry has never changed the object.
    pub fn time(&self) -> &str {
        text(&self.header, "time")
    }

    fn rank(&self) -> (&str, &str, &str, &str, &str) {
        let Identity { manager, operation, api_version, subresource } = self.identity();
        (operation, self.time(), manager, api_version, subresource)
    }
}

fn text<'a>(header: &'a Map<String, Value>, name: &str) -> &'a str {
    header.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn identity(header: &Map<String, Value>) -> Identity<'_> {
    Identity {
        manager: text(header, "manager"),
        operation: text(header, "operation"),
        api_version: text(header, "apiVersion"),
        subresource: text(header, "subresource"),
    }
}

pub(super) fn list(object: &Value) -> Option<&Value> {
    object.get("metadata")?.get(MANAGED_FIELDS)
}

pub(super) fn take_list(object: &mut Value) -> Option<Value> {
    object.get_mut("metadata")?.as_object_mut()?.remove(MANAGED_FIELDS)
}

#[derive(Default)]
pub(super) struct Entries(pub Vec<Entry>);

impl Entries {
    /// Takes over a list that this module wrote.
    pub fn from_stored(list: Option<Value>) -> Self {
        match list {
            Some(Value::Array(entries)) => Self(entries.into_iter().filter_map(Entry::from_stored).collect()),
            _ => Self::default(),
        }
    }

    /// Checks and respells a list that a client wrote. Of two entries for one owner the later counts.
    pub fn from_client(list: &[Value]) -> Result<Self, Malformed> {
        let mut owners = HashMap::new();
        for entry in list {
            owners.insert(identity(entry.as_object().ok_or(Malformed)?).key(), Entry::from_client(entry)?);
        }
        Ok(Self(owners.into_values().collect()))
    }

    pub fn remove(&mut self, identity: Identity) -> Option<Entry> {
        let position = self.0.iter().position(|entry| entry.identity().key() == identity.key())?;
        Some(self.0.remove(position))
    }

    /// Gives fields to an owner, on top of those that it has.
    pub fn grant(&mut self, identity: Identity, time: &str, fields: FieldSet) {
        let owned = match self.remove(identity) {
            Some(mut entry) => {
                set::unite(&mut entry.fields, fields);
                entry.fields
            }
            None => fields,
        };
        self.0.push(Entry::new(identity, time, owned));
    }

    /// Folds the oldest update entries of each version together, until few enough remain.
    pub fn fold_old_updates(&mut self) {
        self.0.retain(|entry| !entry.fields.is_empty());
        let is_update = |entry: &Entry| entry.identity().operation == UPDATE;
        let mut excess = self.0.iter().filter(|entry| is_update(entry)).count().saturating_sub(MAX_UPDATE_ENTRIES);
        if excess == 0 {
            return;
        }
        self.0.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let is_folded = |entry: &Entry| is_update(entry) && entry.identity().manager == FOLDED_MANAGER;
        let (mut kept, rest): (Vec<Entry>, Vec<Entry>) = self.0.drain(..).partition(is_folded);
        // For each version, the entry that takes in the next one.
        let mut oldest: HashMap<String, usize> =
            kept.iter().enumerate().map(|(at, entry)| (entry.identity().api_version.to_owned(), at)).collect();
        for entry in rest {
            if excess > 0 && is_update(&entry) {
                let api_version = entry.identity().api_version;
                let position = *oldest.entry(api_version.to_owned()).or_insert(kept.len());
                if let Some(target) = kept.get_mut(position) {
                    let identity = Identity { manager: FOLDED_MANAGER, subresource: "", ..entry.identity() };
                    *target = Entry::new(identity, entry.time(), std::mem::take(&mut target.fields));
                    set::unite(&mut target.fields, entry.fields);
                    excess -= 1;
                    continue;
                }
            }
            kept.push(entry);
        }
        self.0 = kept;
    }

    /// Writes the entries that own anything into `object`: appliers first, then by time.
    pub fn store(mut self, object: &mut Value) {
        self.0.retain(|entry| !entry.fields.is_empty());
        let Some(object) = object.as_object_mut().filter(|_| !self.0.is_empty()) else { return };
        self.0.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let whole = |Entry { mut header, fields }| {
            header.insert(FIELDS.to_owned(), Value::Object(fields));
            Value::Object(header)
        };
        if let Value::Object(metadata) = object.entry("metadata").or_insert_with(|| Map::new().into()) {
            metadata.insert(MANAGED_FIELDS.to_owned(), self.0.into_iter().map(whole).collect());
        }
    }
}
