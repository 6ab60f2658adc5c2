//! An object of any kind, while it is being written.

use std::any::Any;

use kelson_types::meta::v1::ObjectMeta;
use kelson_types::{HasMetadata, Json, StoredText, Visit};
use serde_json::{Map, Value};

/// A decoded object whose kind is known only at run time.
pub trait Object: Any + Send + Sync {
    fn meta(&self) -> &ObjectMeta;
    fn meta_mut(&mut self) -> &mut ObjectMeta;
    /// Holds the object's other members. Whether the metadata is among them varies.
    fn content(&self) -> &dyn Json;
    /// The object as JSON, without `kind` and `apiVersion`.
    fn tree(&self) -> Value;
    fn boxed_clone(&self) -> Box<dyn Object>;

    /// Whether the two are known to have an equal `spec`. Equal quantities can still be spelled differently.
    fn has_spec_of(&self, _other: &dyn Object) -> bool {
        false
    }
}

impl<T: Json + HasMetadata + Clone + Send + Sync + 'static> Object for T {
    fn meta(&self) -> &ObjectMeta {
        self.metadata()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.metadata_mut()
    }

    fn tree(&self) -> Value {
        self.to_value()
    }

    fn content(&self) -> &dyn Json {
        self
    }

    fn boxed_clone(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }

    fn has_spec_of(&self, other: &dyn Object) -> bool {
        other.downcast_ref().is_some_and(|other| HasMetadata::has_spec_of(self, other))
    }
}

impl dyn Object {
    /// The object as text, in the store's form.
    pub fn stored_text(&self) -> StoredText {
        kelson_types::stored_text(self.meta(), self.content())
    }

    /// Visits every member but the metadata.
    pub fn each_member(&self, visit: &mut Visit) {
        self.content().members(&mut |name, member| {
            if name != "metadata" {
                visit(name, member);
            }
        });
    }

    /// A tree of the metadata and the wanted members. The managed fields are left out: they are often half of an
    /// object, and most steps need none of them.
    pub fn tree_with(&self, is_wanted: &dyn Fn(&str) -> bool) -> Value {
        let mut metadata = Map::new();
        self.meta().members(&mut |name, field| {
            if name != "managedFields" {
                metadata.insert(name.to_owned(), field.to_value());
            }
        });
        let mut tree = Map::new();
        tree.insert("metadata".to_owned(), Value::Object(metadata));
        self.each_member(&mut |name, member| {
            if is_wanted(name) {
                tree.insert(name.to_owned(), member.to_value());
            }
        });
        Value::Object(tree)
    }

    pub fn downcast_ref<T: Object>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<T: Object>(&mut self) -> Option<&mut T> {
        (self as &mut dyn Any).downcast_mut()
    }
}
