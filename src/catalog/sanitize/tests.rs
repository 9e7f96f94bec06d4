use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

fn sanitized(source: &Value) -> Sanitized {
    sanitize(source, &|reference| source.pointer(reference.strip_prefix('#')?))
}

fn published(source: Value) -> Value {
    sanitized(&source).schema.to_openapi_v3()
}

#[test]
fn a_guarded_field_says_when_it_applies_and_shows_no_default_of_one_case() {
    let template =
        r#"parameter: {t: *"a" | "b", if t == "a" {size: *1 | int}, if t == "b" {size: *2 | int, claim: string}}"#;
    let fields = &published(cue::Template::parse(template).unwrap().translate().unwrap().schema.unwrap())["properties"];
    assert_eq!(fields["claim"]["description"], r#"Required when t is "b"."#);
    assert_eq!(fields["size"]["description"], r#"Used when t is "a". Used when t is "b"."#);
}

#[test]
fn fields_keep_their_types_defaults_enums_and_descriptions() {
    let source = json!({
        "required": ["mode", "undeclared"],
        "additionalProperties": false,
        "x-kubernetes-group-version-kind": 7,
        "properties": {
            "mode": {"enum": ["fast", "safe", null], "default": "safe", "description": "How to run"},
            "level": {"type": "integer", "enum": [1, 2], "minimum": 1, "maximum": 1e300},
            "hosts": {"type": "array", "default": ["a"], "items": {"type": ["string", "null"], "pattern": "^a"}},
            "labels": {"additionalProperties": {"type": "string"}},
            "anything": {"type": "array"},
        },
    });
    let expected = json!({
        "type": "object",
        "required": ["mode"],
        "properties": {
            "mode": {"type": "string", "enum": ["fast", "safe"], "default": "safe", "description": "How to run. Defaults to \"safe\"."},
            "level": {"type": "integer", "format": "int64", "minimum": 1, "description": "One of 1, 2. At least 1."},
            "hosts": {"type": "array", "description": "Defaults to [\"a\"].", "items": {"type": "string", "description": "Must match `^a`."}},
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
            "anything": {"type": "array", "items": {OPEN: true}},
        },
    });
    assert_eq!(published(source), expected);
    assert_eq!(published(expected["properties"]["mode"].clone()), expected["properties"]["mode"]);
}

#[test]
fn references_are_inlined_until_they_repeat() {
    let source = json!({
        "definitions": {"named": {"properties": {"name": {"type": "string"}}, "description": "General."}},
        "allOf": [{"$ref": "#/definitions/named"}, {"required": ["name"]}],
        "properties": {
            "owner": {"$ref": "#/definitions/named", "description": "Particular."},
            "parent": {"$ref": "#"},
            "lost": {"$ref": "#/definitions/none"},
        },
    });
    let schema = published(source);
    assert_eq!(schema["required"], json!(["name"]));
    let fields = &schema["properties"];
    assert_eq!(fields["owner"]["description"], "Particular.");
    assert_eq!(fields["owner"]["properties"]["name"], fields["name"]);
    assert_eq!(fields["parent"], json!({OPEN: true, "description": "It repeats a structure that it is part of."}));
    assert_eq!(fields["lost"][OPEN], true);
}

#[test]
fn alternatives_show_all_that_they_allow() {
    let constants =
        published(json!({"oneOf": [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}, {"type": "null"}]}));
    assert_eq!(constants, json!({"type": "string", "enum": ["a", "b"]}));
    assert_eq!(published(json!({"type": ["string", "integer"]}))["x-kubernetes-int-or-string"], true);
    let mixed = published(json!({"anyOf": [{"type": "number"}, {"type": "object", "properties": {"a": true}}]}));
    assert_eq!(
        mixed,
        json!({OPEN: true, "description": "May be a number or an object.", "properties": {"a": {OPEN: true}}})
    );

    let variants = published(json!({
        "properties": {"kind": {"enum": ["disk", "memory"]}},
        "oneOf": [
            {"required": ["kind", "path"], "properties": {"kind": {"const": "disk"}, "path": {"type": "string"}}},
            {"required": ["kind"]},
        ],
        "if": {"required": ["path"]},
        "then": {"properties": {"sync": {"type": "boolean"}}},
    }));
    let fields = json!({"kind": {"type": "string", "enum": ["disk", "memory"]}, "path": {"type": "string"}, "sync": {"type": "boolean"}});
    assert_eq!(variants, json!({"type": "object", "required": ["kind"], "properties": fields}));
}

#[test]
fn text_that_yaml_cannot_hold_is_left_out() {
    let long = "k".repeat(2000);
    let schema = published(json!({
        "description": "a\u{7f}b\u{fffe}c\nd",
        "properties": {"": {}, "$ref": {}, "a\u{85}": {}, long: {}, "a/b~ é": {"enum": ["\u{9f}"], "default": "\u{9f}"}},
    }));
    assert_eq!(schema["description"], "a b c\nd. It has fields whose names cannot be shown here.");
    let field = json!({"type": "string", "nullable": true, "description": "One of \" \". Defaults to \" \"."});
    assert_eq!((&schema["properties"], &schema[OPEN]), (&json!({"a/b~ é": field}), &json!(true)));
}

#[test]
fn a_schema_that_expands_without_end_is_cut_short() {
    let levels = |level: fn(Value) -> Value| {
        let definitions =
            (0..200).map(|index| (index.to_string(), level(json!({"$ref": format!("#/d/{}", index + 1)}))));
        published(json!({"d": definitions.collect::<Value>(), "$ref": "#/d/0"}))
    };
    let wide = levels(|next| json!({"properties": {"a": next, "b": next}}));
    let deepest = wide.pointer(&"/properties/a".repeat(8)).unwrap();
    assert_eq!(deepest["description"], "Its contents are too large or too deep to show here.");
    let endless = levels(|next| json!({"allOf": [next, next]}));
    assert_eq!(endless, json!({OPEN: true, "description": "Its schema is too large to show here."}));
    assert_eq!(levels(|next| next)["description"], "It is nested too deeply to show here.");
}

/// Generates schemas of any shape, valid or not.
fn any_schema() -> impl Strategy<Value = Value> {
    let scalars = json!([
        null,
        true,
        false,
        0,
        -1,
        0.5,
        1e308,
        u64::MAX,
        "",
        "\u{7f}",
        "#",
        "#/items",
        "#/properties/a",
        "object",
        "array",
        "string",
        "integer",
        "number",
        "null",
        "int-or-string"
    ]);
    let keys = "type properties properties additionalProperties patternProperties items items allOf anyOf oneOf if then \
        $ref enum const default description required minimum maxLength pattern format a b x-kubernetes-list-type \
        x-kubernetes-preserve-unknown-fields";
    let key = prop::sample::select(keys.split(' ').collect::<Vec<_>>());
    prop::sample::select(scalars.as_array().unwrap().clone()).prop_recursive(7, 200, 6, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            5 => prop::collection::vec((key.clone(), inner), 0..7).prop_map(Value::from_iter),
        ]
    })
}

