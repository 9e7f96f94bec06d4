//! A chart's own `values.schema.json`, rewritten so that draft-07 reads it as Helm does.

use std::collections::HashMap;

use machinery::decode::Extent;
use machinery::field::{FieldPath, Path, shorten};
use machinery::json_schema::{JsonSchema, compile_draft7_pattern};
use serde_json::Value;

use crate::document::{Document, Ordered, Reader, text};

/// Completing a schema nests it deeper, and the result must still be readable as JSON.
const MAX_DEPTH: usize = 64;
const MAX_POINTER_BYTES: usize = 512;
/// The keywords whose value is a schema or a list of schemas, and those whose value is a map of them.
const HOLD_SCHEMAS: [&str; 13] = [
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
    "prefixItems",
    "propertyNames",
    "then",
];
const NAME_SCHEMAS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];
const NOT_ENFORCED: [&str; 6] =
    ["$dynamicRef", "$recursiveRef", "maxContains", "minContains", "unevaluatedItems", "unevaluatedProperties"];

/// Whether a keyword has no effect on what a schema accepts.
pub fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "$comment"
            | "$defs"
            | "$schema"
            | "default"
            | "definitions"
            | "deprecated"
            | "description"
            | "examples"
            | "title"
    )
}

/// A schema without `$id`, in which each `$ref` that has a target is a JSON pointer.
pub struct Declared {
    pub schema: Ordered,
    /// The name under `definitions` at which a subchart's schema will stand. Its pointers already lead there.
    pub home: Option<String>,
}

impl Declared {
    pub fn read(reader: &mut Reader, document: &Document, home: Option<String>) -> Option<Declared> {
        match &document.value {
            Value::Null | Value::Bool(true) => return None,
            Value::Object(_) if Extent::of(&document.value).depth <= MAX_DEPTH => {}
            _ => {
                let rule = format_args!("the schema must be an object that nests at most {MAX_DEPTH} levels deep");
                reader.error(document, FieldPath::ROOT, rule);
                return None;
            }
        }
        let original = JsonSchema::draft7(document.value.clone());
        let root = home.as_ref().map_or("#".to_owned(), |home| format!("#/definitions/{home}"));
        let mut pointers = HashMap::new();
        find_targets(&original, original.value(), &mut pointers);
        name_targets(original.value(), &mut root.clone(), &mut pointers);
        let is_old_draft = text(&document.value, "/$schema").contains("draft-0");
        let mut schema = document.ordered();
        Rewriter { reader, document, original: &original, pointers, is_old_draft }.rewrite(
            &mut schema,
            original.value(),
            &Path::Root,
        );
        Some(Declared { schema, home })
    }
}

fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

fn target<'a>(original: &'a JsonSchema, schema: &Value) -> Option<&'a Value> {
    original.follow(schema.get("$ref")?.as_str().filter(|reference| reference.len() <= MAX_POINTER_BYTES)?)
}

/// Notes the address of every value that a `$ref` leads to.
fn find_targets(original: &JsonSchema, value: &Value, pointers: &mut HashMap<usize, Option<String>>) {
    pointers.extend(target(original, value).map(|target| (address(target), None)));
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten()).for_each(|inner| find_targets(original, inner, pointers));
}

/// Fills in the pointer of each noted value at or below `value`.
fn name_targets(value: &Value, pointer: &mut String, pointers: &mut HashMap<usize, Option<String>>) {
    if pointer.len() > MAX_POINTER_BYTES {
        return;
    }
    if let Some(slot) = pointers.get_mut(&address(value)) {
        *slot = Some(pointer.clone());
    }
    let escape = |name: &str| name.replace('~', "~0").replace('/', "~1").replace('%', "%25");
    let fields = value.as_object().into_iter().flatten().map(|(name, field)| (escape(name), field));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    let length = pointer.len();
    for (token, inner) in fields.chain(items) {
        pointer.extend(["/", &token]);
        name_targets(inner, pointer, pointers);
        pointer.truncate(length);
    }
}

struct Rewriter<'a> {
    reader: &'a mut Reader,
    document: &'a Document,
    original: &'a JsonSchema,
    pointers: HashMap<usize, Option<String>>,
    /// Helm reads a schema that names no draft as the newest.
    is_old_draft: bool,
}

impl Rewriter<'_> {
    /// Rewrites a schema or a list of them. `original` is the same place in the document that resolves references.
    fn rewrite(&mut self, schema: &mut Ordered, original: &Value, path: &Path<'_>) {
        for (index, (item, original)) in
            schema.items_mut().iter_mut().zip(original.as_array().into_iter().flatten()).enumerate()
        {
            self.rewrite(item, original, &path.index(index));
        }
        for (keyword, argument) in schema.fields_mut() {
            let Some(original) = original.get(keyword) else { continue };
            let path = path.field(keyword);
            if HOLD_SCHEMAS.contains(&keyword) {
                self.rewrite(argument, original, &path);
            } else if NAME_SCHEMAS.contains(&keyword) {
                for (name, inner) in argument.fields_mut() {
                    self.rewrite(inner, original.get(name).unwrap_or(&Value::Null), &path.field(name));
                }
            } else if NOT_ENFORCED.contains(&keyword) && !self.is_old_draft {
                self.reader.warn(self.document, path, "this keyword is not enforced");
            } else if let ("pattern", Some(pattern)) = (keyword, original.as_str())
                && let Ok(Err(error)) = compile_draft7_pattern(pattern, &mut self.reader.budget)
            {
                self.reader.warn(self.document, path, format_args!("is not enforced, because it {error}"));
            }
        }
        schema.take("$id");
        schema.take("$schema");
        if let Some(reference) = original.get("$ref").and_then(Value::as_str) {
            let pointer = target(self.original, original).and_then(|target| self.pointers.get(&address(target)));
            match pointer.cloned().flatten() {
                Some(pointer) => schema.set("$ref", pointer),
                None => {
                    let what = format_args!(
                        "{:?} is not in this file, so what it describes is not checked",
                        shorten(reference)
                    );
                    self.reader.warn(self.document, path.field("$ref"), what);
                    // The schema may become part of another, in which the same pointer has a target.
                    if reference.starts_with('#') {
                        schema.set("$ref", format!("urn:unresolved{reference}"));
                    }
                }
            }
        }
        if !self.is_old_draft {
            translate_to_draft7(schema);
        }
    }
}

/// Rewrites the keywords of one schema that mean something else in the drafts of 2019 and 2020.
fn translate_to_draft7(schema: &mut Ordered) {
    if let Some(prefix) = schema.take("prefixItems") {
        if let Some(rest) = schema.take("items") {
            schema.set("additionalItems", rest);
        }
        schema.set("items", prefix);
    }
    for dependent in ["dependentRequired", "dependentSchemas"] {
        if let Some(dependencies) = schema.take(dependent) {
            schema.push("allOf", Ordered::map([("dependencies", dependencies)]));
        }
    }
    // These drafts do not enforce formats. The format of a password is only a hint to forms.
    if schema.get("format").text() != "password"
        && let Some(format) = schema.take("format")
    {
        schema.set("x-format", format);
    }
    // Draft-07 ignores whatever stands beside a `$ref`.
    if schema.fields().any(|(keyword, _)| keyword != "$ref" && !is_annotation(keyword))
        && let Some(reference) = schema.take("$ref")
    {
        schema.push("allOf", Ordered::map([("$ref", reference)]));
    }
}
