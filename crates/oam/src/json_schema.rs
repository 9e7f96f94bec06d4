//! The JSON Schemas that Traits and WorkloadTypes carry as text.
//!
//! These schemas come from users, so compiling one reads no file or network and takes bounded work. The jsonschema
//! crate only decides whether a schema may be stored. That crate cannot bound an evaluation, so values are checked by
//! `machinery::json_schema`.

use std::fmt;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, ReferencingError, ValidationError};
use machinery::budget::Budget;
use machinery::decode::stored_json;
use machinery::field::{Faults, Node, shorten};
use machinery::json_schema::{JsonSchema, compile_draft7_pattern};
use machinery::regex::{self, PatternError};
use serde_json::Value;

const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 48;
const MAX_REFERENCES: usize = 256;
const MAX_PATTERNS: usize = 128;
/// This limit and `MAX_COSTLY_PIECES` bound the parsing of all patterns together, which happens before any limit on
/// their compiled size applies.
const MAX_PATTERN_BYTES: usize = 32 << 10;
const MAX_COSTLY_PIECES: usize = 128;
/// The compiler follows references by recursion, so the depths at which they stand can add up.
const MAX_SUMMED_REFERENCE_DEPTH: usize = 2048;
/// The compiler's stack is several times what the deepest references need. Only the pages that are used take memory.
const COMPILER_STACK_BYTES: usize = 128 << 20;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;
/// The memory for compiled patterns, which is shared evenly among the patterns of a schema.
const COMPILED_PATTERNS_BUDGET_BYTES: usize = 4 << 20;
/// This many steps are enough to compile the patterns of a schema that is within the other limits.
const PATTERN_CHECK_STEPS: u64 = 2_000_000;
/// The keywords of draft-07 whose value is a schema, or a list of schemas.
const SUBSCHEMA_KEYWORDS: [&str; 12] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "propertyNames",
    "then",
];

/// Returns the draft-07 schema in a string if it compiles, and otherwise reports why it does not. Blank text counts as
/// no schema.
pub fn validate(source: Node<'_>, faults: &mut Faults) -> Option<Value> {
    let text = source.as_str().filter(|text| !text.trim().is_empty())?;
    if text.len() > MAX_BYTES {
        faults.too_long(source.path, MAX_BYTES);
        return None;
    }
    let document = parse(source, text, faults)?;
    let mut size = SchemaSize::default();
    if let Err(excess) = size.add(&document, 0) {
        faults.forbidden(source.path, excess);
        return None;
    }
    let pattern_bytes = MAX_COMPILED_PATTERN_BYTES.min(COMPILED_PATTERNS_BUDGET_BYTES / size.patterns.max(1));
    let compile = || {
        let options = jsonschema::options().with_draft(Draft::Draft7).offline();
        options.with_pattern_options(PatternOptions::regex().size_limit(pattern_bytes)).build(&document).map(drop)
    };
    let compiled = std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
        let compiler = builder.spawn_scoped(scope, compile).ok()?;
        compiler.join().ok()
    });
    match compiled {
        Some(Ok(())) => {
            warn_of_unenforced_patterns(source, &document, faults);
            return Some(document);
        }
        Some(Err(error)) => report(source, &error, faults),
        None => faults.forbidden(source.path, "the server failed to compile the schema"),
    }
    None
}

/// Reads the schema in stored text, without the cost of compiling it. Returns `None` for text that is blank, is not
/// JSON, or exceeds a limit.
pub fn read(text: &str) -> Option<JsonSchema> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let document = stored_json(&blank_trailing_commas(text).0).ok()?;
    SchemaSize::default().add(&document, 0).ok()?;
    Some(JsonSchema::draft7(document))
}

/// Returns a schema's text without the trailing commas that are tolerated in it.
pub fn as_json(text: &str) -> String {
    String::from_utf8_lossy(&blank_trailing_commas(text).0).into_owned()
}

fn parse(source: Node<'_>, text: &str, faults: &mut Faults) -> Option<Value> {
    let (json, first_comma) = blank_trailing_commas(text);
    match stored_json(&json) {
        Ok(document) => {
            if let Some(line) = first_comma {
                faults.warn(source.path, format_args!("the trailing comma on line {line} is not JSON, and is ignored"));
            }
            Some(document)
        }
        Err(error) => {
            report_syntax(source, text, &error, faults);
            None
        }
    }
}

