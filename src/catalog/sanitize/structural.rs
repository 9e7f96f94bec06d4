//! Turns a [`Summary`] into a structural schema. What that cannot hold, or `kubectl explain` would
//! not print, goes into the description.

use std::sync::{Arc, OnceLock};

use machinery::json_schema::Types;
use machinery::schema::{
    Choices, Contents, ListShape, ListType, NumberFormat, NumberShape, ObjectShape, Schema, Shape, StringShape,
};
use serde_json::Value;

use super::summary::{ObjectRules, Summary, published_type};
use super::text::{is_plain, printable, sentences};

const MAX_CONDITIONS: usize = 8;
const TYPE_NAMES: [(Types, &str); 6] = [
    (Types::BOOLEAN, "a boolean"),
    (Types::INTEGER, "an integer"),
    (Types::NUMBER, "a number"),
    (Types::STRING, "a string"),
    (Types::ARRAY, "a list"),
    (Types::OBJECT, "an object"),
];

/// Writes a value for a description. Its length was limited when it was read.
fn show(value: &Value) -> String {
    printable(&value.to_string(), usize::MAX)
}

fn plain_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| is_plain(text, usize::MAX))
}

impl Summary {
    pub fn into_schema(mut self) -> Schema {
        let types = self.shown_types();
        // The description of one of our own kinds already ends with the sentence that is added below.
        let repeat = self.default.as_ref().map(|default| format!(" Defaults to {default}.")).unwrap_or_default();
        let mut notes = vec![self.description.strip_suffix(&repeat).unwrap_or(&self.description).to_owned()];
        match types.as_slice() {
            [] if self.types == Types::NONE => notes.push("No value is allowed".to_owned()),
            [] | [_] => {}
            several => {
                let names: Vec<&str> = several.iter().map(|(_, name)| *name).collect();
                notes.push(format!("May be {}", names.join(" or ")));
            }
        }
        let choices = self.choices(matches!(types.as_slice(), [(Types::STRING, _)]), &mut notes);
        self.note_limits(&mut notes);
        self.conditions.sort_unstable();
        self.conditions.dedup();
        notes.extend(self.conditions.drain(..).take(MAX_CONDITIONS));
        notes.extend(self.omission.map(str::to_owned));

        let mut shapes: Vec<Shape> = types.iter().map(|(each, _)| self.take_shape(*each, choices.clone())).collect();
        let shape = match types.as_slice() {
            [] | [_] => shapes.pop().unwrap_or(Shape::Any),
            [(Types::INTEGER, _), (Types::STRING, _)] => Shape::IntOrString,
            _ => Shape::Union(shapes.into_iter().map(undescribed).collect()),
        };
        let mut schema = undescribed(shape);
        // Publishing adds the sentence for a default that is kept as a keyword.
        match self.default {
            Some(default) if is_simple(&default) && schema.shape_for(&default).is_some() => {
                schema.default = Some(default);
            }
            // Kubernetes gives this default to every field that is a Go struct.
            Some(Value::Object(fields)) if fields.is_empty() => {}
            Some(default) => notes.push(format!("Defaults to {}", show(&default))),
            None => {}
        }
        // A user's text is left as it was written unless something follows it.
        let is_alone = notes.len() == 1 && schema.default.is_none();
        schema.description = if is_alone { notes.concat() } else { sentences(notes) };
        schema
    }

    /// Returns no types for a value that may be anything. Without a `type`, fields imply an object and items a list.
    fn shown_types(&self) -> Vec<(Types, &'static str)> {
        let mut types = self.types;
        if types.or(Types::NULL) == Types::ALL {
            let has_fields = !self.object.properties.is_empty()
                || self.object.others.as_ref().is_some_and(|others| others.types != Types::ALL);
            let implied = [(has_fields, Types::OBJECT), (self.items.is_some(), Types::ARRAY)];
            types = implied
                .into_iter()
                .filter(|(is_implied, _)| *is_implied)
                .fold(Types::NONE, |all, (_, one)| all.or(one));
        }
        let is_shown = |each: Types| types.has(each) && !(each == Types::INTEGER && types.has(Types::NUMBER));
        TYPE_NAMES.into_iter().filter(|(each, _)| is_shown(*each)).collect()
    }

