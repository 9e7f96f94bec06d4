//! Completes a chart's schema from its default values and their comments.
//!
//! Only annotations are inferred. A template that prints `replicas` takes `3` and `"3"` alike, so a default says
//! nothing of what the chart refuses. The type that it suggests is given as [`TYPE_HINT`], for forms and docs.

use std::collections::HashSet;

use machinery::decode::Extent;
use machinery::field::type_name;
use serde_json::Value;

use super::comments::{Comments, Note};
use super::declared::is_annotation;
use super::load::Loaded;
use crate::document::{Ordered, Outline, Reader};
use crate::values::Switch;

/// The keyword that gives a value's likely type, and refuses nothing.
const TYPE_HINT: &str = "x-oam-type";
/// Values that lie deeper are not described, and a default that nests deeper is not repeated.
const MAX_LEVELS: usize = 24;
/// Completing may add this much memory to a schema. After that, the remaining values are not described.
const MAX_ADDED_BYTES: usize = 24 << 20;
const BYTES_PER_PROPERTY: usize = 640;
/// This many references to references are followed.
const MAX_HOPS: usize = 8;

/// Returns the schema of a chart's merged values, in draft-07.
pub fn complete_schema(reader: &mut Reader, chart: &Loaded) -> Ordered {
    let empty = Ordered::map([]);
    let declared = chart.declared.as_ref().map_or(&empty, |declared| &declared.schema);
    let mut completion = Completion { declared, room: MAX_ADDED_BYTES };
    let mut schema = Ordered::map([("$schema", "http://json-schema.org/draft-07/schema#".into())]);
    declared.fields().for_each(|(keyword, argument)| schema.set(keyword, argument.clone()));
    completion.add_chart(&mut schema, chart, 0);
    if !schema.has("type") {
        schema.set("type", "object");
    }
    completion.add_subchart_schemas(&mut schema, chart, &[], &[], &mut HashSet::new());
    if completion.room == 0 {
        let message = "the chart has too many values to describe and check them all";
        reader.findings.warn(&chart.definition.file, message);
    }
    schema
}

struct Completion<'a> {
    /// The top chart's schema as it was before, in which references are looked up.
    declared: &'a Ordered,
    room: usize,
}

/// A place in the values of one chart.
#[derive(Clone, Copy)]
struct Place<'a> {
    comments: &'a Comments,
    value: &'a Value,
    outline: &'a Outline,
    /// The dotted path from that chart's own values, with a dot at its end unless it is empty.
    prefix: &'a str,
    /// The number of levels below the top chart's values.
    level: usize,
}