fn report_syntax(source: Node<'_>, text: &str, error: &serde_json::Error, faults: &mut Faults) {
    let message = error.to_string();
    let mut problem = message.split(" at line ").next().unwrap_or_default();
    // serde_json reports column 0 for the line break that ends the previous line.
    let line_number = if error.column() == 0 { error.line().saturating_sub(1) } else { error.line() };
    let line = text.lines().nth(line_number.saturating_sub(1)).unwrap_or_default();
    let column = if error.column() == 0 { line.len() + 1 } else { error.column() };
    if error.column() == 0 && !error.is_eof() {
        problem = "a string has no closing quote";
    }
    let detail = format_args!("the schema is not JSON: {problem} at line {line_number} column {column}");
    faults.invalid(source.path, &line.trim().into(), detail);
}

/// Replaces trailing commas with spaces, which keeps every position. Also returns the line of the first such comma.
fn blank_trailing_commas(text: &str) -> (Vec<u8>, Option<usize>) {
    let mut json = text.as_bytes().to_vec();
    let mut in_string = false;
    let mut escaped = false;
    let mut previous = b'[';
    let mut line = 1;
    let mut first_line = None;
    let mut open_comma: Option<(&mut u8, usize)> = None;
    for slot in &mut json {
        let byte = *slot;
        line += usize::from(byte == b'\n');
        if in_string {
            in_string = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
        } else if !byte.is_ascii_whitespace() {
            match (byte, open_comma.take()) {
                (b'}' | b']', Some((comma, comma_line))) => {
                    *comma = b' ';
                    first_line.get_or_insert(comma_line);
                }
                (b',', _) if !b"[{,:".contains(&previous) => open_comma = Some((slot, line)),
                _ => in_string = byte == b'"',
            }
            previous = byte;
        }
    }
    (json, first_line)
}

struct LimitExceeded {
    limit: usize,
    what: &'static str,
}

impl fmt::Display for LimitExceeded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "a schema may not have more than {} {}", self.limit, self.what)
    }
}

/// Counts the things that make a schema costly for the jsonschema crate to compile.
#[derive(Default)]
struct SchemaSize {
    references: usize,
    reference_depths: usize,
    patterns: usize,
    pattern_bytes: usize,
    costly_pieces: usize,
}

impl SchemaSize {
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), LimitExceeded> {
        if value.get("$ref").is_some_and(Value::is_string) {
            self.references += 1;
            self.reference_depths += depth;
        }
        for pattern in own_patterns(value) {
            self.patterns += 1;
            self.pattern_bytes += pattern.len();
            self.costly_pieces += regex::costly_pieces(pattern);
        }
        let limits = [
            (depth, MAX_DEPTH, "levels of nesting"),
            (self.references, MAX_REFERENCES, "uses of $ref"),
            (self.reference_depths, MAX_SUMMED_REFERENCE_DEPTH, "levels of nesting, summed over its uses of $ref"),
            (self.patterns, MAX_PATTERNS, "patterns"),
            (self.pattern_bytes, MAX_PATTERN_BYTES, "bytes of patterns"),
            (
                self.costly_pieces,
                MAX_COSTLY_PIECES,
                r"costly pieces in patterns: \p, \P, \b, \c, \k, \0, or a class that ignores case",
            ),
        ];
        if let Some((_, limit, what)) = limits.into_iter().find(|(used, limit, _)| used > limit) {
            return Err(LimitExceeded { limit, what });
        }
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.add(item, depth + 1)),
            Value::Object(fields) => fields.values().try_for_each(|field| self.add(field, depth + 1)),
            _ => Ok(()),
        }
    }
}

/// Returns the patterns of one schema, without those of the schemas in it.
fn own_patterns(schema: &Value) -> impl Iterator<Item = &str> {
    let keys = schema.get("patternProperties").and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
    keys.map(String::as_str).chain(schema.get("pattern").and_then(Value::as_str))
}

