//! Turns the default roles and bindings into `roles.txt`, with the gates that each object and rule depends on.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::merge::merge;
use crate::{Line, elements, text};

/// Each variant has the objects under some values of the gates. The first has their defaults.
pub fn render(variants: &[Value]) -> Result<String> {
    let mut merged = Vec::new();
    for (number, variant) in variants.iter().enumerate() {
        merge(&mut merged, &number, lines(&variant["objects"]).iter().map(String::as_str));
    }
    let mut table = String::new();
    for merged in merged {
        let have_it: Vec<_> = merged.sources.iter().map(|&number| &variants[number]["gates"]).collect();
        let mut conditions: Vec<_> = have_it[0].as_object().into_iter().flatten().collect();
        conditions.retain(|(gate, value)| have_it.iter().all(|gates| gates[gate] == **value));
        let meeting = |conditions: &[(&String, &Value)]| {
            variants.iter().filter(|it| conditions.iter().all(|(gate, value)| it["gates"][gate] == **value)).count()
        };
        ensure!(meeting(&conditions) == have_it.len(), "no list of gates explains {}", merged.text);
        // A gate that only follows from another says nothing more.
        for index in (0..conditions.len()).rev() {
            let condition = conditions.remove(index);
            if meeting(&conditions) != have_it.len() {
                conditions.insert(index, condition);
            }
        }
        let words = conditions.iter().map(|(gate, on)| format!("{}{gate}", if **on == true { "" } else { "!" }));
        let mut line = Line(merged.text);
        line.setting("gates", &words.collect::<Vec<_>>().join(","));
        table += &line.finish();
    }
    Ok(table)
}

fn lines(objects_by_kind: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (kind, objects) in objects_by_kind.as_object().into_iter().flatten() {
        let mut objects = elements(objects).to_vec();
        objects.sort_by_key(|object| ["namespace", "name"].map(|key| text(&object["metadata"][key]).to_owned()));
        for object in objects {
            lines.push(essentials(kind, object.clone()).to_string());
            lines.extend(elements(&object["rules"]).iter().map(|rule| format!("\t{rule}")));
        }
    }
    lines
}

/// Drops the rules, and the label and annotation that all of them have.
fn essentials(kind: &str, mut object: Value) -> Value {
    object["kind"] = kind.into();
    if let Some(labels) = object["metadata"]["labels"].as_object_mut() {
        labels.remove("kubernetes.io/bootstrapping");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata
            .retain(|field, value| ["name", "namespace", "labels"].contains(&field.as_str()) && *value != json!({}));
    }
    if let Some(members) = object.as_object_mut() {
        members.remove("rules");
    }
    object
}
