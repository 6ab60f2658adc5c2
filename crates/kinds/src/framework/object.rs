//! An object of any kind, while it is being written.

use std::any::Any;

use kelson_types::meta::v1::ObjectMeta;
use kelson_types::{HasMetadata, Json};
use serde_json::Value;

/// A decoded object whose kind is known only at run time.
pub trait Object: Any + Send + Sync {
    fn meta(&self) -> &ObjectMeta;
    fn meta_mut(&mut self) -> &mut ObjectMeta;
    /// The object as JSON, without `kind` and `apiVersion`.
    fn tree(&self) -> Value;

    /// The same as text, in the store's form.
    fn stored_text(&self) -> Vec<u8>;
    fn boxed_clone(&self) -> Box<dyn Object>;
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

    fn stored_text(&self) -> Vec<u8> {
        kelson_types::stored_text(self.metadata(), self)
    }

    fn boxed_clone(&self) -> Box<dyn Object> {
        Box::new(self.clone())
    }
}

impl dyn Object {
    pub fn downcast_ref<T: Object>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<T: Object>(&mut self) -> Option<&mut T> {
        (self as &mut dyn Any).downcast_mut()
    }
}
