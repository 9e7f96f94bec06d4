//! Structural validation, worded as kube-apiserver words it for custom resources.
//!
//! A value gets at most one fault of its own: the first rule that it breaks. The exception is a
//! value of the wrong type, which is held to an integer's range or an exact enum as well.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;

use serde_json::{Number, Value};

use super::{
    Choices, Contents, ListShape, ListType, NumberFormat, NumberShape, ObjectShape, Schema, Shape, StringShape,
};
use crate::field::{Faults, Node};
use crate::rfc3339;

impl Schema {
    /// Reports every way in which `node`, which is taken to be present, departs from the schema.
    pub fn validate(&self, node: Node<'_>, faults: &mut Faults) {
        match self.shape_for(node.value) {
            None if node.value.is_null() && self.is_nullable() => {}
            None => {
                faults.wrong_type(node.path, node.value, &self.shape.type_names().join(","));
                match &self.shape {
                    Shape::Number(number) => number.validate(node, faults),
                    Shape::String(StringShape { choices: Some(Choices::Exact(names)), .. }) => {
                        faults.unsupported(node.path, node.value, names);
                    }
                    _ => {}
                }
            }
            Some(Shape::Number(number)) => number.validate(node, faults),
            Some(Shape::String(string)) => string.validate(node, faults),
            Some(Shape::List(list)) => list.validate(node, faults),
            Some(Shape::Object(object)) => object.validate(node, faults),
            Some(Shape::Map(values)) => node.entries().for_each(|(_, entry)| values.validate(entry, faults)),
            Some(Shape::Any | Shape::Boolean | Shape::IntOrString | Shape::Union(_)) => {}
        }
    }
}

fn report_broken_rule(node: Node<'_>, rule: fmt::Arguments<'_>, faults: &mut Faults) {
    faults.invalid(node.path, node.value, format_args!("{} in body {rule}", node.path));
}

impl NumberShape {
    fn validate(&self, node: Node<'_>, faults: &mut Faults) {
        let Some(number) = node.value.as_number() else { return };
        let (lowest, highest) = match self.format {
            NumberFormat::Int32 => (Some(Number::from(i32::MIN)), Some(Number::from(i32::MAX))),
            NumberFormat::Int64 => (Some(Number::from(i64::MIN)), Some(Number::from(i64::MAX))),
            NumberFormat::Double => (None, None),
        };
        let beyond = |bound: &Number, side| compare(number, bound) == Some(side);
        if let Some(minimum) = self.minimum.clone().or(lowest).filter(|bound| beyond(bound, Ordering::Less)) {
            report_broken_rule(node, format_args!("should be greater than or equal to {minimum}"), faults);
        }
        if let Some(maximum) = self.maximum.clone().or(highest).filter(|bound| beyond(bound, Ordering::Greater)) {
            report_broken_rule(node, format_args!("should be less than or equal to {maximum}"), faults);
        }
    }
}

/// Compares integers as integers, since a float cannot hold every 64-bit one.
fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64().partial_cmp(&right.as_f64()),
    }
}

impl StringShape {
    fn validate(&self, node: Node<'_>, faults: &mut Faults) {
        let Some(text) = node.as_str() else { return };
        if let Some(choices) = self.choices.as_ref().filter(|choices| !choices.allow(text)) {
            let (Choices::Exact(names) | Choices::AnyCase { names, .. }) = choices;
            faults.unsupported(node.path, node.value, names);
        } else if let Some(max_length) = self.max_length.filter(|&max| text.chars().nth(max).is_some()) {
            faults.too_long(node.path, max_length);
        } else if text.chars().take(self.min_length).count() < self.min_length {
            report_broken_rule(node, format_args!("should be at least {} chars long", self.min_length), faults);
        } else if let Some(pattern) = self.pattern.as_ref().filter(|pattern| !pattern.is_match(text)) {
            report_broken_rule(node, format_args!("should match '{pattern}'"), faults);
        } else if self.date_time && !rfc3339::is_strictly_valid(text) {
            faults.wrong_format(node.path, node.value, "date-time");
        }
    }
}

impl Choices {
    fn allow(&self, text: &str) -> bool {
        match self {
            Choices::Exact(names) => names.iter().any(|name| name == text),
            Choices::AnyCase { names, aliases } => {
                names.iter().chain(aliases).any(|spelling| spelling.eq_ignore_ascii_case(text))
            }
        }
    }
}

impl ListShape {
    fn validate(&self, node: Node<'_>, faults: &mut Faults) {
        let length = node.value.as_array().map_or(0, Vec::len);
        if length < self.min_items {
            let rule = format_args!("{} in body should have at least {} items", node.path, self.min_items);
            faults.invalid(node.path, &length.into(), rule);
        }
        node.items().for_each(|item| self.items.validate(item, faults));
        if length > 1 && !self.tolerates_duplicates {
            self.refuse_duplicates(node, faults);
        }
    }

    fn refuse_duplicates(&self, node: Node<'_>, faults: &mut Faults) {
        match &self.list_type {
            ListType::Atomic => {}
            ListType::Set => {
                let mut seen = HashSet::new();
                for item in node.items().filter(|item| !seen.insert(item.value)) {
                    faults.duplicate(item.path, item.value);
                }
            }
            ListType::Map(keys) => {
                let mut seen = HashSet::new();
                for item in node.items() {
                    // An entry that lacks a key has been reported already.
                    let key_values: Option<Vec<&Value>> = keys.iter().map(|key| item.value.get(key)).collect();
                    if key_values.is_some_and(|key_values| !seen.insert(key_values)) {
                        let shown = keys.iter().map(|key| (key.as_str(), item.field(key).value.clone()));
                        faults.duplicate(item.path, &shown.collect());
                    }
                }
            }
        }
    }
}

impl ObjectShape {
    fn validate(&self, node: Node<'_>, faults: &mut Faults) {
        for name in self.required.iter().filter(|name| node.value.get(name).is_none()) {
            faults.required(node.path.field(name), "");
        }
        for (name, field) in node.entries().filter(|(_, field)| field.is_set() || self.contents == Contents::Declared) {
            if let Some(property) = self.properties.get(name) {
                property.validate(field, faults);
            }
        }
    }
}
