//! Writes one Rust struct for each struct of the type table.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use kelson_table::{Field, GoType, Struct, Version};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let newest: BTreeMap<_, _> = Version::all().flat_map(kelson_table::structs).map(|it| (it.name, it)).collect();
    let structs: Vec<_> = newest.into_values().filter(|structure| is_wanted(structure)).collect();
    let group = |structure: &Struct| structure.package().split('/').next();
    let mut code = String::new();
    for versions in structs.chunk_by(|a, b| group(a) == group(b)) {
        writeln!(code, "pub mod {} {{", group(versions[0]).unwrap_or_default())?;
        for package in versions.chunk_by(|a, b| a.package() == b.package()) {
            let version = package[0].package().rsplit('/').next().unwrap_or_default();
            writeln!(code, "pub mod {version} {{\nuse crate::json::prelude::*;")?;
            for structure in package {
                write_struct(&mut code, structure)?;
                write_description(&mut code, structure)?;
                write_gates(&mut code, structure)?;
            }
            code += "}\n";
        }
        code += "}\n";
    }
    let out_dir = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("types.rs"), code)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// The fields that the struct has in any version, each as the newest of them declares it.
fn fields(structure: &Struct) -> Vec<Field> {
    let mut all: Vec<Field> = Vec::new();
    let forms = Version::all().rev().filter_map(|version| kelson_table::find_struct(version, structure.name));
    let forms: Vec<Vec<Field>> = forms.map(|form| form.fields().collect()).collect();
    for field in forms.iter().flatten() {
        let is_same = |other: &Field| other.name == field.name && identifier(other) == identifier(field);
        let always_writes = |form: &&Vec<Field>| form.iter().any(|it| is_same(it) && written_if(it, "").is_none());
        if all.iter().any(is_same) {
            continue;
        }
        all.push(match forms.iter().filter(always_writes).count() {
            count if count == 0 || count == forms.len() => field.clone(),
            // Only some versions write it when it is empty. There, the kind's defaults make it `Some`.
            _ => field.as_optional(),
        });
    }
    all
}

/// Lists are assembled from encoded items, so their structs would only cost compile time.
fn is_wanted(structure: &Struct) -> bool {
    !(structure.tags.get("apiVersion").is_some()
        && fields(structure).into_iter().any(|field| field.name == Some("items")))
}

fn write_struct(code: &mut String, structure: &Struct) -> std::fmt::Result {
    let name = structure.short_name();
    writeln!(code, "#[derive(Clone, Debug, Default, PartialEq)]\npub struct {name} {{")?;
    for field in fields(structure) {
        writeln!(code, "    pub {}: {},", identifier(&field), rust_type(&field.go_type))?;
    }
    code.push_str("}\n");

    let (mut reads, mut writes) = (String::new(), String::new());
    // In the order of their names, so that written text equals that of a tree.
    let mut members = json_members(structure, "");
    members.sort_by_key(|(_, field)| field.name);
    for (place, field) in members {
        let key = field.name.unwrap_or_default();
        writeln!(reads, "{key:?} => Some(&mut self{place}),")?;
        let mut value = format!("self{place}");
        if let GoType::Slice(of) = &field.go_type
            && let GoType::Struct(element) = **of
            && let Some(api_version) = element.tags.get("apiVersion")
        {
            value = format!("with_kinds({value}.to_value(),  {api_version:?}, {:?})", element.short_name());
        }
        let put = format!("visit({key:?}, &{value});");
        match written_if(&field, &format!("self{place}")) {
            Some(condition) => writeln!(writes, "if {condition} {{ {put} }}")?,
            None => writeln!(writes, "{put}")?,
        }
    }
    let as_text = match name {
        "ManagedFieldsEntry" => {
            "fn fields_v1(&mut self) -> Option<&mut Option<FieldsV1>> { Some(&mut self.fields_v1) }"
        }
        _ => "",
    };
    writeln!(
        code,
        "impl Json for {name} {{
fn from_value(value: Value) -> Self {{
let mut this = Self::default();
assign_members(&mut this, value);
this
}}
fn to_value(&self) -> Value {{ object_value(self) }}
fn write(&self, out: &mut Vec<u8>) {{ write_struct(self, out) }}
fn members(&self, visit: &mut Visit) {{\n{writes}}}
fn parts(&mut self) -> Option<&mut dyn Parts> {{ Some(self) }}
}}
impl Parts for {name} {{
fn member(&mut self, name: &str) -> Option<&mut dyn Json> {{ match name {{\n{reads}_ => None\n}} }}
{as_text}}}"
    )?;

    let is_metadata = |field: Field| matches!(field.go_type, GoType::Struct(s) if s.name == "meta/v1.ObjectMeta");
    if fields(structure).into_iter().any(is_metadata) {
        let has_spec = fields(structure).iter().any(|field| field.name == Some("spec"));
        let spec =
            if has_spec { "fn has_spec_of(&self, other: &Self) -> bool { self.spec == other.spec }" } else { "" };
        writeln!(
            code,
            "impl crate::HasMetadata for {name} {{
fn metadata(&self) -> &crate::meta::v1::ObjectMeta {{ &self.metadata }}
fn metadata_mut(&mut self) -> &mut crate::meta::v1::ObjectMeta {{ &mut self.metadata }}
{spec}}}"
        )?;
    }
    Ok(())
}

