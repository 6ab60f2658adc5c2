//! Turns discovery documents into `resources.txt`.

use serde_json::Value;

use crate::{Line, comma_separated, elements, text};

pub fn render(discovery: &[Value]) -> String {
    let mut table = String::new();
    for list in discovery {
        let mut resources: Vec<_> = elements(&list["resources"]).iter().collect();
        // A subresource must directly follow its resource.
        resources.sort_by_key(|resource| text(&resource["name"]).split('/').collect::<Vec<_>>());
        table.extend(resources.into_iter().map(|resource| line(text(&list["groupVersion"]), resource)));
    }
    table
}

fn line(api_version: &str, resource: &Value) -> String {
    let (name, kind) = (text(&resource["name"]), text(&resource["kind"]));
    let subresource = name.split_once('/').map(|(_, subresource)| subresource);
    let mut line = Line(match subresource {
        Some(subresource) => format!("\t{subresource} {kind}"),
        None => format!("{api_version} {name} {kind}"),
    });
    line.flag("namespaced", subresource.is_none() && resource["namespaced"] == true);
    line.setting("group", text(&resource["group"]));
    line.setting("version", text(&resource["version"]));
    line.setting("singular", text(&resource["singularName"]));
    line.setting("short", &comma_separated(&resource["shortNames"]));
    line.setting("categories", &comma_separated(&resource["categories"]));
    line.setting("hash", text(&resource["storageVersionHash"]));
    line.setting("verbs", &comma_separated(&resource["verbs"]));
    line.finish()
}
