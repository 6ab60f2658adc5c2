//! Ownership across API versions. An entry's paths mean something only in the version that it was written in, so
//! each owner is asked about the object as that version shows it.

use async_trait::async_trait;
use kelson_meta::ApiError;
use kelson_schema::Schema;
use serde_json::Value;

use super::Writer;
use super::entries::{Entries, Entry};
use crate::fields::diff::{self, Changes};
use crate::fields::prune::prune;
use crate::fields::set::{self, FieldSet};

/// How another version of a kind relates to the one that is written.
pub enum Version<'a> {
    /// It has the same paths.
    Alike,
    /// It may name or arrange its fields differently.
    Converted(&'a Schema),
    /// It no longer exists, and those who wrote in it own nothing.
    Gone,
}

/// The versions of one kind.
#[async_trait]
pub trait Versions: Send + Sync {
    fn find(&self, api_version: &str) -> Version<'_>;

    /// Converts each object in place. It adds no defaults, which would hide that a field was removed.
    async fn convert(&self, objects: &mut [Value], from: &str, to: &str) -> Result<(), ApiError>;
}

/// What a write changes, in the written version and in each other one that has owners.
pub(super) struct VersionedChanges {
    pub own: Changes,
    others: Vec<(String, Changes)>,
}

impl VersionedChanges {
    pub fn new(own: Changes) -> Self {
        Self { own, others: Vec::new() }
    }

    pub fn seen_by(&self, entry: &Entry) -> &Changes {
        let other = self.others.iter().find(|(api_version, _)| api_version == entry.identity().api_version);
        other.map_or(&self.own, |(_, changes)| changes)
    }

    /// Takes what was written or removed from its owners.
    pub fn release(&self, entries: &mut Entries) {
        for entry in &mut entries.0 {
            let Changes { written, removed } = self.seen_by(entry);
            set::subtract(&mut entry.fields, removed);
            set::subtract(&mut entry.fields, written);
        }
    }
}

/// A version with paths of its own, and the fields that are owned in it.
struct Holdings<'a> {
    api_version: &'a str,
    schema: &'a Schema,
    owners: Vec<&'a FieldSet>,
}

impl<'a> Writer<'a> {
    fn version(&self, api_version: &str) -> Version<'a> {
        let versions = self.versions.filter(|_| api_version != self.api_version);
        versions.map_or(Version::Alike, |versions| versions.find(api_version))
    }

    /// Whether an owner in this version can only be judged by converting the whole object.
    pub fn converts_to(&self, api_version: &str) -> bool {
        matches!(self.version(api_version), Version::Converted(_))
    }

    /// Fits the entries to the versions and schemas, which may have changed since they were written.
    pub(super) fn follow(&self, entries: &mut Entries) {
        entries.0.retain_mut(|entry| {
            let schema = match self.version(entry.identity().api_version) {
                Version::Alike => self.schema,
                Version::Converted(schema) => schema,
                Version::Gone => return false,
            };
            if schema.embedded {
                set::collapse_atomic(&mut entry.fields, schema);
            }
            true
        });
    }

    /// Works out `changes`, which lead from `old` to `new`, in the other versions that `entries` were written in.
    pub(super) async fn translate(
        &self,
        changes: &mut VersionedChanges,
        entries: &Entries,
        old: &Value,
        new: &Value,
    ) -> Result<(), ApiError> {
        if changes.own.is_empty() {
            return Ok(());
        }
        for entry in &entries.0 {
            let api_version = entry.identity().api_version;
            if let Version::Converted(schema) = self.version(api_version)
                && changes.others.iter().all(|(known, _)| known != api_version)
            {
                let [old, new] = self.convert([old.clone(), new.clone()], self.api_version, api_version).await?;
                changes.others.push((api_version.to_owned(), self.confine(diff::changes(&old, &new, schema))));
            }
        }
        Ok(())
    }

    /// Removes from `merged` what the applier owned as `former`, unless it is `stated` again or has another owner.
    pub(super) async fn drop_abandoned(
        &self,
        merged: &mut Value,
        former: &Entry,
        stated: &FieldSet,
        others: &Entries,
    ) -> Result<(), ApiError> {
        // The name keeps `metadata` itself from being pruned.
        let name = set::of_path(&["metadata", "name"]);
        let mut all = Vec::new();
        self.holdings(&mut all, former.identity().api_version).push(&name);
        self.holdings(&mut all, self.api_version).push(stated);
        for entry in &others.0 {
            self.holdings(&mut all, entry.identity().api_version).push(&entry.fields);
        }
        match all.as_slice() {
            [] => {}
            [only] => prune(merged, only.schema, &former.fields, &only.owners),
            [home, abroad @ ..] => Box::pin(self.prune_across(merged, &former.fields, home, abroad)).await?,
        }
        Ok(())
    }

    /// The owners that share the paths of `api_version`.
    fn holdings<'h, 'l>(&'h self, all: &'l mut Vec<Holdings<'h>>, api_version: &'h str) -> &'l mut Vec<&'h FieldSet> {
        let (api_version, schema) = match self.version(api_version) {
            Version::Converted(schema) => (api_version, schema),
            Version::Alike | Version::Gone => (self.api_version, self.schema),
        };
        let position = all.iter().position(|known| known.api_version == api_version).unwrap_or_else(|| {
            all.push(Holdings { api_version, schema, owners: Vec::new() });
            all.len() - 1
        });
        &mut all[position].owners
    }

    /// Prunes in the version of the former apply, then visits each other version to put back what is owned there.
    async fn prune_across(
        &self,
        merged: &mut Value,
        former: &FieldSet,
        home: &Holdings<'_>,
        abroad: &[Holdings<'_>],
    ) -> Result<(), ApiError> {
        let [mut at_home] = self.convert([merged.clone()], self.api_version, home.api_version).await?;
        let mut left = at_home.clone();
        prune(&mut left, home.schema, former, &home.owners);
        if left == at_home {
            return Ok(());
        }
        let mut left_in = home.api_version;
        for Holdings { api_version, schema, owners } in abroad {
            let [converted] = self.convert([left], left_in, api_version).await?;
            let surviving = diff::stated(&converted, schema);
            [left] = self.convert([merged.clone()], self.api_version, api_version).await?;
            let everything = diff::stated(&left, schema);
            prune(&mut left, schema, &everything, &[owners.as_slice(), &[&surviving]].concat());
            left_in = api_version;
        }
        // A conversion may lose fields, and only those of the applier may go.
        let [left] = self.convert([left], left_in, home.api_version).await?;
        let surviving = diff::stated(&left, home.schema);
        prune(&mut at_home, home.schema, former, &[home.owners.as_slice(), &[&surviving]].concat());
        [*merged] = self.convert([at_home], home.api_version, self.api_version).await?;
        Ok(())
    }

    async fn convert<const N: usize>(
        &self,
        mut objects: [Value; N],
        from: &str,
        to: &str,
    ) -> Result<[Value; N], ApiError> {
        if let Some(versions) = self.versions.filter(|_| from != to) {
            versions.convert(&mut objects, from, to).await?;
        }
        Ok(objects)
    }
}
