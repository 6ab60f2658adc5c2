//! Lays an applied body over the live object.

use std::collections::HashMap;

use kelson_schema::Schema;
use serde_json::Value;

use super::{element, shape};

pub(crate) fn overlay(live: &mut Value, body: Value, schema: &Schema) {
    if shape::is_leaf(live, schema) {
        *live = body;
        return;
    }
    match (live, body) {
        (Value::Object(live), Value::Object(body)) => {
            for (name, value) in body {
                match live.get_mut(&name) {
                    Some(found) => overlay(found, value, shape::member(schema, &name)),
                    None => drop(live.insert(name, value)),
                }
            }
        }
        (Value::Array(live), Value::Array(body)) => *live = overlay_items(std::mem::take(live), body, schema),
        // Null states no part of a container, so the parts that others own stay.
        (Value::Object(live), Value::Null) if !live.is_empty() => {}
        (Value::Array(live), Value::Null) if !live.is_empty() => {}
        (live, body) => *live = body,
    }
}

/// The applied items keep the applied order. Another item stays behind the last applied one that was in order
/// ahead of it.
fn overlay_items(live: Vec<Value>, body: Vec<Value>, list: &Schema) -> Vec<Value> {
    let positions: HashMap<String, usize> =
        body.iter().enumerate().map(|(position, item)| (element::item(item, list), position)).collect();
    let live: Vec<(Option<usize>, Value)> =
        live.into_iter().map(|item| (positions.get(&element::item(&item, list)).copied(), item)).collect();

    let mut shared: Vec<usize> = live.iter().filter_map(|(position, _)| *position).collect();
    shared.sort_unstable();
    shared.dedup();
    let mut shared = shared.into_iter().peekable();
    let mut bases: Vec<Vec<Value>> = vec![Vec::new(); body.len()];
    // Each item that was not applied, with the number of applied items that go ahead of it.
    let mut others = Vec::new();
    let mut ahead = 0;
    for (position, item) in live {
        match position.and_then(|position| Some((position, bases.get_mut(position)?))) {
            Some((position, base)) => {
                base.push(item);
                ahead = shared.next_if_eq(&position).map_or(ahead, |position| position + 1);
            }
            None => others.push((ahead, item)),
        }
    }

    let mut merged = Vec::with_capacity(body.len() + others.len());
    let mut others = others.into_iter().peekable();
    for (position, (item, base)) in body.into_iter().zip(bases).enumerate() {
        merged.extend(std::iter::from_fn(|| others.next_if(|(ahead, _)| *ahead <= position)).map(|(_, item)| item));
        // Live items that share a key are all replaced.
        let mut base = <[Value; 1]>::try_from(base).map_or(Value::Null, |[only]| only);
        overlay(&mut base, item, shape::item(list));
        merged.push(base);
    }
    merged.extend(others.map(|(_, item)| item));
    merged
}
