//! The field numbers of `openapi.v3.Document`, as far as the documents here use them.

use serde_json::Value;

use super::EXTERNAL_DOCS;
use super::Shape::{self, Choice, Double, Each, Entries, Flag, In, Integer, Object, Text, Yaml};

pub(super) static DOCUMENT: Shape = Object(
    &[
        ("openapi", 1, &Text),
        ("info", 2, &Object(&[("title", 1, &Text), ("version", 6, &Text)], None)),
        ("paths", 4, &In(1, &Entries(&PATH_ITEM))),
        ("components", 5, &COMPONENTS),
    ],
    None,
);

static COMPONENTS: Shape = Object(
    &[("schemas", 1, &In(1, &Entries(&SCHEMA))), ("securitySchemes", 7, &In(1, &Entries(&In(1, &API_KEY))))],
    None,
);

static API_KEY: Shape = Object(&[("type", 1, &Text), ("name", 3, &Text), ("in", 4, &Text)], None);

static PATH_ITEM: Shape = Object(
    &[
        ("get", 4, &OPERATION),
        ("put", 5, &OPERATION),
        ("post", 6, &OPERATION),
        ("delete", 7, &OPERATION),
        ("options", 8, &OPERATION),
        ("head", 9, &OPERATION),
        ("patch", 10, &OPERATION),
        ("parameters", 13, &Each(&In(1, &PARAMETER))),
    ],
    None,
);

static OPERATION: Shape = Object(
    &[
        ("tags", 1, &Each(&Text)),
        ("operationId", 5, &Text),
        ("parameters", 6, &Each(&In(1, &PARAMETER))),
        ("requestBody", 7, &In(1, &REQUEST)),
        ("responses", 8, &In(2, &Entries(&In(1, &RESPONSE)))),
    ],
    Some(13),
);

static PARAMETER: Shape =
    Object(&[("name", 1, &Text), ("in", 2, &Text), ("required", 4, &Flag), ("schema", 10, &SCHEMA)], None);

static REQUEST: Shape = Object(&[("content", 2, &CONTENT), ("required", 3, &Flag)], None);

static RESPONSE: Shape = Object(&[("description", 1, &Text), ("content", 3, &CONTENT)], None);

static CONTENT: Shape = In(1, &Entries(&Object(&[("schema", 1, &SCHEMA)], None)));

static SCHEMA: Shape = Choice(|schema| if schema.get("$ref").is_some() { &REFERENCE } else { &IN_KEYWORDS });

static REFERENCE: Shape = In(2, &Object(&[("$ref", 1, &Text)], None));

static IN_KEYWORDS: Shape = In(1, &KEYWORDS);

static KEYWORDS: Shape = Object(
    &[
        ("nullable", 1, &Flag),
        ("externalDocs", 6, &EXTERNAL_DOCS),
        ("example", 7, &Yaml),
        ("title", 9, &Text),
        ("multipleOf", 10, &Double),
        ("maximum", 11, &Double),
        ("exclusiveMaximum", 12, &Flag),
        ("minimum", 13, &Double),
        ("exclusiveMinimum", 14, &Flag),
        ("maxLength", 15, &Integer),
        ("minLength", 16, &Integer),
        ("pattern", 17, &Text),
        ("maxItems", 18, &Integer),
        ("minItems", 19, &Integer),
        ("uniqueItems", 20, &Flag),
        ("maxProperties", 21, &Integer),
        ("minProperties", 22, &Integer),
        ("required", 23, &Each(&Text)),
        ("enum", 24, &Each(&Yaml)),
        ("type", 25, &Text),
        ("allOf", 26, &Each(&SCHEMA)),
        ("oneOf", 27, &Each(&SCHEMA)),
        ("anyOf", 28, &Each(&SCHEMA)),
        ("not", 29, &KEYWORDS),
        ("items", 30, &IN_SCHEMA),
        ("properties", 31, &In(1, &Entries(&SCHEMA))),
        ("additionalProperties", 32, &SCHEMA_OR_FLAG),
        ("default", 33, &DEFAULT),
        ("description", 34, &Text),
        ("format", 35, &Text),
    ],
    Some(36),
);

static SCHEMA_OR_FLAG: Shape = Choice(|value| if value.is_boolean() { &In(2, &Flag) } else { &IN_SCHEMA });

static IN_SCHEMA: Shape = In(1, &SCHEMA);

/// The message has room for scalars only.
static DEFAULT: Shape = Choice(|value| match value {
    Value::Number(_) => &In(1, &Double),
    Value::Bool(_) => &In(2, &Flag),
    Value::String(_) => &In(3, &Text),
    _ => &Object(&[], None),
});
