//! Agreement with the jsonschema crate on random schemas and values.

use jsonschema::Draft;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::*;

const NAMES: [&str; 4] = ["a", "b", "ab", "1"];
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const PATTERNS: [&str; 6] = ["^a", "b$", "^\\d+$", "^\\w{2}$", "[^a-b]", "\\s|^$"];

fn name() -> impl Strategy<Value = String> {
    select(&NAMES).prop_map(str::to_owned)
}

fn number() -> impl Strategy<Value = Value> {
    select(vec![json!(-1), json!(0), json!(0.3), json!(1), json!(1.0), json!(1.5), json!(2), json!(6), json!(u64::MAX)])
}

fn value() -> BoxedStrategy<Value> {
    let text = select(&["", "a", "ab", "12", "é٣", "a b", "10.0.0.1", "2024-01-31"]).prop_map(Value::from);
    let leaf = prop_oneof![number(), text, select(vec![json!(null), json!(true), json!(false)])];
    let nest = |inner: BoxedStrategy<Value>| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(name(), inner, 0..4).prop_map(Value::from_iter)
        ]
    };
    leaf.prop_recursive(3, 12, 3, nest).boxed()
}

type Keyword = BoxedStrategy<(&'static str, Value)>;

fn keyword(names: &'static [&'static str], argument: impl Strategy<Value: Into<Value>> + 'static) -> Keyword {
    (select(names), argument).prop_map(|(name, argument)| (name, argument.into())).boxed()
}

fn assertion() -> Keyword {
    prop_oneof![
        keyword(&["type"], subsequence(&TYPES, 1..5)),
        keyword(&["const"], value()),
        keyword(&["enum"], (number(), vec(value(), 1)).prop_map(|(number, list)| json!([number, "a", list]))),
        keyword(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], number()),
        keyword(&["multipleOf"], select(vec![json!(0.1), json!(0.5), json!(2), json!(3)])),
        keyword(&["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"], 0..3),
        keyword(&["pattern"], select(&PATTERNS)),
        keyword(&["format"], select(&["ipv4", "date", "hostname"])),
        keyword(&["uniqueItems"], any::<bool>()),
        keyword(&["required"], subsequence(&NAMES, 1..3)),
    ]
    .boxed()
}

/// `leaf` may be used in place of any schema.
fn schema(leaf: Value) -> impl Strategy<Value = Value> {
    let simple = prop_oneof![
        1 => select(vec![json!(true), json!(false), leaf]),
        4 => vec(assertion(), 1..3).prop_map(Value::from_iter),
    ];
    simple.prop_recursive(3, 24, 3, |inner| {
        let single = &["items", "additionalItems", "contains", "additionalProperties", "propertyNames", "not"];
        let dependency = prop_oneof![inner.clone(), subsequence(&NAMES, 1..3).prop_map(Value::from)];
        let applicator = prop_oneof![
            assertion(),
            keyword(single, inner.clone()),
            keyword(&["if", "then", "else"], inner.clone()),
            keyword(&["allOf", "anyOf", "oneOf", "items"], vec(inner.clone(), 1..4)),
            keyword(&["properties"], btree_map(name(), inner.clone(), 1..3).prop_map(Value::from_iter)),
            keyword(&["patternProperties"], btree_map(select(&PATTERNS), inner, 1..3).prop_map(Value::from_iter)),
            keyword(&["dependencies"], btree_map(name(), dependency, 1..3).prop_map(Value::from_iter)),
        ];
        vec(applicator, 1..5).prop_map(Value::from_iter)
    })
}

fn document() -> impl Strategy<Value = Value> {
    let root = schema(json!({"$ref": "#/definitions/shared", "type": "null"}));
    (root, schema(json!({"items": {"$ref": "#"}})))
        .prop_map(|(root, shared)| json!({"allOf": [root], "definitions": {"shared": shared}}))
}

fn is_accepted(schema: &JsonSchema, value: &Value, supplied: &[&str]) -> bool {
    findings(schema, value, supplied).iter().all(|line| line.starts_with("Undeclared") || line.starts_with("Misspelt"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_verdict_agrees_with_the_jsonschema_crate(document in document(), values in vec(value(), 12)) {
        let options = jsonschema::options().with_draft(Draft::Draft7).offline().should_validate_formats(true);
        let oracle = options.build(&document).unwrap();
        let schema = JsonSchema::draft7(document);
        for value in values {
            prop_assert_eq!(is_accepted(&schema, &value, &[]), oracle.is_valid(&value), "{} {}", schema.value(), value);
        }
    }

    #[test]
    fn a_valid_object_stays_so_if_a_field_is_supplied_later(
        document in document(),
        objects in vec(btree_map(select(&["a", "b", "ab"]), value(), 1..4), 6),
    ) {
        let schema = JsonSchema::draft7(document);
        for mut fields in objects {
            let is_valid = is_accepted(&schema, &Value::from_iter(fields.clone()), &[]);
            let (name, _) = fields.pop_first().unwrap();
            let rest = Value::from_iter(fields);
            prop_assert!(!is_valid || is_accepted(&schema, &rest, &[name]), "{} {} + {}", schema.value(), rest, name);
        }
    }
}
