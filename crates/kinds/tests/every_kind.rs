//! What the write path relies on, checked for every strategy on generated objects full of awkward values.

use fastrand::Rng;
use futures::FutureExt;
use jiff::Timestamp;
use kelson_kinds::{Context, Kind, Object, User};
use kelson_merge::{Scope, Writer};
use kelson_meta::FieldErrors;
use kelson_schema::{Repr, Schema, Type, builtin};
use kelson_table::{Profile, Version};
use kelson_types::Json;
use serde_json::{Value, json};

const SEEDS: u64 = 8;
const TEXTS: [&str; 14] =
    ["", "a", "storage", "é☃", "/", "a/b", "*", "..", "10.0.0.1", "10.0.0.0/8", "::/0", "50%", "True", "-1"];
const QUANTITIES: [&str; 6] = ["0", "1n", "-1", "3Gi", "9Ei", "1e999999"];

fn generate(schema: &Schema, rng: &mut Rng, depth: usize) -> Value {
    let text = |rng: &mut Rng| TEXTS[rng.usize(..TEXTS.len())].repeat([1, 1, 1, 1, 100][rng.usize(..5)]);
    match (schema.r#type, schema.repr) {
        _ if !schema.r#enum.is_empty() => schema.r#enum[rng.usize(..schema.r#enum.len())].clone(),
        (_, Repr::Bytes) => json!("eA=="),
        (_, Repr::Time | Repr::MicroTime) => json!(format!("{:04}-01-01T00:00:00.000000Z", rng.u32(1..9999))),
        (_, Repr::Quantity) => json!(QUANTITIES[rng.usize(..QUANTITIES.len())]),
        (Type::IntOrString, _) if rng.bool() => json!(text(rng)),
        (Type::Integer | Type::IntOrString, Repr::Int32) => json!(rng.choice([0, 1, -1, i32::MAX, i32::MIN])),
        (Type::Integer, _) => json!(rng.choice([0, 1, -1, i64::MAX, i64::MIN])),
        (Type::Number | Type::IntOrString, _) => json!(1),
        (Type::Boolean, _) => json!(rng.bool()),
        (Type::String, _) => json!(text(rng)),
        (Type::Any, _) => json!({}),
        (Type::Array, _) => (0..rng.usize(..3)).map(|_| generate(schema.items.as_ref().unwrap(), rng, depth)).collect(),
        (Type::Object, _) => {
            let mut object = json!({});
            if let Some(values) = &schema.additional_properties {
                object[text(rng)] = generate(values, rng, depth + 1);
            }
            for property in &schema.properties {
                if rng.usize(..depth + 2) < 2 && depth < 9 {
                    object[&property.name] = generate(&property.schema, rng, depth + 1);
                }
            }
            object
        }
    }
}

/// Calls `check` with two defaulted objects of each kind, for each seed.
fn for_each_pair(check: impl Fn(&dyn Kind, Box<dyn Object>, Box<dyn Object>, (&str, Profile, &Schema))) {
    let served = Version::all().flat_map(|version| builtin::resources(version).iter().map(move |it| (version, it)));
    for (version, resource) in served {
        let kind = kelson_kinds::find(resource.api_version, resource.kind);
        let kind = kind.unwrap_or_else(|| panic!("{} has no strategy", resource.kind)).strategy(Profile::of(version));
        let schema = builtin::schema(version, resource.api_version, resource.kind).unwrap();
        for seed in 0..SEEDS {
            let mut rng = Rng::with_seed(seed + SEEDS * version.index() as u64);
            let [first, second] = [(); 2].map(|()| {
                let mut object = kind.decode(generate(schema, &mut rng, 0));
                kind.set_defaults(&mut *object);
                object
            });
            let case = format!("{} {} of {version} with seed {seed}", resource.api_version, resource.kind);
            check(&*kind, first, second, (&case, Profile::of(version), schema));
        }
    }
}

#[test]
fn defaulting_twice_changes_nothing() {
    for_each_pair(|kind, object, _, (case, ..)| {
        let mut again = kind.decode(object.tree());
        kind.set_defaults(&mut *again);
        assert_eq!(again.tree(), object.tree(), "{case}");
    });
}

#[test]
fn stored_text_reads_back_as_the_same_object() {
    for_each_pair(|kind, mut object, _, (case, ..)| {
        object.meta_mut().resource_version.clear();
        let text = String::from_utf8(object.stored_text().json).unwrap();
        assert_eq!(kind.read(&text).unwrap().tree(), object.tree(), "{case}");
    });
}

#[test]
fn a_creator_owns_the_same_fields_by_the_struct_as_by_its_tree() {
    for_each_pair(|kind, mut object, _, (case, _, schema)| {
        object.meta_mut().managed_fields.clear();
        let blank = kind.decode(json!({})).tree();
        for scope in [Scope::ALL, Scope::AllBut(&[&["status"]])] {
            let (api_version, manager, time) = ("v1", "creator", "2030-01-01T00:00:00Z");
            let writer =
                Writer { schema, blank: &blank, api_version, versions: None, manager, subresource: "", scope, time };
            let mut tree = object.tree();
            writer.track(None, &mut tree).now_or_never().unwrap();
            let mut text = Vec::new();
            writer.first_entries(object.meta(), object.content()).unwrap().write(&mut text);
            assert_eq!(String::from_utf8(text).unwrap(), tree["metadata"]["managedFields"].to_string(), "{case}");
        }
    });
}

#[test]
fn amending_takes_the_metadata_and_the_chosen_members() {
    for_each_pair(|kind, new, old, (case, ..)| {
        let is_taken = |name: &str| name.len().is_multiple_of(2);
        let members = |object: &dyn Object| object.tree().as_object().unwrap().clone().into_iter();
        let taken = members(&*new).filter(|(name, _)| name == "metadata" || is_taken(name));
        let kept = members(&*old).filter(|(name, _)| name != "metadata" && !is_taken(name));
        assert_eq!(kind.amend(&*old, new.tree(), &is_taken).tree(), taken.chain(kept).collect::<Value>(), "{case}");
    });
}

#[test]
fn a_row_has_a_cell_for_each_column() {
    for_each_pair(|kind, object, _, (case, ..)| {
        assert_eq!(kind.cells(&*object, Timestamp::UNIX_EPOCH).len(), kind.columns().len(), "{case}");
    });
}

#[test]
fn any_write_gets_a_verdict_that_names_fields() {
    for_each_pair(|kind, new, old, (case, profile, _)| {
        let parts = kind.rules().parts.iter().map(|part| part.name);
        let updates = ["", "status"].into_iter().chain(parts).map(|subresource| (subresource, Some(&*old)));
        for (subresource, old) in updates.chain([("", None)]) {
            let context = Context {
                profile,
                now: Timestamp::UNIX_EPOCH,
                user: &User::default(),
                subresource,
                allow_privileged: true,
            };
            let (mut object, mut errors) = (new.boxed_clone(), FieldErrors::default());
            kind.prepare(&mut *object, old, &context);
            kind.validate(&*object, old, &context, &mut errors);
            assert!(errors.iter().all(|error| !error.field.is_empty()), "{case}: {errors}");
            assert!(kind.warnings(&*object, old, &context).iter().all(|warning| !warning.is_empty()), "{case}");
        }
    });
}
