//! What field validation says of unknown and repeated fields. Clients match on the words and on their order.

use kelson_catalog::Duplicates;
use kelson_codec::json;

pub(super) struct Remarks {
    /// About YAML's repeated keys, which an error lists apart.
    lines: Vec<String>,
    fields: Vec<String>,
}

impl Remarks {
    /// The repeated fields come first, and a custom resource's unknown metadata before its other unknown fields.
    pub fn grouped(duplicates: Duplicates, mut unknown: Vec<String>, is_custom: bool) -> Self {
        unknown.sort_by_key(|path| is_custom && !path.starts_with("metadata."));
        let unknown = unknown.iter().map(|path| unknown_field(path));
        match duplicates {
            Duplicates::Lines(lines) => Self { lines, fields: unknown.collect() },
            Duplicates::Paths(paths) => {
                Self { lines: Vec::new(), fields: paths.iter().map(|it| duplicate_field(it)).chain(unknown).collect() }
            }
        }
    }

    /// For a built-in object that was sent whole as JSON. Nothing more is said of what is within an unknown field.
    pub fn in_order_of(body: &[u8], duplicates: &[String], unknown: &[String]) -> Self {
        let is_within = |path: &str, outer: &String| {
            path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let mut paths: Vec<&str> = unknown.iter().map(String::as_str).collect();
        for path in duplicates {
            if !paths.contains(&path.as_str()) && !unknown.iter().any(|outer| is_within(path, outer)) {
                paths.push(path);
            }
        }
        // The place of an unknown field is where it first stands, and that of a repeated one where it next does.
        let (mut places, mut counts) = (vec![usize::MAX; paths.len()], vec![0; paths.len()]);
        for (place, index) in json::appearances(body, &paths).into_iter().enumerate() {
            counts[index] += 1;
            if counts[index] == if index < unknown.len() { 1 } else { 2 } {
                places[index] = place;
            }
        }
        let mut order = Vec::from_iter(0..paths.len());
        order.sort_by_key(|index| places[*index]);
        let remark = |index: usize| if index < unknown.len() { unknown_field } else { duplicate_field }(paths[index]);
        Self { lines: Vec::new(), fields: order.into_iter().map(remark).collect() }
    }

    pub fn into_warnings(self) -> impl Iterator<Item = String> {
        self.lines.into_iter().chain(self.fields)
    }

    pub fn into_error(mut self) -> String {
        if !self.lines.is_empty() {
            self.fields.insert(0, format!("yaml: unmarshal errors:\n  {}", self.lines.join("\n  ")));
        }
        format!("strict decoding error: {}", self.fields.join(", "))
    }
}

fn unknown_field(path: &str) -> String {
    format!("unknown field \"{path}\"")
}

fn duplicate_field(path: &str) -> String {
    format!("duplicate field \"{path}\"")
}
