//! From events to a value: aliases, merge keys and repeated keys, within the limits.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use kelson_meta::FieldPath;
use libyaml_safer::{EventData, ScalarStyle};
use serde_json::{Map, Value};

use super::events::Events;
use super::scalar::Scalar;
use crate::Parsed;
use crate::limits::{Allowance, Exceeded, deeper};
use crate::tree::MAX_DUPLICATES;

/// How many values the aliases of a document may stand for.
const MAX_ALIASED_VALUES: usize = 100_000;
const MERGE_TAG: &str = "tag:yaml.org,2002:merge";

/// A scalar keeps its type until it is known to be a key or a value.
#[derive(Clone)]
enum Node {
    Scalar(Scalar),
    Collection(Value),
}

pub(super) struct Composer {
    events: Events,
    allowance: Allowance,
    is_request: bool,
    /// None while the anchored node is still being read.
    anchors: HashMap<String, Option<Node>>,
    aliased_values: usize,
    duplicates: Vec<String>,
}

impl Composer {
    pub fn new(text: &str, is_request: bool) -> Result<Self, String> {
        let (events, allowance) = (Events::new(text)?, Allowance::for_body(text.as_bytes()));
        let (anchors, duplicates) = Default::default();
        Ok(Self { events, allowance, is_request, anchors, aliased_values: 0, duplicates })
    }

    /// The next document, with the number of its first line.
    pub fn document(&mut self) -> Result<Option<(u64, Parsed)>, String> {
        (self.anchors, self.aliased_values) = Default::default();
        let mut found = None;
        loop {
            match self.events.next()? {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
                EventData::DocumentEnd { .. } | EventData::StreamEnd => return Ok(found),
                event => {
                    let (line, value) = (self.events.line, self.value(event, &FieldPath::ROOT, 0)?);
                    found = Some((line, Parsed { value, duplicates: std::mem::take(&mut self.duplicates) }));
                }
            }
        }
    }

    fn refuse(&self, why: impl Display) -> String {
        format!("line {}: {why}", self.events.line)
    }

    fn value(&mut self, event: EventData, path: &FieldPath, depth: usize) -> Result<Value, String> {
        match self.node(event, path, depth)? {
            Node::Scalar(scalar) => scalar.into_value().map_err(|why| self.refuse(why)),
            Node::Collection(value) => Ok(value),
        }
    }

