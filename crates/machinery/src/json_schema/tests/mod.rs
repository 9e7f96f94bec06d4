mod limits;
mod oracle;

use serde_json::{Value, json};

use super::*;

const LARGE_BUDGET: u64 = 10_000_000;

/// Returns each finding as `FindingKind path: message`. Paths have dots between their steps.
fn findings(schema: &JsonSchema, value: &Value, supplied: &[&str]) -> Vec<String> {
    let step = |text: &str| text.parse().map_or_else(|_| Step::Field(text.to_owned()), Step::Index);
    let supplied: Vec<Vec<Step>> = supplied.iter().map(|path| path.split('.').map(step).collect()).collect();
    let step_text = |step: &Step| match step {
        Step::Field(name) => name.clone(),
        Step::Index(index) => index.to_string(),
    };
    let line = |Finding { at, flaw, message }: &Finding| {
        format!("{flaw:?} {}: {message}", at.iter().map(step_text).collect::<Vec<_>>().join("."))
    };
    schema.check(value, &supplied, &mut Budget::new(LARGE_BUDGET)).unwrap().iter().map(line).collect()
}

/// Runs a table. A line is a schema, or an indented case for the schema above: a value, then any
/// supplied paths after ` + `, then each finding after ` => `.
fn run(table: &str, dialect: fn(Value) -> JsonSchema) {
    let mut schema = dialect(json!(false));
    let mut wrong = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some(case) = line.strip_prefix("  ") else {
            schema = dialect(serde_json::from_str(line).expect(line));
            continue;
        };
        let mut parts = case.split(" => ");
        let mut input = parts.next().unwrap().split(" + ");
        let value = serde_json::from_str(input.next().unwrap()).expect(line);
        let found = findings(&schema, &value, &input.collect::<Vec<_>>());
        if !parts.eq(&found) {
            wrong.push(format!("{}\n{line}\n  found: {}", schema.value(), found.join(" => ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn draft7_values_give_the_findings_in_the_table() {
    run(include_str!("draft7.txt"), JsonSchema::draft7);
}

#[test]
fn kubernetes_values_give_the_findings_in_the_table() {
    run(include_str!("kubernetes.txt"), JsonSchema::kubernetes);
}

#[test]
fn a_property_is_found_through_references_and_keeps_its_document() {
    let schema = JsonSchema::draft7(json!({
        "allOf": [{"$ref": "#"}, {"$ref": "#/definitions/a~1b"}],
        "definitions": {"a/b": {"properties": {"spec": {"$ref": "#/definitions/port"}}}, "port": {"maximum": 9}},
    }));
    let spec = schema.property("spec").unwrap();
    assert_eq!(spec.value(), &json!({"$ref": "#/definitions/port"}));
    assert_eq!(spec.follow("#/definitions/port"), Some(&json!({"maximum": 9})));
    assert_eq!(findings(&spec, &json!(10), &[]), ["Invalid : must be at most 9, not 10"]);
    assert!(schema.property("status").is_none());
}

#[test]
fn undeclared_fields_take_only_the_room_that_is_left() {
    let schema = JsonSchema::draft7(json!({"properties": {"z": {"items": {"type": "string"}}}}));
    for (wrong, undeclared) in [(3, 97), (200, 0)] {
        let mut value: Value = (0..200).map(|number| (format!("a{number}"), 0)).collect();
        value["z"] = json!(vec![0; wrong]);
        let found = findings(&schema, &value, &[]);
        assert_eq!(found.len(), MAX_FINDINGS);
        assert_eq!(
            found.iter().filter(|line| line.starts_with("Undeclared") || line.starts_with("Misspelt")).count(),
            undeclared
        );
    }
}