impl Completion<'_> {
    fn spend(&mut self, bytes: usize) -> bool {
        self.room = self.room.saturating_sub(bytes);
        self.room > 0
    }

    /// Describes the values of a chart, and then those of its subcharts. What is there already is kept, so a parent's
    /// default wins.
    fn add_chart(&mut self, schema: &mut Ordered, chart: &Loaded, level: usize) {
        if !self.resolve(schema) {
            return;
        }
        for document in chart.values.iter().rev() {
            if self.spend(document.text.len()) {
                let comments = &Comments::of(&document.text);
                let (value, outline) = (&document.value, document.outline());
                self.add_fields(schema, Place { comments, value, outline, prefix: "", level });
            }
        }
        for (switch, subchart) in &chart.subcharts {
            if let Some(property) = self.property(schema, &switch.key) {
                self.add_chart(property, subchart, level + 1);
                // Helm itself refuses anything else as the values of a subchart.
                if !property.has("type") {
                    property.set("type", "object");
                }
                // An empty map in the parent's values is not the whole default.
                property.take("default");
            }
        }
    }

    /// Returns the schema of a field. It is added if that leaves the verdicts as they are.
    fn property<'s>(&mut self, schema: &'s mut Ordered, name: &str) -> Option<&'s mut Ordered> {
        // A field that becomes a property escapes whatever the schema asks of its other fields.
        let others = schema.get("additionalProperties");
        let judges_others = !(others.is_true() || others.is_empty());
        if (judges_others && !schema.get("properties").has(name)) || !self.spend(BYTES_PER_PROPERTY + name.len()) {
            return None;
        }
        schema.field_or_map("properties")?.field_or_map(name).filter(|property| property.is_map())
    }

    fn add_fields(&mut self, schema: &mut Ordered, place: Place<'_>) {
        if place.level >= MAX_LEVELS {
            return;
        }
        let required: HashSet<String> = schema.get("required").items().iter().map(|name| name.text().into()).collect();
        for (name, value) in place.outline.in_order(place.value) {
            let Some(property) = self.property(schema, name) else { continue };
            if !self.resolve(property) || !self.spend(place.prefix.len()) {
                continue;
            }
            let path = format!("{}{name}", place.prefix);
            let outline = place.outline.field(name);
            self.annotate(property, value, outline, place.comments.find(&path, place.outline.entry(name)));
            if value.is_null() && !required.contains(name) {
                allow_null(property);
            }
            if value.is_object() {
                let prefix = &(path + ".");
                self.add_fields(property, Place { value, outline, prefix, level: place.level + 1, ..place });
            }
        }
    }

    fn annotate(&mut self, schema: &mut Ordered, value: &Value, outline: &Outline, note: Option<&Note>) {
        let description = note.map_or("", |note| &note.description);
        if !description.is_empty() && schema.get("description").is_empty() && self.spend(description.len()) {
            schema.set("description", description);
        }
        let likely_type = if value.is_null() { note.and_then(|note| note.json_type) } else { Some(type_name(value)) };
        if let Some(likely_type) = likely_type.filter(|_| !schema.has("type") && !schema.has(TYPE_HINT)) {
            schema.set(TYPE_HINT, likely_type);
        }
        // The fields of a map carry their own defaults.
        let is_whole = !value.is_null() && value.as_object().is_none_or(|fields| fields.is_empty());
        if is_whole && !schema.has("default") && Extent::of(value).depth <= MAX_LEVELS {
            let default = outline.arrange(value);
            if self.spend(default.weight()) {
                schema.set("default", default);
            }
        }
    }

    /// Replaces a `$ref` with a copy of its target, which can then be completed without changing its other uses.
    /// Returns whether the schema is now no reference.
    fn resolve(&mut self, schema: &mut Ordered) -> bool {
        for _ in 0..MAX_HOPS {
            if !schema.has("$ref") {
                return true;
            }
            let reference = schema.get("$ref").text().replace("%25", "%");
            let target = reference.strip_prefix('#').map(|pointer| self.declared.at(pointer));
            if target.is_some_and(|target| !target.is_map() || self.room == 0 || !self.spend(target.weight())) {
                return false;
            }
            schema.retain(|keyword, _| is_annotation(keyword));
            match target {
                Some(target) => {
                    for (keyword, argument) in target.fields() {
                        if !schema.has(keyword) && !matches!(keyword, "definitions" | "$defs") {
                            schema.set(keyword, argument.clone());
                        }
                    }
                }
                None => schema.set("$comment", format!("Not checked against {reference}")),
            }
        }
        !schema.has("$ref")
    }

    /// Applies the schema of each subchart to its values, unless something may have switched the subchart off. `path`
    /// leads to the values of `chart`, and `off` has the schemas of the values that switch it off.
    fn add_subchart_schemas(
        &mut self,
        top: &mut Ordered,
        chart: &Loaded,
        path: &[&str],
        off: &[Ordered],
        added: &mut HashSet<String>,
    ) {
        for (switch, subchart) in &chart.subcharts {
            let off: Vec<Ordered> = off.iter().cloned().chain(switched_off(switch, path)).collect();
            if !self.spend(off.iter().map(Ordered::weight).sum()) {
                return;
            }
            let path = [path, &[switch.key.as_str()]].concat();
            if let Some((declared, Some(home))) = subchart.declared.as_ref().map(|declared| (declared, &declared.home))
            {
                if added.insert(home.clone())
                    && let Some(definitions) = top.field_or_map("definitions")
                {
                    definitions.set(home, declared.schema.clone());
                }
                let reference = Ordered::map([("$ref", format!("#/definitions/{home}").into())]);
                let applied = path.iter().rev().fold(reference, |inner, name| in_property(name, inner));
                let condition = ("if", Ordered::map([("anyOf", off.clone().into())]));
                top.push("allOf", if off.is_empty() { applied } else { Ordered::map([condition, ("else", applied)]) });
            }
            self.add_subchart_schemas(top, subchart, &path, &off, added);
        }
    }
}

/// Lets a field whose default is null have that value. Helm 4 drops such a default before it checks the values.
fn allow_null(schema: &mut Ordered) {
    let null = Ordered::Scalar(Value::Null);
    if !schema.get("type").text().is_empty() && schema.get("type").text() != "null" {
        schema.set("type", vec![schema.get("type").clone()]);
    }
    for (keyword, entry) in [("type", "null".into()), ("enum", null)] {
        let listed = schema.get(keyword).items();
        if !listed.is_empty() && !listed.contains(&entry) {
            schema.push(keyword, entry);
        }
    }
}

fn in_property(name: &str, schema: Ordered) -> Ordered {
    Ordered::map([("properties", Ordered::map([(name, schema)]))])
}

/// Returns, for each condition and tag of a subchart, the schema of the top chart's values in which it is false.
fn switched_off(switch: &Switch, parent: &[&str]) -> Vec<Ordered> {
    let conditions = switch.conditions.iter().map(|path| parent.iter().copied().chain(path.split('.')).collect());
    let paths = conditions.chain(switch.tags.iter().map(|tag| vec!["tags", tag]));
    let is_false = |path: Vec<&str>| {
        // What lies deeper than this is not looked at, so that the subchart then counts as off.
        let last = if path.len() > MAX_LEVELS { Ordered::map([]) } else { Ordered::map([("const", false.into())]) };
        path.into_iter().take(MAX_LEVELS).rev().fold(last, |inner, name| {
            let mut outer = in_property(name, inner);
            outer.set("required", vec![name]);
            outer
        })
    };
    paths.map(is_false).collect()
}
