mod bounds;
mod evaluation;
mod fuzz;

use machinery::budget::Budget;
use machinery::json_schema::{Finding, FindingKind, JsonSchema};
use serde_json::{Value, json};

use super::{Error, IMMUTABLE, Template, Translation};

const CASES: &str = include_str!("cases.txt");

fn translate(template: &str) -> Result<Translation, Error> {
    Template::parse(template)?.translate()
}

fn schema(template: &str) -> Value {
    translate(template).unwrap().schema.unwrap()
}

fn findings(schema: &Value, properties: &Value) -> Vec<Finding> {
    JsonSchema::draft7(schema.clone()).check(properties, &[], &mut Budget::new(1_000_000)).unwrap()
}

/// Yields each template with the lines that follow it.
fn cases() -> impl Iterator<Item = (String, Vec<&'static str>)> {
    CASES.split("\n\n").skip(1).map(|case| {
        let is_expectation = |line: &&str| ["+ ", "- ", "~ ", "? ", "! "].iter().any(|sign| line.starts_with(sign));
        let (expectations, template): (Vec<_>, Vec<_>) = case.lines().partition(is_expectation);
        (template.join("\n"), expectations)
    })
}

#[test]
fn schemas_agree_with_cue() {
    for (template, expectations) in cases() {
        let translation = translate(&template).unwrap_or_else(|error| panic!("{error} in\n{template}"));
        let schema = translation.schema.unwrap();
        let mut gaps = Vec::new();
        for (sign, text) in expectations.iter().map(|line| line.split_once(' ').unwrap()) {
            if sign == "!" {
                gaps.push(text);
                continue;
            }
            let found = findings(&schema, &text.parse().unwrap());
            let verdict = match found.first().map(|finding| finding.flaw) {
                None => "+~",
                Some(FindingKind::Undeclared | FindingKind::Misspelt) => "?",
                Some(_) => "-",
            };
            assert!(verdict.contains(sign), "{sign} {text} gives {found:?} for\n{template}\n{schema}");
        }
        assert_eq!(Vec::from_iter(translation.gaps.iter().map(|gap| gap.path.to_string())), gaps, "{template}");
    }
}

#[test]
fn comments_and_defaults_annotate_fields() {
    let template = r#"
        parameter: {
            // Not shown.
            // +usage=What to run,
            // with its tag
            // +short=i
            // +immutable
            image: string

            // Not attached.

            pull: *"Always" | "Never" // +immutable
            // Plain words.
            exec?: command: *["sh"] | [...string]
        }"#;
    let command = json!({"type": "array", "items": {"type": "string"}, "default": ["sh"]});
    let properties = json!({
        "image": {"type": "string", "description": "What to run,\nwith its tag", IMMUTABLE: true},
        "pull": {"type": "string", "enum": ["Always", "Never"], "default": "Always", IMMUTABLE: true},
        "exec": {"type": "object", "description": "Plain words.", "properties": {"command": command}},
    });
    assert_eq!(schema(template), json!({"type": "object", "properties": properties, "required": ["image"]}));
}

#[test]
fn a_message_names_the_guard() {
    let schema = schema(r#"#A: {t: *"a" | "b", if t == "a" {x: int}, if t == "b" {y?: int}}, parameter: #A"#);
    let messages = Vec::from_iter(findings(&schema, &json!({"y": 1})).into_iter().map(|finding| finding.message));
    assert_eq!(messages, [r#"is required when t is "a""#, r#"is not allowed when t is not "b""#]);
}

#[test]
fn a_message_leaves_out_the_guards_that_do_not_matter() {
    let schema = schema("parameter: {a: *false | bool, b: *false | bool, if a {c: x: int}, if b {c: y: int}}");
    assert_eq!(findings(&schema, &json!({"b": true}))[0].message, "is required when b is true");
}

#[test]
fn a_template_may_have_no_parameter() {
    for template in ["", "// nothing", "output: parameter: 1\nif true {x: 1}"] {
        assert!(translate(template).unwrap().schema.is_none());
    }
}

#[test]
fn syntax_errors_say_where() {
    for (template, message) in [
        ("a: {\n\tb: 1\n", "line 3, column 1: expected `}`, but found the end of the template"),
        ("a: 1 b: 2", "line 1, column 6: expected `,` or `}`, but found `b`"),
        ("a: 1\n}", "line 2, column 1: expected a field, but found `}`"),
        ("é: \"x\ny\"", "line 1, column 4: the string does not end"),
        (r#"a: "\d""#, r"line 1, column 4: the string has an unknown escape sequence; a backslash is written as `\\`"),
        ("a: 1 % 2", "line 1, column 6: the character '%' has no meaning here"),
        ("a.b: 1", "line 1, column 4: what precedes `:` is not a field's name"),
        ("for x on y {}", "line 1, column 7: expected `in`, but found `on`"),
        ("a: int\n| string", "line 2, column 1: expected a value, but found `|`"),
    ] {
        let error = translate(template).unwrap_err();
        assert!(error.is_certain());
        assert_eq!(error.to_string(), message);
    }
    assert!(matches!(translate("a: let b = 1, 2"), Err(Error::Unsupported { .. })));
}