/// Writes the facts that `src/described.rs` explains.
fn write_description(code: &mut String, structure: &Struct) -> std::fmt::Result {
    let name = structure.short_name();
    let fields: Vec<Field> = json_members(structure, "").into_iter().map(|(_, field)| field).collect();
    let (mut types, mut keys) = (String::new(), String::new());
    for field in &fields {
        write!(types, "pub {}: Member<{}>, ", identifier(field), shape(&field.go_type))?;
        write!(keys, "{}: Member::new({:?}), ", identifier(field), field.name.unwrap_or_default())?;
    }
    writeln!(
        code,
        "pub struct {name}Members {{ {types} }}
impl Described for {name} {{ type Members = {name}Members; const MEMBERS: {name}Members = {name}Members {{ {keys} }}; }}"
    )?;

    let named = |name: &str| fields.iter().find(|field| field.name == Some(name)).map(|field| &field.go_type);
    if let (Some(_), Some(status)) = (named("metadata"), named("status")) {
        writeln!(code, "impl crate::HasStatus for {name} {{ type Status = {}; }}", shape(status))?;
    }
    if let Some(GoType::Slice(condition)) = named("conditions") {
        writeln!(code, "impl crate::HasConditions for {name} {{ type Condition = {}; }}", shape(condition))?;
    }
    let api_version = structure.tags.get("apiVersion");
    let mut served = Version::all().flat_map(kelson_table::resources);
    if let Some(resource) = served.find(|resource| Some(resource.api_version) == api_version && resource.kind == name) {
        let facts = [("API_VERSION", resource.api_version), ("KIND", name), ("PLURAL", resource.plural)];
        let facts = facts.map(|(fact, value)| format!("const {fact}: &str = {value:?};"));
        writeln!(code, "impl crate::Served for {name} {{ {} }}", facts.concat())?;
    }
    Ok(())
}

fn write_gates(code: &mut String, structure: &Struct) -> std::fmt::Result {
    let (mut notes, mut drops) = (String::new(), String::new());
    for field in fields(structure) {
        let place = format!("self.{}", identifier(&field));
        for gate in kelson_table::gates_of_field(structure.name, field.name.unwrap_or_default()) {
            writeln!(notes, "if is_set(&{place}) {{ in_use.set(Gate::{gate}, true); }}")?;
            writeln!(drops, "if !profile.is_on(Gate::{gate}) {{ {place} = Default::default(); }}")?;
        }
        if holds_gated_field(&field.go_type, &mut Vec::new()) {
            writeln!(notes, "{place}.note_gates(in_use);")?;
            writeln!(drops, "{place}.drop_gated(profile);")?;
        }
    }
    writeln!(code, "impl Gated for {} {{", structure.short_name())?;
    if !notes.is_empty() {
        writeln!(code, "fn note_gates(&self, in_use: &mut Gates) {{\n{notes}}}")?;
        writeln!(code, "fn drop_gated(&mut self, profile: &Profile) {{\n{drops}}}")?;
    }
    writeln!(code, "}}")
}

