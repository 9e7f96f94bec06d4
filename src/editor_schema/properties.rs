//! Turns the schema of a capability's properties into one that a manifest can be held to as it is written.
//!
//! The server checks properties after it has filled in variables, so a value here may stand for any other. Only the
//! keywords under which a more lenient part never makes the whole stricter can stay: `not` and `if` go, and `oneOf`
//! becomes `anyOf`. References are inlined, which leaves nothing for an editor to fetch.

use std::collections::{BTreeSet, HashSet};

use machinery::decode::Extent;
use machinery::json::items;
use machinery::json_schema::JsonSchema;
use machinery::metadata::set_field;
use serde_json::{Map, Value, json};

use super::patterns;

/// Schemas may nest this deeply, through any keyword. What lies deeper is not checked.
const MAX_NESTING: usize = 48;
/// Each schema that is read counts for this many bytes besides its text, which also bounds the work.
const NODE_BYTES: usize = 64;
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
const BOUNDS: [&str; 4] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// With one of these keywords, Kubernetes accepts fields that the schema does not list.
const OPENERS: [&str; 2] = ["x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource"];

/// The objects in which a field that no schema mentions is a mistake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closed {
    None,
    Outermost,
    All,
}

/// The translation of one capability's schema.
pub struct Translation<'a> {
    pub source: &'a JsonSchema,
    /// Whether the schema is that of a Kubernetes kind, and not draft-07.
    pub is_kubernetes: bool,
    /// Whether fields may be missing or null, because something else fills them in.
    pub is_partial: bool,
    /// What may be written in place of any value.
    pub stand_ins: Vec<Value>,
    /// About how many more bytes may be made. The rest of the schema accepts anything.
    pub room: usize,
    /// The schemas being read, outermost first. To meet one of them again is a cycle.
    pub open: Vec<&'a Value>,
}

fn entries<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}

fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn is_open_to_kubernetes(schema: &Value) -> bool {
    OPENERS.iter().any(|keyword| schema.get(keyword) == Some(&Value::Bool(true)))
}

/// Whether a schema has a rule for fields that it does not list.
fn takes_other_fields(schema: &Value) -> bool {
    is_open_to_kubernetes(schema)
        || schema.get("patternProperties").is_some()
        || schema.get("additionalProperties").is_some_and(|others| *others != false)
}

/// Returns the schema that an `allOf` wraps only to describe it, as Kubernetes does with each reference.
fn wrapped(schema: &Value) -> Option<&Value> {
    let is_wrapping = |keyword: &String| {
        ["allOf", "description", "default"].contains(&keyword.as_str())
            || (keyword.starts_with("x-") && !OPENERS.contains(&keyword.as_str()))
    };
    let [only] = list(schema, "allOf") else { return None };
    schema.as_object()?.keys().all(is_wrapping).then_some(only)
}

impl<'a> Translation<'a> {
    pub fn run(&mut self, closed: Closed) -> Value {
        self.schema(self.source.value(), closed)
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.room = self.room.saturating_sub(bytes);
        self.room > 0
    }

    fn copy(&mut self, value: &Value) -> Option<Value> {
        self.spend(Extent::of(value).bytes).then(|| value.clone())
    }

    fn schema(&mut self, schema: &'a Value, closed: Closed) -> Value {
        if *schema == false {
            return json!({"not": {}});
        }
        let is_cycle = self.open.iter().any(|open| std::ptr::eq(*open, schema));
        if is_cycle || self.open.len() >= MAX_NESTING || !self.spend(NODE_BYTES) {
            return json!({});
        }
        self.open.push(schema);
        let mut translated = match (schema.get("$ref").and_then(Value::as_str), wrapped(schema)) {
            (Some(reference), _) => {
                let closed = if is_open_to_kubernetes(schema) { Closed::None } else { closed };
                self.source.follow(reference).map_or_else(|| json!({}), |target| self.schema(target, closed))
            }
            (None, Some(inner)) => self.schema(inner, closed),
            (None, None) => self.keywords(schema, closed),
        };
        self.open.pop();
        let description = schema.get("description").or(schema.get("title")).filter(|text| text.is_string());
        for (keyword, value) in [("description", description), ("default", schema.get("default"))] {
            if let Some(value) = value.and_then(|value| self.copy(value)) {
                set_field(&mut translated, keyword, Some(value));
            }
        }
        translated
    }

