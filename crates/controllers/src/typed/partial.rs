//! The body of a write: some fields of a generated struct.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
};

use kelson_types::{Described, HasMetadata, Json, Member, meta::v1::ObjectMeta};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Field, Fits};

/// Makes a [`Partial`]: `fields!(core::v1::Node { spec.unschedulable: true, metadata.labels["a"]: Null })`.
macro_rules! fields {
    ($($source:ident)::+ { $($fields:tt)* }) => {{
        let mut object = $crate::typed::Partial::<kelson_types::$($source)::+>::object();
        set!(object, $($fields)*);
        object
    }};
}

/// Sets further fields of a [`Partial`], in the notation of [`fields!`].
macro_rules! set {
    ($object:expr, $($($name:ident).+ $([$key:expr])?: $value:expr),+ $(,)?) => {{
        $($object.root()$(.member(|members| members.$name))+$(.entry(&$key))?.set(&$value);)+
    }};
}

/// JSON that has the shape `S`, or a part of it.
pub struct Partial<S>(Value, PhantomData<fn() -> S>);

impl<S> Partial<S> {
    /// An object with no members.
    pub fn object() -> Self {
        Self::unchecked(Value::Object(<_>::default()))
    }

    pub fn of(value: &(impl Fits<S> + Serialize + ?Sized)) -> Self {
        Self::unchecked(tree(value))
    }

    /// The merge patch that turns one value into the other: all of `wanted`, and `null` for what only `present` has.
    pub fn replacing<T: Fits<S> + Serialize>(present: &T, wanted: &T) -> Self {
        let mut patch = tree(wanted);
        remove_others(&tree(present), &mut patch);
        Self::unchecked(patch)
    }

    /// For JSON that the server gave as this shape, or that was derived from such.
    pub(crate) fn unchecked(value: Value) -> Self {
        Self(value, PhantomData)
    }

    pub fn root(&mut self) -> Place<'_, S> {
        Place(&mut self.0, PhantomData)
    }

    pub fn as_json(&self) -> &Value {
        &self.0
    }

    pub fn into_json(self) -> Value {
        self.0
    }
}

impl<S: HasMetadata> Partial<S> {
    /// For code that works on any kind.
    pub fn with_metadata(mut self, metadata: Partial<ObjectMeta>) -> Self {
        self.0["metadata"] = metadata.0;
        self
    }
}

impl<S: Json> Partial<S> {
    /// The generated struct, with zero values for the rest.
    pub fn into_whole(self) -> S {
        S::from_value(self.0)
    }
}

impl<S: Json> From<&S> for Partial<S> {
    fn from(whole: &S) -> Self {
        Self::unchecked(whole.to_value())
    }
}

/// A value within a [`Partial`]. Reaching it makes the objects around it.
pub struct Place<'a, S>(&'a mut Value, PhantomData<S>);

impl<S> Place<'_, S> {
    pub fn set(self, value: &(impl Fits<S> + Serialize + ?Sized)) {
        *self.0 = tree(value);
    }
}

impl<'a, S: Described> Place<'a, S> {
    pub fn member<M>(self, pick: fn(S::Members) -> Member<M>) -> Place<'a, M> {
        Place(&mut self.0[pick(S::MEMBERS).key], PhantomData)
    }
}

impl<'a, S> Place<'a, BTreeMap<String, S>> {
    pub fn entry(self, key: &str) -> Place<'a, S> {
        Place(&mut self.0[key], PhantomData)
    }
}

/// Whatever fits a shape has text for keys, and so serialises.
fn tree(value: &(impl Serialize + ?Sized)) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn remove_others(present: &Value, wanted: &mut Value) {
    if let (Value::Object(present), Value::Object(wanted)) = (present, wanted) {
        for (key, member) in present {
            remove_others(member, wanted.entry(key).or_insert(Value::Null));
        }
    }
}

impl<S> Fits<S> for Partial<S> {}

impl<S> Field for Partial<S> {
    fn is_blank(&self) -> bool {
        self.0.is_null()
    }
}

// Written out, since a derive would ask the same of `S`.

impl<S> Default for Partial<S> {
    fn default() -> Self {
        Self::unchecked(Value::Null)
    }
}

impl<S> Clone for Partial<S> {
    fn clone(&self) -> Self {
        Self::unchecked(self.0.clone())
    }
}

impl<S> PartialEq for Partial<S> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<S> Eq for Partial<S> {}

impl<S> Hash for Partial<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<S> fmt::Debug for Partial<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl<S> Serialize for Partial<S> {
    fn serialize<T: Serializer>(&self, to: T) -> Result<T::Ok, T::Error> {
        self.0.serialize(to)
    }
}

impl<'de, S> Deserialize<'de> for Partial<S> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Value::deserialize(from).map(Self::unchecked)
    }
}

#[cfg(test)]
mod tests {
    use kelson_types::batch::v1::JobStatus;
    use serde_json::json;

    use super::*;
    use crate::typed::Null;

    #[test]
    fn only_the_stated_fields_are_written() {
        let node = fields!(core::v1::Node { spec.pod_cidrs: ["a"], spec.taints: Null, metadata.labels["k"]: "v" });
        let expected = json!({"spec": {"podCIDRs": ["a"], "taints": null}, "metadata": {"labels": {"k": "v"}}});
        assert_eq!(node.into_json(), expected);
    }

    #[test]
    fn a_replacement_removes_what_is_no_longer_wanted_at_any_depth() {
        let present = fields!(batch::v1::JobStatus { ready: 1, uncounted_terminated_pods.failed: ["a"] });
        let wanted = fields!(batch::v1::JobStatus { active: 2, uncounted_terminated_pods.succeeded: ["b"] });
        let expected =
            json!({"active": 2, "ready": null, "uncountedTerminatedPods": {"failed": null, "succeeded": ["b"]}});
        assert_eq!(Partial::<JobStatus>::replacing(&present, &wanted).into_json(), expected);
    }
}
