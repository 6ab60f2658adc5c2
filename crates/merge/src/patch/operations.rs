//! JSON patch (RFC 6902) in Kubernetes' dialect, which general libraries refuse: a negative position counts from
//! the end, `replace` may add a key, an absent key reads as null, and an absent `value` means null.

use kelson_meta::ApiError;
use serde_json::{Map, Value};

use crate::json::{describe, same};

const MAX_OPERATIONS: usize = 10_000;
/// Each `copy` can double the object, so together they may add only as much as one request body.
const MAX_COPIED_BYTES: usize = 3 << 20;
const MAX_DEPTH: usize = 256;

/// Applies a JSON patch.
pub fn json_patch(object: &mut Value, patch: Value) -> Result<(), ApiError> {
    run_all(&mut Patcher::new(object), patch)
}

/// Applies a JSON patch whose tests are conditions. If one fails, this gives `false`, and the object is to be discarded.
pub fn conditional_json_patch(object: &mut Value, patch: Value) -> Result<bool, ApiError> {
    let mut patcher = Patcher::new(object);
    match run_all(&mut patcher, patch) {
        Err(_) if patcher.has_failed_test => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn run_all(patcher: &mut Patcher, patch: Value) -> Result<(), ApiError> {
    let operations = match patch {
        Value::Array(operations) => operations,
        Value::Null => Vec::new(),
        other => {
            let found = describe(&other);
            return Err(ApiError::bad_request(format!("a JSON patch must be a list of operations, not {found}")));
        }
    };
    if operations.len() > MAX_OPERATIONS {
        let count = operations.len();
        return Err(ApiError::too_large(format!("a JSON patch may have {MAX_OPERATIONS} operations, not {count}")));
    }
    for (position, operation) in operations.into_iter().enumerate() {
        let problem = |why: &str| format!("operation {position} of the JSON patch {why}");
        let Value::Object(operation) = operation else {
            return Err(ApiError::bad_request(problem("is not an object")));
        };
        patcher.run(operation).map_err(|why| ApiError::new(422, "Invalid", problem(&format!("failed: {why}"))))?;
    }
    Ok(())
}

struct Patcher<'a> {
    object: &'a mut Value,
    copied_bytes: usize,
    has_failed_test: bool,
}

impl<'a> Patcher<'a> {
    fn new(object: &'a mut Value) -> Self {
        Self { object, copied_bytes: 0, has_failed_test: false }
    }

    fn run(&mut self, mut operation: Map<String, Value>) -> Result<(), String> {
        let value = operation.remove("value").unwrap_or_default();
        let text = |name: &str| operation.get(name).and_then(Value::as_str).ok_or_else(|| format!("it needs {name:?}"));
        let path = Pointer::parse(text("path")?)?;
        match text("op")? {
            "add" => {
                path.has_room_for(&value)?;
                path.add(self.object, value)
            }
            "replace" => {
                path.has_room_for(&value)?;
                path.replace(self.object, value)
            }
            "remove" => path.remove(self.object).map(drop),
            "test" if same(path.read(self.object)?, &value) => Ok(()),
            "test" => {
                self.has_failed_test = true;
                Err(format!("the test found another value at {}", path.text))
            }
            "copy" => {
                let source = Pointer::parse(text("from")?)?.read(self.object)?;
                charge(&mut self.copied_bytes, source)?;
                path.has_room_for(source)?;
                let copy = source.clone();
                path.add(self.object, copy)
            }
            "move" => {
                let from = Pointer::parse(text("from")?)?;
                let moved = from.remove(self.object)?;
                if path.tokens.len() > from.tokens.len() {
                    // Measuring the depth reads the whole value, as a copy does.
                    charge(&mut self.copied_bytes, &moved)?;
                    path.has_room_for(&moved)?;
                }
                path.add(self.object, moved)
            }
            other => Err(format!("{other:?} is not add, remove, replace, move, copy or test")),
        }
    }
}

fn charge(copied_bytes: &mut usize, value: &Value) -> Result<(), String> {
    *copied_bytes += value.to_string().len();
    if *copied_bytes > MAX_COPIED_BYTES {
        return Err(format!("the patch copies more than {MAX_COPIED_BYTES} bytes"));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A JSON pointer (RFC 6901).
struct Pointer<'a> {
    text: &'a str,
    tokens: Vec<String>,
}

impl<'a> Pointer<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        if !text.is_empty() && !text.starts_with('/') {
            return Err(format!("the path {text:?} must start with a slash"));
        }
        let tokens = text.split('/').skip(1).take(MAX_DEPTH + 1);
        Ok(Self { text, tokens: tokens.map(|token| token.replace("~1", "/").replace("~0", "~")).collect() })
    }

    fn has_room_for(&self, value: &Value) -> Result<(), String> {
        if self.tokens.len() + depth(value) > MAX_DEPTH {
            return Err(format!("the object would be nested more than {MAX_DEPTH} deep"));
        }
        Ok(())
    }

    fn missing(&self) -> String {
        format!("the object has no place {:?}", self.text)
    }

    /// The container that the last token addresses, and that token.
    fn parent<'v>(&self, mut value: &'v mut Value) -> Result<(&'v mut Value, &str), String> {
        let (last, parents) = self.tokens.split_last().ok_or("the whole object can only be replaced or tested")?;
        for token in parents {
            value = child(value, token).ok_or_else(|| self.missing())?;
        }
        Ok((value, last))
    }

    fn read<'v>(&self, object: &'v mut Value) -> Result<&'v Value, String> {
        if self.tokens.is_empty() {
            return Ok(object);
        }
        match self.parent(object)? {
            (Value::Object(members), key) => Ok(members.get(key).unwrap_or(&Value::Null)),
            (parent, token) => child(parent, token).map(|found| &*found).ok_or_else(|| self.missing()),
        }
    }

    fn add(&self, object: &mut Value, value: Value) -> Result<(), String> {
        match self.parent(object)? {
            (Value::Object(members), key) => drop(members.insert(key.to_owned(), value)),
            (Value::Array(items), "-") => items.push(value),
            (Value::Array(items), token) => {
                items.insert(position(token, items.len() + 1).ok_or_else(|| self.missing())?, value);
            }
            _ => return Err(self.missing()),
        }
        Ok(())
    }

    fn replace(&self, object: &mut Value, value: Value) -> Result<(), String> {
        if self.tokens.is_empty() {
            *object = value;
            return Ok(());
        }
        match self.parent(object)? {
            (Value::Object(members), key) => drop(members.insert(key.to_owned(), value)),
            (parent, token) => *child(parent, token).ok_or_else(|| self.missing())? = value,
        }
        Ok(())
    }

    fn remove(&self, object: &mut Value) -> Result<Value, String> {
        let removed = match self.parent(object)? {
            (Value::Object(members), key) => members.remove(key),
            (Value::Array(items), token) => position(token, items.len()).map(|position| items.remove(position)),
            _ => None,
        };
        removed.ok_or_else(|| self.missing())
    }
}

fn child<'v>(value: &'v mut Value, token: &str) -> Option<&'v mut Value> {
    match value {
        Value::Object(members) => members.get_mut(token),
        Value::Array(items) => position(token, items.len()).and_then(|position| items.get_mut(position)),
        _ => None,
    }
}

/// A position below `places`.
fn position(token: &str, places: usize) -> Option<usize> {
    let number: isize = token.parse().ok()?;
    let position = usize::try_from(number).ok().or_else(|| places.checked_add_signed(number))?;
    (position < places).then_some(position)
}
