//! Lists and maps: views of JSON, or what an expression has built.

use std::{collections::BTreeMap, fmt, rc::Rc};

use serde_json::Value as Json;

use super::{Text, Value, compare::exact_integer};
use crate::{
    EvalError,
    error::{Result, excerpt},
    meter::Meter,
    types::{Form, ListType, Shape},
};

#[derive(Clone)]
pub(crate) struct List<'a> {
    items: Items<'a>,
    shape: Option<&'a Shape>,
}

#[derive(Clone)]
enum Items<'a> {
    Json(&'a [Json]),
    /// With its depth.
    Built(Rc<Vec<Value<'a>>>, u16),
}

impl<'a> List<'a> {
    pub fn new(items: Vec<Value<'a>>) -> Self {
        let depth = depth_around(items.iter());
        Self { items: Items::Built(Rc::new(items), depth), shape: None }
    }

    pub fn from_json(items: &'a [Json], shape: Option<&'a Shape>) -> Self {
        Self { items: Items::Json(items), shape }
    }

    pub fn len(&self) -> usize {
        match &self.items {
            Items::Json(items) => items.len(),
            Items::Built(items, _) => items.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<Result<Value<'a>>> {
        match &self.items {
            Items::Json(items) => {
                let shape = self.shape.and_then(Shape::element).map(AsRef::as_ref);
                items.get(index).map(|item| Value::from_json(item, shape))
            }
            Items::Built(items, _) => items.get(index).cloned().map(Ok),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Result<Value<'a>>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub fn contains(&self, wanted: &Value<'a>, meter: &Meter) -> Result<bool> {
        for item in self.iter() {
            if wanted.equals(&item?, meter)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `self + other`. A set gains only new items, and in a map list an item replaces the one with its key.
    pub fn concat(&self, other: &Self, meter: &Meter) -> Result<Self> {
        meter.copy_items(self.len() + other.len())?;
        let mut items = self.iter().collect::<Result<Vec<_>>>()?;
        if self.list_type() == &ListType::Atomic {
            items.extend(other.iter().collect::<Result<Vec<_>>>()?);
            return Ok(Self::new(items));
        }
        let mut finder = Finder::new(self.list_type(), &items, meter)?;
        for item in other.iter() {
            let item = item?;
            match finder.find(&item, &items, meter)? {
                Some(position) => items[position] = item,
                None => {
                    finder.add(&item, items.len(), meter)?;
                    items.push(item);
                }
            }
        }
        Ok(Self { shape: self.shape, ..Self::new(items) })
    }

    /// The left list decides whether order matters.
    pub(super) fn equals(&self, other: &Self, meter: &Meter) -> Result<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        let mut in_order = true;
        for (left, right) in self.iter().zip(other.iter()) {
            in_order = left?.equals(&right?, meter)?;
            if !in_order {
                break;
            }
        }
        if in_order || self.list_type() == &ListType::Atomic {
            return Ok(in_order);
        }
        meter.copy_items(self.len())?;
        let items = self.iter().collect::<Result<Vec<_>>>()?;
        let finder = Finder::new(self.list_type(), &items, meter)?;
        for item in other.iter() {
            let item = item?;
            match finder.find(&item, &items, meter)? {
                Some(position) if items[position].equals(&item, meter)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    pub(super) fn depth(&self) -> u16 {
        match self.items {
            Items::Json(_) => 0,
            Items::Built(_, depth) => depth,
        }
    }

    fn list_type(&self) -> &'a ListType {
        match self.shape.map(|shape| &shape.form) {
            Some(Form::List(_, list_type)) => list_type,
            _ => &ListType::Atomic,
        }
    }
}

/// Finds an item's counterpart in a set or a map list, without comparing it to every item.
struct Finder<'a> {
    list_type: &'a ListType,
    positions: BTreeMap<Vec<Option<Key<'a>>>, Vec<usize>>,
}

impl<'a> Finder<'a> {
    fn new(list_type: &'a ListType, items: &[Value<'a>], meter: &Meter) -> Result<Self> {
        let mut finder = Self { list_type, positions: BTreeMap::new() };
        items.iter().enumerate().try_for_each(|(position, item)| finder.add(item, position, meter))?;
        Ok(finder)
    }

    fn add(&mut self, item: &Value<'a>, position: usize, meter: &Meter) -> Result<()> {
        self.positions.entry(self.identity(item, meter)?).or_default().push(position);
        Ok(())
    }

    fn find(&self, item: &Value<'a>, items: &[Value<'a>], meter: &Meter) -> Result<Option<usize>> {
        for &position in self.positions.get(&self.identity(item, meter)?).into_iter().flatten() {
            if self.list_type != &ListType::Set || items[position].equals(item, meter)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// The items of a set that cannot be map keys all share one identity.
    fn identity(&self, item: &Value<'a>, meter: &Meter) -> Result<Vec<Option<Key<'a>>>> {
        let key = |value: &Value<'a>| meter.read_bytes(value.text_bytes()).map(|()| Key::of(value));
        match (self.list_type, item) {
            (ListType::Map(names), Value::Map(object)) => {
                names.iter().map(|name| object.member(name)?.as_ref().map_or(Ok(None), key)).collect()
            }
            _ => Ok(vec![key(item)?]),
        }
    }
}

/// A map's key. Numbers that are equal are one key, whatever their types.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key<'a> {
    Bool(bool),
    Integer(i128),
    /// The bits of a double that is not whole.
    Fraction(u64),
    String(Text<'a>),
}

impl<'a> Key<'a> {
    pub fn of(value: &Value<'a>) -> Option<Self> {
        Some(match value {
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Integer((*value).into()),
            Value::Uint(value) => Self::Integer((*value).into()),
            Value::Double(value) => {
                exact_integer(*value).map_or(Self::Fraction(value.to_bits()), |whole| Self::Integer(whole.into()))
            }
            Value::String(text) => Self::String(text.clone()),
            _ => return None,
        })
    }

    pub fn require(value: &Value<'a>) -> Result<Self> {
        Self::of(value).ok_or_else(|| EvalError::new(format!("a {} cannot be a map's key", value.kind().name())))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Fraction(bits) => f64::from_bits(*bits).fmt(f),
            Self::String(text) => f.write_str(excerpt(text)),
        }
    }
}

/// Each value beside its key as it was given.
pub(crate) type Entries<'a> = BTreeMap<Key<'a>, (Value<'a>, Value<'a>)>;

#[derive(Clone)]
pub(crate) enum Map<'a> {
    Json(&'a serde_json::Map<String, Json>, Option<&'a Shape>),
    /// With its depth.
    Built(Rc<Entries<'a>>, u16),
}

impl<'a> Map<'a> {
    pub fn new(entries: Entries<'a>) -> Self {
        let depth = depth_around(entries.values().map(|(_, value)| value));
        Self::Built(Rc::new(entries), depth)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Json(members, _) => members.len(),
            Self::Built(entries, _) => entries.len(),
        }
    }

    /// Whether the two are one built map, and not just equal.
    pub fn is(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Built(ours, _), Self::Built(theirs, _)) if Rc::ptr_eq(ours, theirs))
    }

    pub fn get(&self, key: &Value<'a>) -> Result<Option<Value<'a>>> {
        match (self, key) {
            // An object's fields go by their escaped names, and a null one counts as absent.
            (Self::Json(members, Some(shape @ Shape { form: Form::Object(_), .. })), Value::String(identifier)) => {
                let found = shape.field(identifier).and_then(|(name, shape)| Some((members.get(name)?, &**shape)));
                found.filter(|(json, _)| !json.is_null()).map(|(json, it)| Value::from_json(json, Some(it))).transpose()
            }
            (Self::Json(..), Value::String(name)) => self.member(name),
            (Self::Json(..), _) => Ok(None),
            (Self::Built(entries, _), _) => Ok(Key::of(key).and_then(|key| Some(entries.get(&key)?.1.clone()))),
        }
    }

    /// A value by its JSON name, whether or not expressions can reach it.
    fn member(&self, name: &str) -> Result<Option<Value<'a>>> {
        match self {
            Self::Json(members, shape) => members.get(name).map(|json| member_value(*shape, name, json)).transpose(),
            Self::Built(..) => self.get(&name.to_owned().into()),
        }
    }

    pub fn iter(&self) -> Box<dyn Iterator<Item = Result<(Value<'a>, Value<'a>)>> + '_> {
        match *self {
            Self::Json(members, shape) => Box::new(
                members.iter().map(move |(name, json)| Ok((name.as_str().into(), member_value(shape, name, json)?))),
            ),
            Self::Built(ref entries, _) => Box::new(entries.values().cloned().map(Ok)),
        }
    }

    pub(super) fn equals(&self, other: &Self, meter: &Meter) -> Result<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        for entry in self.iter() {
            let (key, value) = entry?;
            meter.read_bytes(key.text_bytes())?;
            let counterpart = match (other, &key) {
                (Self::Json(..), Value::String(name)) => other.member(name)?,
                _ => other.get(&key)?,
            };
            match counterpart {
                Some(counterpart) if value.equals(&counterpart, meter)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

fn member_value<'a>(parent: Option<&'a Shape>, name: &str, json: &'a Json) -> Result<Value<'a>> {
    Value::from_json(json, parent.and_then(|parent| parent.member(name)).map(AsRef::as_ref))
}

fn depth_around<'v>(parts: impl Iterator<Item = &'v Value<'v>>) -> u16 {
    parts.map(Value::depth).max().unwrap_or(0) + 1
}
