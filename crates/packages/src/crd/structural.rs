//! Structural schemas, which v1 requires and v1beta1 did not: every value has one type, and `anyOf` and its like only
//! restrict values that are described outside them.

use machinery::field::Path;

use super::{PRESERVE_UNKNOWN, any_value};
use crate::document::{Document, Ordered, Reader};

const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const EMBEDDED_RESOURCE: &str = "x-kubernetes-embedded-resource";
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];
/// The keywords that only restrict a value, and so may also stand inside a junctor.
const RESTRICTIONS: [&str; 15] = [
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
];

/// Reports each schema at or below a v1 schema that has no type, for which Kubernetes would refuse the CRD.
pub fn check_types(reader: &mut Reader, document: &Document, path: Path<'_>, schema: &Ordered) {
    let is_exempt = schema.get(INT_OR_STRING).is_true() || schema.get(PRESERVE_UNKNOWN).is_true();
    if !is_exempt && !TYPES.contains(&schema.get("type").text()) {
        let rule = format_args!("needs one of the types {}, or {PRESERVE_UNKNOWN}: true", TYPES.join(", "));
        reader.error(document, path, rule);
    }
    let properties = path.field("properties");
    for (name, property) in schema.get("properties").fields() {
        check_types(reader, document, properties.field(name), property);
    }
    for keyword in ["items", "additionalProperties"].into_iter().filter(|keyword| schema.get(keyword).is_map()) {
        check_types(reader, document, path.field(keyword), schema.get(keyword));
    }
}

/// Returns a version's `schema` in structural form. `holder` is the map that has `openAPIV3Schema`, or null. Each rule
/// that cannot be kept gets a warning.
pub fn repair(
    reader: &mut Reader,
    document: &Document,
    path: Path<'_>,
    holder: &Ordered,
    preserves_unknown: bool,
) -> Ordered {
    let mut repair = Repair { reader, document, preserves_unknown };
    let path = path.field("openAPIV3Schema");
    let mut root =
        Some(holder.get("openAPIV3Schema")).filter(|root| root.is_map()).map_or_else(any_value, Clone::clone);
    root.set("type", "object");
    for keyword in ["additionalProperties", "nullable", "default"] {
        repair.drop_keyword(&mut root, path, keyword);
    }
    repair.schema(&mut root, path);
    repair.resource_fields(&mut root, path);
    Ordered::map([("openAPIV3Schema", root)])
}

struct Repair<'a> {
    reader: &'a mut Reader,
    document: &'a Document,
    /// Whether objects keep the fields that their schema does not list, as they did by default in v1beta1.
    preserves_unknown: bool,
}

impl Repair<'_> {
    fn warn(&mut self, path: Path<'_>) {
        self.reader.warn(self.document, path, "is left out, because a v1 CRD cannot say this here");
    }

    fn drop_keyword(&mut self, schema: &mut Ordered, path: Path<'_>, keyword: &str) {
        if schema.take(keyword).is_some_and(|argument| !argument.is_true() || keyword != "additionalProperties") {
            self.warn(path.field(keyword));
        }
    }

    fn schema(&mut self, schema: &mut Ordered, path: Path<'_>) {
        if !schema.is_map() {
            *schema = any_value();
            return;
        }
        schema.retain(|keyword, argument| {
            let is_kept = is_allowed(keyword, argument);
            if !is_kept && !argument.is_null() && *argument != false.into() {
                self.warn(path.field(keyword));
            }
            is_kept
        });
        settle_type(schema);
        if !schema.get("additionalProperties").is_map() || !schema.get("properties").is_empty() {
            self.drop_keyword(schema, path, "additionalProperties");
        }
        let properties = path.field("properties");
        for (name, property) in schema.get_mut("properties").into_iter().flat_map(Ordered::fields_mut) {
            self.schema(property, properties.field(name));
        }
        if schema.get("type").text() == "array" && !schema.has("items") {
            schema.set("items", any_value());
        }
        for keyword in ["items", "additionalProperties"] {
            if let Some(inner) = schema.get_mut(keyword) {
                self.schema(inner, path.field(keyword));
            }
        }
        if self.preserves_unknown && schema.get("type").text() == "object" && !schema.has("additionalProperties") {
            schema.set(PRESERVE_UNKNOWN, true);
        }
        for junctor in JUNCTORS {
            if schema.has(junctor) && !only_restricts(schema.get(junctor), schema) {
                self.drop_keyword(schema, path, junctor);
            }
        }
        if schema.get("x-kubernetes-list-type").text() == "map" && !has_sure_keys(schema) {
            self.drop_keyword(schema, path, "x-kubernetes-list-type");
            schema.take("x-kubernetes-list-map-keys");
        }
    }

    /// Kubernetes describes `apiVersion`, `kind` and `metadata` itself, and lets a CRD restrict only the name.
    fn resource_fields(&mut self, root: &mut Ordered, path: Path<'_>) {
        let Some(properties) = root.get_mut("properties") else { return };
        for name in ["apiVersion", "kind"] {
            if properties.has(name) && properties.get(name).get("type").text() != "string" {
                properties.set(name, Ordered::map([("type", "string".into())]));
            }
        }
        let Some(metadata) = properties.get_mut("metadata") else { return };
        let mut names = metadata.get("properties").clone();
        names.retain(|name, _| matches!(name, "name" | "generateName"));
        if names != *metadata.get("properties") || metadata.has("required") {
            self.warn(path.field("properties").field("metadata"));
        }
        *metadata = Ordered::filled([("type", "object".into()), ("properties", names)]);
    }
}

