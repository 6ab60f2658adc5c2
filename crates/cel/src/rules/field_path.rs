//! A rule's `fieldPath`, such as `.spec.labels['a.b/c']`.

use kelson_meta::FieldPath;
use serde_json::Value as Json;

pub(super) enum Step {
    Property(String),
    Key(String),
}

/// Reads a path, which must follow properties and map keys that the schema has.
pub(super) fn parse(mut rest: &str, mut schema: &Json) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let name;
        (name, rest) = split_name(rest).ok_or("each step must be .name or ['name']")?;
        let (step, child): (fn(String) -> Step, &Json) = match schema.get("properties") {
            Some(properties) => (Step::Property, &properties[&name]),
            None => (Step::Key, &schema["additionalProperties"]),
        };
        if !child.is_object() {
            return Err(format!("the schema has no field {name:?} there"));
        }
        schema = child;
        steps.push(step(name));
    }
    Ok(steps)
}

fn split_name(text: &str) -> Option<(String, &str)> {
    if let Some(rest) = text.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
        return (!name.is_empty()).then(|| (name.into(), rest));
    }
    let (mut name, mut characters) = (String::new(), text.strip_prefix("['")?.chars());
    loop {
        match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => name.push(characters.next().filter(|escaped| matches!(escaped, '\'' | '\\'))?),
            other => name.push(other),
        }
    }
}

/// Calls `report` with the path that `steps` lead to from `base`.
pub(super) fn follow(base: &FieldPath, steps: &[Step], report: &mut dyn FnMut(&FieldPath)) {
    match steps.split_first() {
        None => report(base),
        Some((Step::Property(name), rest)) => follow(&base.child(name), rest, report),
        Some((Step::Key(key), rest)) => follow(&base.key(key), rest, report),
    }
}