fn assert_structural(schema: &Value) {
    let keywords = schema.as_object().unwrap();
    let allowed = "type description default enum format minimum maximum minLength maxLength required nullable properties \
        items additionalProperties anyOf x-kubernetes-int-or-string x-kubernetes-preserve-unknown-fields";
    assert!(keywords.keys().all(|key| allowed.split(' ').any(|name| name == key)), "{schema}");
    assert!(schema["type"].is_string() || schema[OPEN] == true || schema["x-kubernetes-int-or-string"] == true);
    assert!(schema["type"] != "array" || schema["items"].is_object());
    assert!(!(keywords.contains_key("properties") && keywords.contains_key("additionalProperties")));
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(schema.get("items")).chain(schema.get("additionalProperties")).for_each(assert_structural);
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_result_is_structural(source in any_schema()) {
        let Sanitized { schema, bytes } = sanitized(&source);
        for published in [schema.to_openapi_v3(), schema.to_openapi_v2()] {
            assert_structural(&published);
            let text = published.to_string();
            prop_assert!(!text.contains('\u{7f}'), "{}", text);
            prop_assert!(text.len() <= 4 * bytes, "{} bytes were counted for {}", bytes, text);
            serde_json::from_value::<openapiv3::Schema>(published).unwrap();
        }
    }
}

#[test]
fn fuzz_sanitizing() {
    let seeds = [
        json!({"definitions": {"a": {"properties": {"b": {"$ref": "#"}}}}, "allOf": [{"$ref": "#/definitions/a"}]}),
        json!({"required": ["a"], "properties": {"a": {"enum": ["x", 1], "default": "x", "description": "A"}}}),
        json!({"oneOf": [{"items": [{"minimum": 1}]}, {"type": ["string"], "pattern": "a"}], "if": {}, "then": {}}),
    ];
    let tokens = "type properties additionalProperties patternProperties items allOf anyOf else $ref # const default \
        maxLength format object array integer int-or-string x-kubernetes-preserve-unknown-fields";
    fuzz::Fuzzer::new(seeds.map(|seed| seed.to_string()), tokens).max_bytes(256 << 10).short_run(500).json(|source| {
        let Sanitized { schema, bytes } = sanitized(&source);
        let published = schema.to_openapi_v3();
        assert_structural(&published);
        assert!(bytes <= MAX_SCHEMA_BYTES && published.to_string().len() <= 4 * bytes + 200);
        published["type"].is_string()
    });
}