    /// Translates the schema of a field or an item.
    fn member(&mut self, schema: &'a Value, closed: Closed) -> Value {
        let mut translated = self.schema(schema, closed);
        let null = (self.is_partial || self.is_kubernetes).then(|| json!({"type": "null"}));
        if (self.stand_ins.is_empty() && null.is_none()) || translated == json!({}) {
            return translated;
        }
        // Editors look for these beside the alternatives, and not in them.
        let mut member = json!({});
        for keyword in ["description", "default"] {
            set_field(&mut member, keyword, translated.as_object_mut().and_then(|rules| rules.remove(keyword)));
        }
        let alternatives = std::iter::once(translated).chain(self.stand_ins.iter().cloned()).chain(null);
        set_field(&mut member, "anyOf", Some(alternatives.collect()));
        member
    }

    fn keywords(&mut self, schema: &'a Value, closed: Closed) -> Value {
        let mut rules = Map::new();
        self.scalars(schema, &mut rules);
        let peers = if closed == Closed::None { None } else { self.peers(schema) };
        let below = |is_only_rule: &dyn Fn(&Value) -> bool| match &peers {
            Some(peers)
                if closed == Closed::All
                    && !is_open_to_kubernetes(schema)
                    && peers.iter().all(|peer| is_only_rule(peer)) =>
            {
                Closed::All
            }
            _ => Closed::None,
        };
        if let Some(item) = schema.get("items").filter(|item| !item.is_array()) {
            let closed = below(&|peer| peer.get("items").is_none() && !is_open_to_kubernetes(peer));
            rules.insert("items".to_owned(), self.member(item, closed));
        }
        let has_patterns = schema.get("patternProperties").is_some();
        let mut properties = Map::new();
        for (name, field) in entries(schema, "properties") {
            self.spend(name.len());
            let is_silent = |peer: &Value| {
                !takes_other_fields(peer) && peer.get("properties").is_none_or(|listed| listed.get(name).is_none())
            };
            let closed = if has_patterns { Closed::None } else { below(&is_silent) };
            properties.insert(name.clone(), self.member(field, closed));
        }
        let others = match schema.get("additionalProperties").filter(|_| !has_patterns) {
            // To Kubernetes, a forbidden field is an unknown field like any other.
            Some(Value::Bool(false)) if !self.is_kubernetes => Some(Value::Bool(false)),
            Some(others @ Value::Object(_)) => {
                let closed = below(&|peer| !takes_other_fields(peer) && peer.get("properties").is_none());
                Some(self.member(others, closed))
            }
            _ => peers.as_deref().and_then(|peers| mentioned_fields(schema, peers)).map(|names| {
                for name in names {
                    properties.entry(name).or_insert_with(|| json!({}));
                }
                Value::Bool(false)
            }),
        };
        rules.extend(others.map(|others| ("additionalProperties".to_owned(), others)));
        rules.extend((!properties.is_empty()).then(|| ("properties".to_owned(), properties.into())));
        if !self.is_partial && !self.is_kubernetes {
            let required = BTreeSet::from_iter(list(schema, "required").iter().filter_map(Value::as_str));
            rules.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
            rules.extend(
                schema
                    .get("minItems")
                    .filter(|count| count.is_u64())
                    .map(|count| ("minItems".to_owned(), count.clone())),
            );
        }
        self.combinations(schema, &mut rules);
        rules.into()
    }

    fn scalars(&mut self, schema: &Value, rules: &mut Map<String, Value>) {
        let mut keep =
            |keyword: &str, value: Option<Value>| rules.extend(value.map(|value| (keyword.to_owned(), value)));
        let is_int_or_string = schema.get("x-kubernetes-int-or-string") == Some(&Value::Bool(true))
            || schema.get("format").is_some_and(|format| format == "int-or-string");
        let named = schema
            .get("type")
            .map_or(&[][..], |given| given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice));
        let types = Vec::from_iter(TYPES.into_iter().filter(|known| named.iter().any(|name| name == known)));
        keep(
            "type",
            match types.as_slice() {
                _ if self.is_kubernetes && is_int_or_string => Some(json!(["string", "integer"])),
                // The server takes an unknown type for any.
                all if all.is_empty() || all.len() < named.len() => None,
                [only] => Some(json!(only)),
                several => Some(json!(several)),
            },
        );
        for keyword in BOUNDS {
            keep(keyword, schema.get(keyword).filter(|bound| bound.is_number()).cloned());
        }
        for keyword in ["minLength", "maxLength", "maxItems"] {
            keep(keyword, schema.get(keyword).filter(|count| count.is_u64()).cloned());
        }
        let is_portable = |pattern: &&Value| pattern.as_str().is_some_and(patterns::is_portable);
        keep("pattern", schema.get("pattern").filter(is_portable).and_then(|pattern| self.copy(pattern)));

