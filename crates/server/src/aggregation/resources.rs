//! The resources that an aggregated API says it has.

use kelson_outbound::{Answer, Raw};
use kelson_types::meta::v1::APIResource;

/// A custom metrics API has a resource for each metric of each kind, which makes tens of thousands.
const MAX_RESOURCES: usize = 100_000;
/// Of verbs, short names and categories, in all.
const MAX_NAMES: usize = 500_000;

/// Reads an APIResourceList.
pub(super) fn read(answer: &Answer) -> Result<Vec<APIResource>, String> {
    let (mut resources, mut names) = (Vec::new(), 0);
    answer.root().members(|name, list| {
        if name != "resources" {
            return Ok(());
        }
        resources.clear();
        list.items(|item| {
            if resources.len() == MAX_RESOURCES {
                return Err(format!("there are more than {MAX_RESOURCES}"));
            }
            read_resource(item, &mut names).map(|resource| resources.push(resource))
        })
    })?;
    Ok(resources)
}

fn read_resource(json: Raw, names: &mut usize) -> Result<APIResource, String> {
    let mut resource = APIResource::default();
    let mut read_names = |list: Raw, field: &mut Vec<String>| {
        field.clear();
        list.items(|item| {
            *names += 1;
            if *names > MAX_NAMES {
                return Err(format!("there are more than {MAX_NAMES} verbs, short names and categories"));
            }
            item.text().map(|name| field.push(name.into()))
        })
    };
    json.members(|name, value| match name {
        "name" => value.read_text(&mut resource.name),
        "singularName" => value.read_text(&mut resource.singular_name),
        "group" => value.read_text(&mut resource.group),
        "version" => value.read_text(&mut resource.version),
        "kind" => value.read_text(&mut resource.kind),
        "namespaced" => value.read_bool(&mut resource.namespaced),
        "verbs" => read_names(value, &mut resource.verbs),
        "shortNames" => read_names(value, &mut resource.short_names),
        "categories" => read_names(value, &mut resource.categories),
        _ => Ok(()),
    })?;
    Ok(resource)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bounded_list_of_resources_is_kept() {
        let cases = [
            (r#"[{"name":"a","verbs":["get"],"other":[1]}]"#.to_owned(), Ok(1)),
            ("null".to_owned(), Ok(0)),
            (r#"[{"name":1}]"#.to_owned(), Err("resources: name: must be a string")),
            (format!("[{}null]", "null,".repeat(MAX_RESOURCES)), Err("more than 100000")),
            (format!(r#"[{{"verbs":[{}null]}}]"#, "null,".repeat(MAX_NAMES)), Err("more than 500000")),
        ];
        for (list, expected) in cases {
            match (read(&Answer::new(format!(r#"{{"resources":{list}}}"#).into()).unwrap()), expected) {
                (Ok(resources), Ok(count)) => assert_eq!(resources.len(), count),
                (Err(why), Err(words)) => assert!(why.contains(words), "{why}"),
                (found, expected) => panic!("{:?} is not {expected:?}", found.map(|it| it.len())),
            }
        }
    }
}
