#![expect(dead_code, reason = "these types exist only for their schemas")]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::Nulls;
use super::Schema;
use super::declare::{AnyCase, AnyJson, AnyObject, Either, IntOrString, Time};
use crate::field::{Faults, Node};

const COLOUR: AnyCase = AnyCase { names: &["Red", "Grey"], aliases: &[("gray", "Grey")] };

/// A thing.
#[derive(JsonSchema)]
struct Widget {
    spec: Spec,
}

#[derive(JsonSchema)]
struct Spec {
    /// Its
    /// colour.
    #[schemars(transform = COLOUR.only(), extend("default" = "Red"))]
    colour: Option<String>,
    size: Option<Size>,
    #[schemars(range(min = 1, max = 9))]
    count: Option<i32>,
    small: Option<i32>,
    large: Option<i64>,
    #[schemars(length(min = 1, max = 3), regex(pattern = "^[a-z]*$"))]
    code: Option<String>,
    at: Option<Time>,
    port: Option<IntOrString>,
    any: Option<AnyJson>,
    embedded: Option<AnyObject>,
    #[schemars(length(min = 1), extend("x-kubernetes-list-type" = "set"))]
    tags: Option<Vec<String>>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    parts: Option<Vec<Part>>,
    named: Option<BTreeMap<String, Part>>,
    dialect: Option<Either<Vec<Part>, Either<String, AnyObject>>>,
}

#[derive(JsonSchema)]
enum Size {
    Small,
    Large,
}

#[derive(JsonSchema)]
struct Part {
    name: String,
    #[schemars(extend("default" = 1))]
    weight: Option<i32>,
}

fn widget() -> Schema {
    Schema::of_kind::<Widget>().unwrap()
}

fn faults(object: &Value) -> Vec<String> {
    let mut faults = Faults::default();
    widget().validate(Node::root(object), &mut faults);
    faults.into_vec().iter().map(ToString::to_string).collect()
}

#[test]
fn pruning_drops_unknown_fields_and_nulls_but_keeps_free_form_json() {
    let free = json!({"x": null, "y": {"z": 1}});
    let mut object = json!({
        "metadata": {"creationTimestamp": null, "nmae": "a", "labels": {"a": null}},
        "spec": {"any": free, "embedded": free, "code": {"x": 1}, "size": null, "tags": [null],
                 "named": {"a": {"x": 1}}, "dialect": [{"name": "a", "x": 1}]},
    });
    let unknown = widget().prune(&mut object, Nulls::Drop);
    assert_eq!(
        Vec::from_iter(unknown.iter().map(ToString::to_string)),
        ["metadata.nmae", "spec.dialect[0].x", "spec.named.a.x"]
    );
    let spec = json!({"any": free, "embedded": free, "code": {"x": 1}, "tags": [null],
                      "named": {"a": {}}, "dialect": [{"name": "a"}]});
    assert_eq!(object, json!({"metadata": {"labels": {}}, "spec": spec}));
}

#[test]
fn at_most_100_unknown_fields_are_reported() {
    let mut object: Value = (0..1000).map(|index| (index.to_string(), 1)).collect();
    assert_eq!(widget().prune(&mut object, Nulls::Drop).len(), 100);
    assert_eq!(object, json!({}));
}

#[test]
fn defaults_are_set_wherever_the_parent_exists() {
    let mut object = json!({"spec": {"parts": [{"weight": 0}, 7], "named": {"a": {}}, "dialect": [{}]}});
    widget().apply_defaults(&mut object);
    let spec = json!({"colour": "Red", "parts": [{"weight": 0}, 7], "named": {"a": {"weight": 1}}, "dialect": [{"weight": 1}]});
    assert_eq!(object, json!({"spec": spec}));
}

#[test]
fn valid_values_pass() {
    let spec = json!({
        "colour": "GRAY", "size": "Small", "count": 9.0, "large": i64::MAX, "code": "abc", "port": "http",
        "at": "2020-02-29T10:00:00.5+08:00", "any": [null], "dialect": {"x": 1}, "tags": ["a", "b"],
        "embedded": {"apiVersion": "v1", "kind": "Pod"},
    });
    assert_eq!(faults(&json!({"metadata": {"finalizers": ["a", "a"]}, "spec": spec})), [""; 0]);
}