        let given = schema.get("const").map_or(list(schema, "enum"), std::slice::from_ref);
        // A list or an object may have a variable inside it.
        if !given.is_empty() && given.iter().all(|choice| !choice.is_array() && !choice.is_object()) {
            // To a Go type, an empty string is an unset field.
            let unset = self.is_kubernetes.then(|| json!(""));
            let mut seen = HashSet::new();
            let choices = given.iter().chain(&unset).filter(|choice| seen.insert(*choice)).cloned().collect();
            keep("enum", self.copy(&choices));
        }
    }

    /// Translates the schemas that this one combines. None of them knows all fields, so none is closed.
    fn combinations(&mut self, schema: &'a Value, rules: &mut Map<String, Value>) {
        let [mut all, any, one] = COMBINERS
            .map(|keyword| Vec::from_iter(list(schema, keyword).iter().map(|part| self.schema(part, Closed::None))));
        let branches = ["then", "else"].map(|keyword| schema.get("if").and(schema.get(keyword)));
        let mut either = Vec::new();
        if branches.iter().any(Option::is_some) {
            either.extend(branches.map(|branch| branch.map_or_else(|| json!({}), |it| self.schema(it, Closed::None))));
        }
        let mut choices = [any, one, either].into_iter().filter(|alternatives| !alternatives.is_empty());
        rules.extend(choices.next().map(|first| ("anyOf".to_owned(), first.into())));
        all.extend(choices.map(|alternatives| Value::from_iter([("anyOf", alternatives)])));
        rules.extend((!all.is_empty()).then(|| ("allOf".to_owned(), all.into())));
    }

    /// Returns the other schemas that may apply to the same value, or `None` if they are not all known.
    fn peers(&mut self, schema: &'a Value) -> Option<Vec<&'a Value>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut queue = vec![schema];
        while let Some(next) = queue.pop() {
            if !seen.insert(std::ptr::from_ref(next)) {
                continue;
            }
            if let Some(reference) = next.get("$ref").and_then(Value::as_str) {
                queue.push(self.source.follow(reference)?);
            }
            queue.extend(COMBINERS.iter().flat_map(|keyword| list(next, keyword)));
            queue.extend(["if", "then", "else"].iter().filter_map(|keyword| next.get(keyword)));
            queue.extend(entries(next, "dependencies").map(|(_, dependency)| dependency));
            if !std::ptr::eq(next, schema) {
                self.spend(NODE_BYTES).then(|| found.push(next))?;
            }
        }
        Some(found)
    }
}

/// Returns the names of all fields that the server takes as declared, or `None` if it accepts others too.
fn mentioned_fields<'a>(schema: &'a Value, peers: &[&'a Value]) -> Option<BTreeSet<&'a str>> {
    let all = || peers.iter().copied().chain([schema]);
    // A condition makes names known, but only a schema that applies can list an object's properties.
    let has_conditions = all().any(|each| each.get("if").is_some());
    let lists = |each: &Value| entries(each, "properties").next().is_some();
    if all().any(takes_other_fields) || !(lists(schema) || (!has_conditions && all().any(lists))) {
        return None;
    }
    let mut names = BTreeSet::new();
    for each in all() {
        names.extend(entries(each, "properties").chain(entries(each, "dependencies")).map(|(name, _)| name.as_str()));
        // A dependency may be a list of names.
        names.extend(list(each, "required").iter().chain(items(each, "")).filter_map(Value::as_str));
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(source: Value) -> Value {
        let source = &JsonSchema::draft7(source);
        let mut translation = Translation {
            source,
            is_kubernetes: false,
            is_partial: false,
            stand_ins: vec![],
            room: 1 << 16,
            open: vec![],
        };
        translation.run(Closed::All)
    }

    #[test]
    fn references_that_repeat_or_multiply_come_to_an_end() {
        let cyclic =
            translated(json!({"properties": {"next": {"$ref": "#"}, "far": {"$ref": "https://example.com/a"}}}));
        assert_eq!(cyclic["properties"], json!({"next": {}, "far": {}}));

        let doubling =
            |level: usize| json!({"anyOf": vec![json!({"$ref": format!("#/definitions/{}", level + 1)}); 8]});
        let definitions: Value = (0..20).map(|level| (level.to_string(), doubling(level))).collect();
        let large = translated(json!({"$ref": "#/definitions/0", "definitions": definitions}));
        assert!(large.to_string().len() < 1 << 16);
    }

    #[test]
    fn a_field_that_any_part_mentions_is_known() {
        let closed = translated(json!({
            "properties": {"a": {"properties": {"x": {}}}},
            "oneOf": [{"required": ["b"]}, {"properties": {"a": {"properties": {"y": {}}}}}],
            "dependencies": {"c": ["d"]},
        }));
        assert_eq!(Vec::from_iter(closed["properties"].as_object().unwrap().keys()), ["a", "b", "c", "d"]);
        assert_eq!(closed["additionalProperties"], false);
        assert_eq!(closed["properties"]["a"].get("additionalProperties"), None);
    }
}