/// Collects the patterns of a schema and of the schemas in it. A key `pattern` anywhere else, as in a default, is data.
fn collect_patterns<'a>(schema: &'a Value, patterns: &mut Vec<&'a str>) {
    patterns.extend(own_patterns(schema));
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let inner: Vec<&Value> = match (keyword.as_str(), value) {
            ("$defs" | "definitions" | "dependencies" | "patternProperties" | "properties", Value::Object(named)) => {
                named.values().collect()
            }
            (other, _) if !SUBSCHEMA_KEYWORDS.contains(&other) => continue,
            (_, Value::Array(schemas)) => schemas.iter().collect(),
            (_, schema) => vec![schema],
        };
        for schema in inner {
            collect_patterns(schema, patterns);
        }
    }
}

/// Warns of each pattern that the jsonschema crate accepts but that our validator cannot compile, and so skips.
fn warn_of_unenforced_patterns(source: Node<'_>, document: &Value, faults: &mut Faults) {
    let mut patterns = Vec::new();
    collect_patterns(document, &mut patterns);
    let mut budget = Budget::new(PATTERN_CHECK_STEPS);
    for pattern in patterns {
        let reason = match compile_draft7_pattern(pattern, &mut budget) {
            Ok(Ok(_)) => continue,
            Ok(Err(error @ PatternError::Unsupported)) => {
                format!("{error}, or is nested more than {} levels deep", regex::MAX_NESTING)
            }
            Ok(Err(error)) => error.to_string(),
            // A validation that runs out of budget refuses the value, so no pattern is silently skipped.
            Err(_) => return,
        };
        faults
            .warn(source.path, format_args!("the pattern {:?} is not enforced, because it {reason}", shorten(pattern)));
    }
}