#[test]
fn each_mistake_is_one_fault_in_kubernetes_words() {
    let cases = [
        (json!({"colour": "blue"}), r#"spec.colour: Unsupported value: "blue": supported values: "Red", "Grey""#),
        (json!({"size": "small"}), r#"spec.size: Unsupported value: "small": supported values: "Small", "Large""#),
        (json!({"count": 0}), "spec.count: Invalid value: 0: spec.count in body should be greater than or equal to 1"),
        (json!({"count": 10}), "should be less than or equal to 9"),
        (json!({"count": 1.5}), r#"spec.count in body must be of type integer: "number""#),
        (json!({"small": 1_i64 << 31}), "should be less than or equal to 2147483647"),
        (json!({"large": 1_u64 << 63}), "should be less than or equal to 9223372036854775807"),
        (json!({"code": ""}), "should be at least 1 chars long"),
        (json!({"code": "ABCD"}), "spec.code: Too long: may not be more than 3 bytes"),
        (json!({"code": "A"}), "should match '^[a-z]*$'"),
        (json!({"at": "2021-02-29T10:00:00Z"}), r#"must be of type date-time: "2021-02-29T10:00:00Z""#),
        (json!({"at": "2021-02-01 10:00:00Z"}), r#"must be of type date-time: "2021-02-01 10:00:00Z""#),
        (json!({"port": true}), r#"must be of type integer,string: "boolean""#),
        (json!({"tags": []}), "should have at least 1 items"),
        (json!({"tags": [null]}), r#"spec.tags[0] in body must be of type string: "null""#),
        (json!({"tags": ["a", "a"]}), r#"spec.tags[1]: Duplicate value: "a""#),
        (json!({"parts": [{"name": "a"}, {"name": "a"}]}), r#"spec.parts[1]: Duplicate value: {"name":"a"}"#),
        (json!({"named": {"a": {}}}), "spec.named.a.name: Required value"),
        (json!({"dialect": [{}]}), "spec.dialect[0].name: Required value"),
        (json!({"dialect": 1}), r#"must be of type array,string,object: "integer""#),
    ];
    for (spec, ending) in cases {
        let faults = faults(&json!({"spec": spec}));
        assert!(matches!(faults.as_slice(), [fault] if fault.ends_with(ending)), "{spec}: {faults:?}");
    }
}

#[test]
fn a_value_of_the_wrong_type_also_gets_the_enum_error() {
    assert_eq!(
        faults(&json!({"spec": {"size": true}})),
        [
            r#"spec.size: Invalid value: "boolean": spec.size in body must be of type string: "boolean""#,
            r#"spec.size: Unsupported value: true: supported values: "Small", "Large""#,
        ]
    );
}

#[test]
fn v3_keeps_what_explain_needs_and_v2_drops_what_clients_would_enforce() {
    let v3 = &widget().to_openapi_v3()["properties"]["spec"]["properties"];
    let v2 = &widget().to_openapi_v2()["properties"]["spec"]["properties"];
    let description = r#"Its colour. One of Red, Grey, in any letter case. Defaults to "Red"."#;
    assert_eq!(v3["colour"], json!({"type": "string", "default": "Red", "description": description}));
    assert_eq!(v2["colour"], json!({"type": "string", "description": description}));
    assert_eq!(v3["size"], json!({"type": "string", "enum": ["Small", "Large"]}));
    assert_eq!(v3["dialect"], json!({"x-kubernetes-preserve-unknown-fields": true, "items": v3["parts"]["items"]}));
    assert_eq!(v2["dialect"], json!({"x-kubernetes-preserve-unknown-fields": true}));
    assert_eq!(v2["port"], json!({"x-kubernetes-int-or-string": true}));
    assert_eq!((&v3["embedded"]["type"], &v2["embedded"]["type"]), (&json!("object"), &Value::Null));
    assert_eq!(v2["parts"]["x-kubernetes-list-map-keys"], json!(["name"]));
}

#[test]
fn declarations_that_cannot_be_enforced_are_refused() {
    #[derive(JsonSchema)]
    struct BadDefault {
        #[schemars(extend("default" = "one"))]
        count: Option<i32>,
    }
    #[derive(JsonSchema)]
    struct Recursive {
        children: Vec<Recursive>,
    }
    #[derive(JsonSchema)]
    struct UnknownKeyword {
        #[schemars(extend("multipleOf" = 2))]
        count: i32,
    }
    let error = Schema::of::<BadDefault>().unwrap_err().to_string();
    assert_eq!(error, "cannot compile the schema of BadDefault.count: the default is not a valid value");
    assert!(Schema::of::<Recursive>().is_err());
    assert!(Schema::of::<UnknownKeyword>().is_err());
    assert!(Schema::of::<Either<i32, f64>>().is_err());
}