    /// An enum of plain strings is published as one. Any other is described.
    fn choices(&self, is_string: bool, notes: &mut Vec<String>) -> Option<Choices> {
        let mut values: Vec<&Value> = Vec::new();
        for value in self.choices.iter().flatten().filter(|value| !value.is_null()) {
            if !values.contains(&value) && self.types.and(published_type(value)) != Types::NONE {
                values.push(value);
            }
        }
        if values.is_empty() {
            return None;
        }
        let names: Option<Vec<String>> = values.iter().map(|value| plain_text(value).map(str::to_owned)).collect();
        let names = names.filter(|_| is_string);
        if names.is_none() {
            notes.push(format!("One of {}", values.into_iter().map(show).collect::<Vec<_>>().join(", ")));
        }
        names.map(Choices::Exact)
    }

    /// A pattern is only described, because Go's regular expressions are not JSON Schema's.
    fn note_limits(&self, notes: &mut Vec<String>) {
        notes.extend(match (&self.number.minimum, &self.number.maximum) {
            (Some(least), Some(most)) => Some(format!("From {least} to {most}")),
            (Some(least), None) => Some(format!("At least {least}")),
            (None, Some(most)) => Some(format!("At most {most}")),
            (None, None) => None,
        });
        notes.extend(self.string.pattern.iter().map(|pattern| format!("Must match `{pattern}`")));
    }

    fn take_shape(&mut self, of_type: Types, choices: Option<Choices>) -> Shape {
        let number = |format| {
            let minimum = self.number.minimum.clone();
            let maximum = self.number.maximum.clone();
            Shape::Number(NumberShape { format, minimum, maximum })
        };
        match of_type {
            Types::BOOLEAN => Shape::Boolean,
            Types::INTEGER if self.number.is_int32 => number(NumberFormat::Int32),
            Types::INTEGER => number(NumberFormat::Int64),
            Types::NUMBER => number(NumberFormat::Double),
            Types::STRING => Shape::String(StringShape {
                choices,
                pattern: None,
                min_length: self.string.min_length.unwrap_or(0),
                max_length: self.string.max_length,
                date_time: self.string.is_date_time,
                nullable: false,
            }),
            Types::ARRAY => Shape::List(ListShape {
                items: Box::new(self.items.take().unwrap_or_default().into_schema()),
                list_type: ListType::Atomic,
                tolerates_duplicates: false,
                min_items: 0,
            }),
            _ => std::mem::take(&mut self.object).into_shape(),
        }
    }
}

impl ObjectRules {
    fn into_shape(self) -> Shape {
        let ObjectRules { properties, mut required, others } = self;
        let contents = match others {
            Some(values) if properties.is_empty() && values.types != Types::ALL => {
                return Shape::Map(Box::new(values.into_schema()));
            }
            None if !properties.is_empty() => Contents::Declared,
            _ => Contents::FreeForm,
        };
        required.retain(|name| properties.contains_key(name));
        let properties = properties.into_iter().map(|(name, mut property)| {
            // Kubernetes gives a required field Go's zero value as a default, which says nothing.
            property.default.take_if(|default| required.contains(&name) && (*default == "" || *default == 0));
            (name, Arc::new(property.into_schema()))
        });
        let properties = properties.collect();
        Shape::Object(ObjectShape {
            properties,
            required: required.into_iter().collect(),
            contents,
            atomic: false,
            defaulted: OnceLock::new(),
        })
    }
}

fn undescribed(shape: Shape) -> Schema {
    Schema { description: String::new(), default: None, shape }
}

/// Whether every parser reads `value` back as it was.
fn is_simple(value: &Value) -> bool {
    value.is_boolean() || value.is_i64() || plain_text(value).is_some()
}
