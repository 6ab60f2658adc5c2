//! Which Rust types can stand for a field of the type table.

use std::{collections::BTreeMap, net::IpAddr};

use jiff::Timestamp;
use kelson_types::{Member, Time};
use serde::Serialize;
use serde_json::Value;

/// This type has the same form in JSON as a field of that shape. An `Option` can stand wherever its content can.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot stand for a field of type `{Shape}`")]
pub trait Fits<Shape> {}

/// Compiles only if the value can stand for the member.
pub fn fits<Shape, T: Fits<Shape>>(_: &T, _: Member<Shape>) {}

/// In a merge patch, it removes the field.
#[derive(Serialize)]
pub struct Null;

impl<S> Fits<S> for Null {}
impl Fits<bool> for bool {}
impl Fits<i32> for i32 {}
impl Fits<i64> for i64 {}
impl Fits<String> for String {}
impl Fits<String> for str {}
impl Fits<String> for IpAddr {}
impl Fits<Time> for Timestamp {}
impl Fits<kelson_types::IntOrString> for i32 {}
/// Only where the API takes any JSON.
impl Fits<Value> for Value {}
impl<S, T: Fits<S> + ?Sized> Fits<S> for &T {}
impl<S, T: Fits<S> + ?Sized> Fits<S> for Box<T> {}
impl<S, T: Fits<S>> Fits<S> for Option<T> {}
impl<S, T: Fits<S>> Fits<Vec<S>> for Vec<T> {}
impl<S, T: Fits<S>> Fits<Vec<S>> for [T] {}
impl<S, T: Fits<S>, const N: usize> Fits<Vec<S>> for [T; N] {}
impl<S, K: Fits<String>, T: Fits<S>> Fits<BTreeMap<String, S>> for BTreeMap<K, T> {}