/// `seen` has the structs that were searched already, as a few contain themselves.
fn holds_gated_field(go_type: &GoType, seen: &mut Vec<&str>) -> bool {
    match go_type {
        GoType::Pointer(of) | GoType::Slice(of) | GoType::WrappedSlice(of) | GoType::Map(of) => {
            holds_gated_field(of, seen)
        }
        GoType::Struct(structure) if !seen.contains(&structure.name) => {
            seen.push(structure.name);
            fields(structure).iter().any(|field| {
                let gates = kelson_table::gates_of_field(structure.name, field.name.unwrap_or_default());
                !gates.is_empty() || holds_gated_field(&field.go_type, seen)
            })
        }
        GoType::Struct(_) | GoType::Leaf(_) => false,
    }
}

/// What a value looks like in JSON: its type without pointers, and with quantities and bytes as text.
fn shape(go_type: &GoType) -> String {
    match go_type {
        GoType::Pointer(to) => shape(to),
        GoType::Slice(of) | GoType::WrappedSlice(of) => format!("Vec<{}>", shape(of)),
        GoType::Map(of) => format!("BTreeMap<String, {}>", shape(of)),
        GoType::Leaf("Quantity" | "bytes") => "String".to_owned(),
        GoType::Leaf(_) | GoType::Struct(_) => rust_type(go_type),
    }
}

/// Each field that JSON shows, those of inline structs included, with the Rust path to it.
fn json_members(structure: &Struct, prefix: &str) -> Vec<(String, Field)> {
    let expand = |field: Field| {
        let place = format!("{prefix}.{}", identifier(&field));
        match (field.name, &field.go_type) {
            (None, GoType::Struct(inline)) => json_members(inline, &place),
            _ => vec![(place, field)],
        }
    };
    fields(structure).into_iter().flat_map(expand).collect()
}

/// When Go writes the field; `None` is always. `omitempty` has no effect on a struct.
fn written_if(field: &Field, place: &str) -> Option<String> {
    if field.tags.has("omitzero") {
        return Some(format!("!{place}.is_zero()"));
    }
    match field.go_type {
        _ if !field.tags.has("omitempty") => None,
        GoType::Pointer(_) => Some(format!("{place}.is_some()")),
        GoType::Leaf("bool") => Some(place.to_owned()),
        GoType::Leaf("int32" | "int64") => Some(format!("{place} != 0")),
        GoType::Leaf("string" | "bytes") | GoType::Slice(_) | GoType::WrappedSlice(_) | GoType::Map(_) => {
            Some(format!("!{place}.is_empty()"))
        }
        GoType::Leaf(_) | GoType::Struct(_) => None,
    }
}

fn rust_type(go_type: &GoType) -> String {
    match go_type {
        GoType::Struct(structure) => format!("crate::{}", structure.name.replace(['/', '.'], "::")),
        GoType::Pointer(to) if matches!(**to, GoType::Struct(_)) => format!("Option<Box<{}>>", rust_type(to)),
        GoType::Pointer(to) => format!("Option<{}>", rust_type(to)),
        GoType::Slice(of) | GoType::WrappedSlice(of) => format!("Vec<{}>", rust_type(of)),
        GoType::Map(of) => format!("BTreeMap<String, {}>", rust_type(of)),
        GoType::Leaf(leaf) => match *leaf {
            "string" => "String",
            "bytes" => "Vec<u8>",
            "int32" => "i32",
            "int64" => "i64",
            "float64" => "f64",
            "bool" | "FieldsV1" | "Time" | "MicroTime" | "Quantity" | "IntOrString" => leaf,
            _ => "Value",
        }
        .to_owned(),
    }
}

fn identifier(field: &Field) -> String {
    let name = match (field.name, &field.go_type) {
        (None, GoType::Struct(inline)) => inline.short_name(),
        (name, _) => name.unwrap_or_default(),
    };
    match snake_case(name.trim_start_matches('$')) {
        keyword if ["continue", "enum", "ref", "type"].contains(&keyword.as_str()) => format!("r#{keyword}"),
        name => name,
    }
}

/// Keeps acronyms whole, plural ones too: `clusterIPs` is `cluster_ips`, `openAPIV3Schema` is `open_apiv3_schema`.
fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let is_lower = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
    let mut snake = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if letter.is_ascii_uppercase() && at > 0 {
            let ends_plural = letters.get(at + 1) == Some(&'s') && !is_lower(at + 2);
            if !letters[at - 1].is_ascii_uppercase() || is_lower(at + 1) && !ends_plural {
                snake.push('_');
            }
        }
        snake.push(if *letter == '-' { '_' } else { letter.to_ascii_lowercase() });
    }
    snake
}
