//! The field numbers of `openapi.v2.Document`, as far as the documents here use them.

use super::EXTERNAL_DOCS;
use super::Shape::{self, Choice, Double, Each, Entries, Flag, In, Integer, Object, Text, Yaml};

pub(super) static DOCUMENT: Shape = Object(
    &[
        ("swagger", 1, &Text),
        ("info", 2, &Object(&[("title", 1, &Text), ("version", 2, &Text)], None)),
        ("paths", 8, &In(2, &Entries(&PATH_ITEM))),
        ("definitions", 9, &In(1, &Entries(&SCHEMA))),
        ("security", 12, &Each(&In(1, &Entries(&In(1, &Each(&Text)))))),
        ("securityDefinitions", 13, &In(1, &Entries(&In(2, &API_KEY)))),
    ],
    None,
);

static API_KEY: Shape = Object(&[("type", 1, &Text), ("name", 2, &Text), ("in", 3, &Text)], None);

static PATH_ITEM: Shape = Object(
    &[
        ("get", 2, &OPERATION),
        ("put", 3, &OPERATION),
        ("post", 4, &OPERATION),
        ("delete", 5, &OPERATION),
        ("options", 6, &OPERATION),
        ("head", 7, &OPERATION),
        ("patch", 8, &OPERATION),
        ("parameters", 9, &PARAMETERS),
    ],
    None,
);

static OPERATION: Shape = Object(
    &[
        ("tags", 1, &Each(&Text)),
        ("operationId", 5, &Text),
        ("produces", 6, &Each(&Text)),
        ("consumes", 7, &Each(&Text)),
        ("parameters", 8, &PARAMETERS),
        ("responses", 9, &In(1, &Entries(&In(1, &RESPONSE)))),
        ("schemes", 10, &Each(&Text)),
    ],
    Some(13),
);

static PARAMETERS: Shape = Each(&In(
    1,
    &Choice(|parameter| match parameter["in"].as_str() {
        Some("body") => &BODY_PARAMETER,
        Some("path") => &PATH_PARAMETER,
        _ => &QUERY_PARAMETER,
    }),
));

static BODY_PARAMETER: Shape =
    In(1, &Object(&[("name", 2, &Text), ("in", 3, &Text), ("required", 4, &Flag), ("schema", 5, &SCHEMA)], None));

static PATH_PARAMETER: Shape = In(
    2,
    &In(
        4,
        &Object(
            &[
                ("required", 1, &Flag),
                ("in", 2, &Text),
                ("name", 4, &Text),
                ("type", 5, &Text),
                ("uniqueItems", 19, &Flag),
            ],
            None,
        ),
    ),
);

static QUERY_PARAMETER: Shape = In(
    2,
    &In(3, &Object(&[("in", 2, &Text), ("name", 4, &Text), ("type", 6, &Text), ("uniqueItems", 20, &Flag)], None)),
);

static RESPONSE: Shape = Object(&[("description", 1, &Text), ("schema", 2, &In(1, &SCHEMA))], None);

static SCHEMA: Shape = Object(
    &[
        ("$ref", 1, &Text),
        ("format", 2, &Text),
        ("title", 3, &Text),
        ("description", 4, &Text),
        ("multipleOf", 6, &Double),
        ("maximum", 7, &Double),
        ("exclusiveMaximum", 8, &Flag),
        ("minimum", 9, &Double),
        ("exclusiveMinimum", 10, &Flag),
        ("maxLength", 11, &Integer),
        ("minLength", 12, &Integer),
        ("pattern", 13, &Text),
        ("maxItems", 14, &Integer),
        ("minItems", 15, &Integer),
        ("uniqueItems", 16, &Flag),
        ("maxProperties", 17, &Integer),
        ("minProperties", 18, &Integer),
        ("required", 19, &Each(&Text)),
        ("enum", 20, &Each(&Yaml)),
        ("additionalProperties", 21, &SCHEMA_OR_FLAG),
        ("type", 22, &In(1, &Text)),
        ("items", 23, &In(1, &SCHEMA)),
        ("properties", 25, &In(1, &Entries(&SCHEMA))),
        ("externalDocs", 29, &EXTERNAL_DOCS),
        ("example", 30, &Yaml),
    ],
    Some(31),
);

static SCHEMA_OR_FLAG: Shape = Choice(|value| if value.is_boolean() { &In(2, &Flag) } else { &IN_SCHEMA });

static IN_SCHEMA: Shape = In(1, &SCHEMA);
