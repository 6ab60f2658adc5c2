//! What the table says of each struct, as types and constants. Code that reads or writes only some of an object's
//! fields uses these to have the compiler check them. They cost nothing at run time.

use std::marker::PhantomData;

/// A member of a JSON object. `Shape` is its type without pointers, and with quantities and bytes as `String`.
pub struct Member<Shape> {
    pub key: &'static str,
    shape: PhantomData<Shape>,
}

impl<Shape> Member<Shape> {
    pub(crate) const fn new(key: &'static str) -> Self {
        Self { key, shape: PhantomData }
    }
}

/// A generated struct.
pub trait Described {
    /// Has a [`Member`] for each field, under the field's name. The fields of an inline struct are among them.
    type Members;
    const MEMBERS: Self::Members;
}

/// The struct of a resource that the server offers.
pub trait Served: Described {
    const API_VERSION: &str;
    const KIND: &str;
    const PLURAL: &str;
}

/// An object with a `status`.
pub trait HasStatus {
    type Status;
}

/// A status with a list of `conditions`.
pub trait HasConditions {
    type Condition;
}