fn is_allowed(keyword: &str, argument: &Ordered) -> bool {
    match keyword {
        _ if argument.is_null() => false,
        "type" => TYPES.contains(&argument.text()),
        "properties" | "items" => argument.is_map(),
        "required" | "enum" => matches!(argument, Ordered::List(_)),
        "nullable" | "exclusiveMaximum" | "exclusiveMinimum" | PRESERVE_UNKNOWN | INT_OR_STRING | EMBEDDED_RESOURCE => {
            argument.is_true()
        }
        "additionalProperties" | "default" | "description" | "example" | "externalDocs" | "title" => true,
        "x-kubernetes-list-map-keys"
        | "x-kubernetes-list-type"
        | "x-kubernetes-map-type"
        | "x-kubernetes-validations" => true,
        _ => RESTRICTIONS.contains(&keyword) || JUNCTORS.contains(&keyword),
    }
}

/// Gives a schema the type that its other keywords imply, or else lets it take any value.
fn settle_type(schema: &mut Ordered) {
    for junctor in ["anyOf", "oneOf"] {
        let mut types: Vec<&str> = schema.get(junctor).items().iter().map(|branch| branch.get("type").text()).collect();
        types.sort_unstable();
        if types == ["integer", "string"] && !schema.has("type") {
            schema.take(junctor);
            schema.set(INT_OR_STRING, true);
        }
    }
    if schema.has(INT_OR_STRING) {
        schema.retain(|keyword, _| !matches!(keyword, "type" | PRESERVE_UNKNOWN | EMBEDDED_RESOURCE));
    } else if !schema.has("type") {
        if ["properties", "additionalProperties", EMBEDDED_RESOURCE].iter().any(|keyword| schema.has(keyword)) {
            schema.set("type", "object");
        } else if schema.has("items") {
            schema.set("type", "array");
        } else {
            schema.set(PRESERVE_UNKNOWN, true);
        }
    }
}

/// Whether a junctor's schema, or each in a list, only restricts values that `outer` describes.
fn only_restricts(branch: &Ordered, outer: &Ordered) -> bool {
    let Ordered::Map(keywords) = branch else {
        return !branch.items().is_empty() && branch.items().iter().all(|branch| only_restricts(branch, outer));
    };
    keywords.iter().all(|(keyword, argument)| match keyword.as_str() {
        "properties" => argument.fields().all(|(name, inner)| {
            name != "metadata" && outer.get(keyword).has(name) && only_restricts(inner, outer.get(keyword).get(name))
        }),
        "items" => outer.has(keyword) && only_restricts(argument, outer.get(keyword)),
        other if JUNCTORS.contains(&other) => only_restricts(argument, outer),
        other => RESTRICTIONS.contains(&other) && is_allowed(other, argument),
    })
}

/// Whether every item of a list is sure to have the keys that tell it from the others.
fn has_sure_keys(list: &Ordered) -> bool {
    let item = list.get("items");
    let required: std::collections::HashSet<&str> = item.get("required").items().iter().map(Ordered::text).collect();
    let mut keys = list.get("x-kubernetes-list-map-keys").items().iter().map(Ordered::text);
    keys.all(|key| required.contains(key) || item.get("properties").get(key).has("default"))
}