fn report(source: Node<'_>, error: &ValidationError<'_>, faults: &mut Faults) {
    let position = error.instance_path().as_str();
    let problem = match error.kind() {
        ValidationErrorKind::Referencing(cause) => {
            let cause = match cause {
                ReferencingError::Unretrievable { uri, .. } => format!("{uri:?} is outside it"),
                other => other.to_string(),
            };
            let detail = format_args!("a $ref must point to a place inside the schema: {}", shorten(&cause));
            return faults.forbidden(source.path, detail);
        }
        ValidationErrorKind::Format { format } if format == "regex" => {
            "must be a regular expression of moderate size, without look-around or back-references".to_owned()
        }
        ValidationErrorKind::AnyOf { .. } if position.ends_with("/type") => {
            "must be one of array, boolean, integer, null, number, object, string, or a list of them".to_owned()
        }
        _ => error.masked_with("it").to_string(),
    };
    let detail = format_args!("not a draft-07 JSON Schema at #{}: {}", shorten(position), shorten(&problem));
    faults.invalid(source.path, error.instance(), detail);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn document_and_messages(text: &str) -> (Option<Value>, Vec<String>) {
        let mut faults = Faults::default();
        let document = validate(Node::root(&text.into()), &mut faults);
        let warnings = faults.drain_warnings();
        let mut messages: Vec<String> =
            warnings.iter().map(|warning| format!("{}: {}", warning.field(), warning.message)).collect();
        messages.extend(faults.into_vec().into_iter().map(|fault| fault.message));
        (document, messages)
    }

    #[test]
    fn trailing_commas_outside_strings_are_ignored_with_a_warning() {
        let (document, messages) = document_and_messages("{\"title\": \"\\\",]\\\\\",\n\"required\": [\"a\", ],\n}");
        assert_eq!(document, Some(json!({"title": "\",]\\", "required": ["a"]})));
        assert_eq!(messages, [": the trailing comma on line 2 is not JSON, and is ignored"]);
    }

    #[test]
    fn a_pattern_that_checks_would_skip_draws_a_warning() {
        let deep = format!("{}a{}", "(".repeat(60), ")".repeat(60));
        for (pattern, reason) in [("a".repeat(17_000), "longer than 16384 bytes"), (deep, "more than 50 levels")] {
            let schema = json!({"properties": {"default": {"pattern": pattern}}, "default": {"pattern": "("}});
            let (document, messages) = document_and_messages(&schema.to_string());
            assert_eq!(document, Some(schema));
            let is_expected = |message: &str| message.contains("is not enforced") && message.contains(reason);
            assert!(matches!(messages.as_slice(), [only] if is_expected(only)), "{messages:?}");
        }
    }

    #[test]
    fn stored_text_is_read_within_the_same_bounds() {
        assert_eq!(read(r#"{"type": "object",}"#).unwrap().value(), &json!({"type": "object"}));
        let deep = format!("{}true{}", "{\"not\":".repeat(60), "}".repeat(60));
        for text in ["", " \n", "{", &deep, &json!({"title": "a".repeat(MAX_BYTES)}).to_string()] {
            assert!(read(text).is_none());
        }
    }

    #[test]
    fn references_within_the_schema_compile() {
        let chain: Value = (0..250)
            .map(|link| (link.to_string(), json!({"items": {"$ref": format!("#/definitions/{}", (link + 1) % 250)}})))
            .collect();
        let schemas = [
            json!({"$ref": "#/definitions/0", "definitions": chain}),
            json!({"$ref": "#"}),
            json!({"$schema": "http://json-schema.org/draft-04/schema#", "type": "object"}),
        ];
        for schema in schemas {
            assert_eq!(document_and_messages(&schema.to_string()), (Some(schema), vec![]));
        }
    }

    #[test]
    fn the_longest_and_widest_chains_of_references_compile() {
        let chain = |links: usize, wrap: &dyn Fn(Value) -> Value| {
            let link =
                |index: usize| (index.to_string(), wrap(json!({"$ref": format!("#/definitions/{}", index + 1)})));
            let definitions: Value = (0..links).map(link).chain([(links.to_string(), json!({}))]).collect();
            document_and_messages(&json!({"$ref": "#/definitions/0", "definitions": definitions}).to_string()).1
        };
        for keyword in ["not", "items", "additionalProperties"] {
            let nest = |inner: Value| (0..44).fold(inner, |inner, _| json!({keyword: inner}));
            assert_eq!(chain(44, &nest), [""; 0]);
            assert!(chain(45, &nest)[0].contains("summed over"));
        }
        assert_eq!(chain(120, &|next| json!({"allOf": [next, next]})), [""; 0]);
    }

    #[test]
    fn broken_and_costly_schemas_are_refused_with_the_place() {
        let patterns: Value = (0..200).map(|index| (index.to_string(), true)).collect();
        let cases = [
            ("{\n \"a\": 1\n \"b\": 2}".to_owned(), "expected `,` or `}` at line 3 column 2"),
            ("{\"required\": [,]}".to_owned(), "is not JSON"),
            ("{\n \"a: 1,\n}".to_owned(), "a string has no closing quote at line 2 column 8"),
            ("7".to_owned(), "not a draft-07 JSON Schema"),
            (json!({"properties": {"a": {"type": "int"}}}).to_string(), "at #/properties/a/type: must be one of array"),
            (json!({"required": true}).to_string(), "at #/required"),
            (json!({"pattern": "(?=a)"}).to_string(), "without look-around"),
            (json!({"pattern": "(a{1000}){1000}"}).to_string(), "of moderate size"),
            (json!({"$ref": "#/definitions/missing"}).to_string(), "inside the schema"),
            (json!({"$ref": "other.json"}).to_string(), "inside the schema"),
            (json!({"patternProperties": patterns}).to_string(), "more than 128 patterns"),
            (json!({"allOf": vec![json!({"$ref": "#"}); 300]}).to_string(), "more than 256 uses of $ref"),
            (format!("{}true{}", "{\"not\":".repeat(60), "}".repeat(60)), "more than 48 levels"),
            (json!({"title": "a".repeat(MAX_BYTES)}).to_string(), "Too long"),
        ];
        for (text, expected) in cases {
            let (document, messages) = document_and_messages(&text);
            assert!(matches!(messages.as_slice(), [only] if only.contains(expected)), "{expected}: {messages:?}");
            assert_eq!(document, None);
        }
    }

    #[test]
    fn patterns_that_are_costly_to_read_are_refused_before_they_are_read() {
        for (piece, expected) in
            [(r"\cA", "costly"), (r"\pL", "costly"), (r"(?i:[\Wa])", "costly"), (&"a".repeat(200), "bytes")]
        {
            for schema in
                [json!({"pattern": piece.repeat(200)}), json!({"patternProperties": {piece.repeat(200): true}})]
            {
                assert!(document_and_messages(&schema.to_string()).1.concat().contains(expected), "{piece}");
            }
        }
        assert_eq!(document_and_messages(&json!({"pattern": r"[a-z]\\p\d".repeat(200)}).to_string()).1, [""; 0]);
    }
}
