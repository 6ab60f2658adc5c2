//! How a strategic merge patch merges a list, and the order that it leaves.

use std::collections::{HashMap, HashSet};

use kelson_schema::Schema;
use serde_json::Value;

use super::strategic::{PATCH, patch_object};
use crate::fields::shape;

/// The first position of each item, by its identity.
type Positions = HashMap<Value, usize>;

pub(super) struct ListPatch<'a> {
    pub name: &'a str,
    pub schema: &'a Schema,
}

impl ListPatch<'_> {
    /// Merges `patch` into `live`. The patch's items end up in the patch's order.
    pub fn merge(&self, live: &mut Vec<Value>, patch: Vec<Value>) -> Result<(), String> {
        let patch = self.follow_directives(live, patch)?;
        let (wanted, known) = (self.positions(&patch), self.positions(live));
        self.combine(live, patch, known.clone())?;
        self.arrange(live, &wanted, &known);
        Ok(())
    }

    /// Merges `patch` into `live`, then puts the items that `order` names in that order.
    pub fn merge_in_order(
        &self,
        live: &mut Vec<Value>,
        patch: Option<Vec<Value>>,
        order: &[Value],
    ) -> Result<(), String> {
        let length = live.len();
        let mut known = self.positions(live);
        if let Some(patch) = patch {
            self.check_order(&patch, order)?;
            if self.schema.patch_merge {
                let patch = self.follow_directives(live, patch)?;
                self.combine(live, patch, self.positions(live))?;
                // New items take over the places that deleted ones left at the end, as in Kubernetes.
                known = self.positions(live);
                known.retain(|_, position| *position < length);
            } else {
                *live = patch;
            }
        }
        self.arrange(live, &self.positions(order), &known);
        Ok(())
    }

    /// The merge key's value, or a scalar itself.
    fn identity<'v>(&self, item: &'v Value) -> Result<&'v Value, String> {
        match &self.schema.patch_merge_key {
            Some(key) => item.get(key).ok_or_else(|| format!("an item of {} lacks its merge key {key:?}", self.name)),
            None if item.is_object() || item.is_array() => Err(format!("{} has no merge key", self.name)),
            None => Ok(item),
        }
    }

    fn positions(&self, items: &[Value]) -> Positions {
        let mut positions = Positions::with_capacity(items.len());
        for (position, item) in items.iter().enumerate() {
            // A live item may lack a key whose zero value is left out.
            let identity = self.identity(item).unwrap_or(&Value::Null);
            positions.entry(identity.clone()).or_insert(position);
        }
        positions
    }

    fn check_order(&self, patch: &[Value], order: &[Value]) -> Result<(), String> {
        let order: Vec<&Value> = order.iter().map(|item| self.identity(item)).collect::<Result<_, _>>()?;
        let mut remaining = order.iter();
        for item in patch.iter().filter(|item| !order.is_empty() && item.get(PATCH).is_none()) {
            let identity = self.identity(item)?;
            if !remaining.any(|ordered| *ordered == identity) {
                return Err(format!("$setElementOrder/{} omits {identity} or has it in another place", self.name));
            }
        }
        Ok(())
    }

    /// Carries out the items that have a `$patch`, and returns those that remain to be merged.
    fn follow_directives(&self, live: &mut Vec<Value>, patch: Vec<Value>) -> Result<Vec<Value>, String> {
        let (directives, items): (Vec<_>, Vec<_>) = patch.into_iter().partition(|item| item.get(PATCH).is_some());
        let mut deleted = HashSet::new();
        for directive in &directives {
            match directive.get(PATCH).and_then(Value::as_str) {
                Some("delete") => drop(deleted.insert(self.identity(directive)?)),
                Some("replace") => {
                    *live = items;
                    return Ok(Vec::new());
                }
                _ => return Err(format!(r#"{PATCH} in {} must be "replace" or "delete""#, self.name)),
            }
        }
        live.retain(|item| !self.identity(item).is_ok_and(|identity| deleted.contains(identity)));
        Ok(items)
    }

    /// Merges each item into the first live one with its identity, or appends it.
    fn combine(&self, live: &mut Vec<Value>, patch: Vec<Value>, mut positions: Positions) -> Result<(), String> {
        for item in patch {
            let position = *positions.entry(self.identity(&item)?.clone()).or_insert(live.len());
            match (live.get_mut(position), item) {
                (Some(Value::Object(found)), Value::Object(item)) => {
                    patch_object(found, item, shape::item(self.schema))?;
                }
                (Some(_), _) => {}
                (None, item) => live.push(item),
            }
        }
        if self.schema.patch_merge_key.is_none() {
            let mut seen = HashSet::new();
            live.retain(|item| seen.insert(item.clone()));
        }
        Ok(())
    }

    /// Sorts the items in `wanted` by it. Each of the others stays ahead of the next wanted item only if it was
    /// ahead of it in `known`, so a new item comes as early as it can.
    fn arrange(&self, live: &mut Vec<Value>, wanted: &Positions, known: &Positions) {
        let place = |places: &Positions, item: &Value| places.get(self.identity(item).unwrap_or(&Value::Null)).copied();
        let (mut named, mut others): (Vec<_>, Vec<_>) = live.drain(..).partition(|item| place(wanted, item).is_some());
        named.sort_by_cached_key(|item| place(wanted, item));
        others.sort_by_cached_key(|item| place(known, item).unwrap_or(usize::MAX));
        let mut others = others.into_iter().peekable();
        for item in named {
            if let Some(position) = place(known, &item) {
                let was_ahead = |other: &Value| place(known, other).is_some_and(|other| other < position);
                live.extend(std::iter::from_fn(|| others.next_if(was_ahead)));
            }
            live.push(item);
        }
        live.extend(others);
    }
}