    fn node(&mut self, mut event: EventData, path: &FieldPath, depth: usize) -> Result<Node, String> {
        let anchor = match &mut event {
            EventData::Alias { anchor } => return self.alias(anchor, depth),
            EventData::Scalar { anchor, .. }
            | EventData::SequenceStart { anchor, .. }
            | EventData::MappingStart { anchor, .. } => anchor.take(),
            _ => return Err(self.refuse("a value is missing")),
        };
        self.anchors.extend(anchor.clone().map(|name| (name, None)));
        let length = if let EventData::Scalar { value, .. } = &event { value.len() } else { 0 };
        self.allowance.spend_on_value(length).map_err(|why| self.refuse(why))?;
        let inner = deeper(depth).map_err(|why| self.refuse(why));
        let node = match event {
            EventData::Scalar { value, tag, style, .. } => {
                let scalar = Scalar::resolve(value, tag.as_deref(), style == ScalarStyle::Plain);
                Node::Scalar(scalar.map_err(|why| self.refuse(why))?)
            }
            EventData::SequenceStart { .. } => Node::Collection(self.sequence(path, inner?)?),
            _ => Node::Collection(self.mapping(path, inner?)?),
        };
        // A node inside this one may have taken over the name.
        if let Some(place @ None) = anchor.and_then(|name| self.anchors.get_mut(&name)) {
            let paid = pay_for_copy(&node, depth, &mut self.allowance);
            *place = paid.is_ok().then(|| node.clone());
            paid.map_err(|why| self.refuse(why))?;
        }
        Ok(node)
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Node, String> {
        let node = match self.anchors.get(name) {
            Some(Some(node)) => node,
            Some(None) => return Err(self.refuse(format_args!("the alias *{name:.64} is inside its own anchor"))),
            None => return Err(self.refuse(format_args!("the alias *{name:.64} has no anchor before it"))),
        };
        self.aliased_values += pay_for_copy(node, depth, &mut self.allowance).map_err(|why| self.refuse(why))?;
        if self.aliased_values > MAX_ALIASED_VALUES {
            return Err(self.refuse(format_args!("its aliases stand for more than {MAX_ALIASED_VALUES} values")));
        }
        Ok(node.clone())
    }

    fn sequence(&mut self, path: &FieldPath, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                EventData::SequenceEnd => return Ok(items.into()),
                event => items.push(self.value(event, &path.index(items.len()), depth)?),
            }
        }
    }

    /// Later keys win, whether they are written out or merged in.
    fn mapping(&mut self, path: &FieldPath, depth: usize) -> Result<Value, String> {
        let (mut members, mut merged_keys) = (Map::new(), HashSet::new());
        loop {
            let event = self.events.next()?;
            if event == EventData::MappingEnd {
                return Ok(members.into());
            }
            if members.is_empty() {
                self.allowance.spend_on_object().map_err(|why| self.refuse(why))?;
            }
            if is_merge_key(&event) {
                for (key, value) in self.merged(path, depth)?.into_iter().rev().flatten() {
                    if members.insert(key.clone(), value).is_some() && self.is_request {
                        self.note_duplicate(path, &key, self.events.line);
                    }
                    merged_keys.insert(key);
                }
                continue;
            }
            let key = self.key(event, path, depth)?;
            let event = self.events.next()?;
            let (line, value) = (self.events.line, self.value(event, &path.child(&key), depth)?);
            if members.contains_key(&key) && (self.is_request || !merged_keys.remove(&key)) {
                self.note_duplicate(path, &key, line);
            }
            members.insert(key, value);
        }
    }

    fn key(&mut self, event: EventData, path: &FieldPath, depth: usize) -> Result<String, String> {
        let key = if let Node::Scalar(scalar) = self.node(event, path, depth)? { scalar.into_key() } else { None };
        key.ok_or_else(|| self.refuse("a key must be a string, a number or a boolean"))
    }

    /// The mappings that follow a `<<`. Among them, the first wins.
    fn merged(&mut self, path: &FieldPath, depth: usize) -> Result<Vec<Map<String, Value>>, String> {
        let event = self.events.next()?;
        let is_alias = matches!(event, EventData::Alias { .. });
        let sources = match self.value(event, path, depth)? {
            Value::Array(items) if !is_alias => items,
            other => vec![other],
        };
        let mappings = sources.into_iter().map(|it| if let Value::Object(members) = it { Some(members) } else { None });
        mappings.collect::<Option<_>>().ok_or_else(|| self.refuse("<< takes a mapping, or a list of mappings"))
    }

    fn note_duplicate(&mut self, parent: &FieldPath, key: &str, line_of_value: u64) {
        if self.duplicates.len() < MAX_DUPLICATES {
            self.duplicates.push(match self.is_request {
                true => format!("line {line_of_value}: key {key:?} already set in map"),
                false => parent.child(key).to_string(),
            });
        }
    }
}

fn is_merge_key(event: &EventData) -> bool {
    matches!(event, EventData::Scalar { value, tag, plain_implicit, .. }
        if value == "<<" && (*plain_implicit || tag.as_deref() == Some(MERGE_TAG)))
}

/// Checks that a copy of the node fits at `depth` and in memory, and counts its values.
fn pay_for_copy(node: &Node, depth: usize, allowance: &mut Allowance) -> Result<usize, Exceeded> {
    fn pay(value: &Value, depth: usize, allowance: &mut Allowance) -> Result<usize, Exceeded> {
        allowance.spend_on_value(value.as_str().map_or(0, str::len))?;
        let mut count = 1;
        if let Value::Array(items) = value {
            let depth = deeper(depth)?;
            for item in items {
                count += pay(item, depth, allowance)?;
            }
        } else if let Value::Object(members) = value {
            let depth = deeper(depth)?;
            allowance.spend_on_object()?;
            for (key, member) in members {
                allowance.spend_on_value(key.len())?;
                count += pay(member, depth, allowance)?;
            }
        }
        Ok(count)
    }
    match node {
        Node::Collection(value) => pay(value, depth, allowance),
        Node::Scalar(Scalar::Text(text)) => allowance.spend_on_value(text.len()).map(|()| 1),
        Node::Scalar(_) => Ok(1),
    }
}
