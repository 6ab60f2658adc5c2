//! Reads Services from YAML or JSON, as people and their tools save it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use k8s_openapi::api::core::v1::Service;
use serde_json::Value;

const MAX_BYTES: u64 = 32 << 20;

/// A Service, and where it stands in the input.
pub struct Entry {
    pub place: String,
    pub service: Service,
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let (name, source): (String, Box<dyn Read>) = if path == Path::new("-") {
        ("standard input".to_owned(), Box::new(std::io::stdin()))
    } else {
        let file = std::fs::File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        (path.display().to_string(), Box::new(file))
    };
    let mut bytes = Vec::new();
    let size = source.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(size as u64 <= MAX_BYTES, "{name} is larger than {} MiB", MAX_BYTES >> 20);
    parse(&name, &bytes)
}

fn parse(name: &str, bytes: &[u8]) -> anyhow::Result<Vec<Entry>> {
    let documents = decode(bytes).and_then(|text| documents(&text)).with_context(|| name.to_owned())?;
    let is_alone = documents.len() == 1;
    let mut entries = Vec::new();
    for (document, number) in documents.into_iter().zip(1..) {
        let place = if is_alone { name.to_owned() } else { format!("{name}, document {number}") };
        collect(document, place, &mut entries)?;
    }
    ensure!(!entries.is_empty(), "{name} holds no Service");
    Ok(entries)
}

fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    // A manifest starts with an ASCII character, so a zero byte gives away UTF-16 that has no mark.
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, _, ..] => (UTF_16BE, 0),
        [_, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let (text, is_malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if let Some(line) = text.lines().position(|line| line.contains('\0') || (is_malformed && line.contains('\u{fffd}')))
    {
        bail!("line {} is not valid {}; save the file as UTF-8", line + 1, encoding.name());
    }
    // Files that were joined together have a mark at each seam.
    Ok(text.replace("\n\u{feff}", "\n"))
}

fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).or_else(|yaml_error| {
        // JSON values one after another, as jq writes them, are not YAML.
        let stream: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
        let stream = stream.ok().filter(|values| values.len() > 1);
        stream.ok_or_else(|| anyhow!("{}", yaml_error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))
    })
}

fn collect(mut document: Value, place: String, entries: &mut Vec<Entry>) -> anyhow::Result<()> {
    let kind = document["kind"].as_str().unwrap_or_default().to_owned();
    let items = match (&mut document, kind.as_str()) {
        (Value::Null, _) => Vec::new(),
        (Value::Array(items), _) => std::mem::take(items),
        (Value::Object(list), "List" | "ServiceList") => {
            let known = ["apiVersion", "kind", "metadata", "items"];
            if let Some(field) = list.keys().find(|field| !known.contains(&field.as_str())) {
                bail!("{place}: unknown field {field}");
            }
            let items: Option<Vec<Value>> = serde_json::from_value(list.remove("items").unwrap_or_default())
                .with_context(|| format!("{place}: items"))?;
            items.unwrap_or_default()
        }
        _ => {
            let service = service(document).with_context(|| place.clone())?;
            entries.push(Entry { place, service });
            return Ok(());
        }
    };
    for (mut item, number) in items.into_iter().zip(1..) {
        // The items of a typed list, as the server sends it, do not repeat their kind.
        if let (Value::Object(item), "ServiceList") = (&mut item, kind.as_str()) {
            item.entry("apiVersion").or_insert("v1".into());
            item.entry("kind").or_insert("Service".into());
        }
        collect(item, format!("{place}, item {number}"), entries)?;
    }
    Ok(())
}

fn service(document: Value) -> anyhow::Result<Service> {
    ensure!(document.is_object(), "this is not a Kubernetes object");
    for (field, expected) in [("kind", "Service"), ("apiVersion", "v1")] {
        match &document[field] {
            Value::Null => bail!("{field} is missing; it must be {expected}"),
            found => ensure!(found == expected, "{field} is {found}; it must be {expected}"),
        }
    }
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(field_path(&path).trim_start_matches('.').to_owned());
    let service = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(document, &mut note))
        .map_err(|error| anyhow!("{error}"))?;
    ensure!(unknown.is_empty(), "unknown field {}", unknown.join(", "));
    Ok(service)
}

fn field_path(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", field_path(parent)),
        Path::Map { parent, key } => format!("{}.{key}", field_path(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => field_path(parent),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\nspec:\n  ports:\n  - port: 80\n";
    const JSON: &str = r#"{"apiVersion":"v1","kind":"Service","metadata":{"name":"a"},"spec":{"ports":[{"port":80}]}}"#;

    #[test]
    fn every_way_of_saving_gives_the_same_services() {
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        let marked = format!("\u{feff}{YAML}");
        let cases: [(&str, Vec<u8>, usize); 10] = [
            ("a mark and CRLF", marked.replace('\n', "\r\n").into(), 1),
            ("UTF-16LE", utf16(&marked, u16::to_le_bytes), 1),
            ("UTF-16BE without a mark", utf16(JSON, u16::to_be_bytes), 1),
            ("empty documents", format!("---\n# only a comment\n---\n{YAML}---\n{YAML}---\n").into(), 2),
            ("joined files", format!("{marked}---\n{marked}").into(), 2),
            ("JSON with tabs", JSON.replace(',', ",\n\t").into(), 1),
            ("a JSON stream", format!("{JSON}\n{JSON}").into(), 2),
            ("an array", format!("[{JSON},{JSON}]").into(), 2),
            ("a List", format!(r#"{{"apiVersion":"v1","kind":"List","items":[{JSON},{JSON}]}}"#).into(), 2),
            ("a ServiceList", "kind: ServiceList\nitems: [{metadata: {name: a}, spec: {ports: [port: 80]}}]".into(), 1),
        ];
        let expected: Service = serde_json::from_str(JSON).unwrap();
        for (form, bytes, count) in cases {
            let entries = parse("f", &bytes).unwrap_or_else(|error| panic!("{form}: {error:#}"));
            let services: Vec<_> = entries.into_iter().map(|entry| entry.service).collect();
            assert_eq!(services, vec![expected.clone(); count], "{form}");
        }
    }

    #[test]
    fn bad_input_is_refused_with_its_place() {
        let cases: [(Vec<u8>, &str); 8] = [
            (format!("{YAML}---\n{YAML}    nodeport:\n").into(), "f, document 2: unknown field spec.ports[0].nodeport"),
            (format!("[{JSON}, {{kind: Pod}}]").into(), "f, item 2: kind is \"Pod\""),
            (YAML.replace("v1", "serving.knative.dev/v1").into(), "f: apiVersion is \"serving.knative.dev/v1\""),
            (YAML.replace("80", "http").into(), "f: spec.ports[0].port: invalid type"),
            (format!("{YAML}spec: {{}}").into(), "line 8"),
            (b"a: b\n# caf\xe9".into(), "f: line 2 is not valid UTF-8"),
            ("words".into(), "f: this is not a Kubernetes object"),
            ("# nothing\n".into(), "f holds no Service"),
        ];
        for (bytes, expected) in cases {
            let message = format!("{:#}", parse("f", &bytes).err().unwrap());
            assert!(message.contains(expected), "{message}");
        }
    }
}
