//! A summary of what a schema says about one value, and how two summaries combine.

use std::collections::{BTreeMap, BTreeSet};

use machinery::json_schema::Types;
use machinery::schema::is_whole_number;
use serde_json::{Number, Value};

/// An enum with more values than this is not shown.
pub const MAX_CHOICES: usize = 256;

/// The type to publish for a value. A schema has no type for fractions alone, so any but a whole number is a number.
pub fn published_type(value: &Value) -> Types {
    match value {
        Value::Number(_) if !is_whole_number(value) => Types::NUMBER,
        other => Types::of(other),
    }
}

/// The parts of a schema that document a value. The default summary accepts anything.
#[derive(Debug, Default)]
pub struct Summary {
    pub types: Types,
    pub description: String,
    /// Why less is shown than the schema says.
    pub omission: Option<&'static str>,
    pub default: Option<Value>,
    /// Whether the value's alternatives have different defaults, of which none is then shown.
    pub has_several_defaults: bool,
    /// Sentences that say under which conditions the field is declared.
    pub conditions: Vec<String>,
    pub choices: Option<Vec<Value>>,
    pub number: NumberRules,
    pub string: StringRules,
    pub items: Option<Box<Summary>>,
    pub object: ObjectRules,
    /// Whether this summary describes a field in only some of its parent's alternatives.
    pub is_conditional: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct NumberRules {
    pub minimum: Option<Number>,
    pub maximum: Option<Number>,
    pub is_int32: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct StringRules {
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub pattern: Option<String>,
    pub is_date_time: bool,
}

#[derive(Debug, Default)]
pub struct ObjectRules {
    pub properties: BTreeMap<String, Summary>,
    pub required: BTreeSet<String>,
    /// The summary of undeclared fields, if the schema says that there may be any.
    pub others: Option<Box<Summary>>,
}

type Merge = fn(Summary, Summary) -> Summary;

fn merge_nested(left: Option<Box<Summary>>, right: Option<Box<Summary>>, merge: Merge) -> Option<Box<Summary>> {
    match (left, right) {
        (Some(left), Some(right)) => Some(Box::new(merge(*left, *right))),
        (left, right) => left.or(right),
    }
}

fn by_size(left: &Number, right: &Number) -> std::cmp::Ordering {
    left.as_f64().unwrap_or_default().total_cmp(&right.as_f64().unwrap_or_default())
}

/// Combines the rules for one type from two alternatives. `takes` says which of the two allow that type.
fn union_of_rules<T>(takes: [bool; 2], left: T, right: T, merge: impl FnOnce(T, T) -> T) -> T {
    match takes {
        [true, true] => merge(left, right),
        [true, false] => left,
        [false, _] => right,
    }
}

fn if_equal<T: PartialEq + Default>(left: T, right: T) -> T {
    if left == right { left } else { T::default() }
}

impl Summary {
    pub fn of_types(types: Types) -> Self {
        Summary { types, ..Summary::default() }
    }

    pub fn omitted(why: &'static str) -> Self {
        Summary { omission: Some(why), ..Summary::default() }
    }

    /// Summarises the values that fit both. Where only one rule can be shown, it is that of `self`.
    pub fn intersect(mut self, mut other: Summary) -> Summary {
        // Two conditional declarations may never apply together, so they are alternatives.
        if self.is_conditional && other.is_conditional {
            return self.union(other);
        }
        // What holds in only some alternatives must not narrow what holds in all.
        if self.is_conditional != other.is_conditional {
            if self.is_conditional {
                std::mem::swap(&mut self, &mut other);
            }
            // The exception is a field that is listed only to be allowed, so that nothing holds for it in all.
            if self.types == Types::ALL && self.object.properties.is_empty() && other.types != Types::NONE {
                let description = if self.description.is_empty() { other.description } else { self.description };
                return Summary { description, ..other };
            }
            other = Summary { description: other.description, ..Summary::default() };
        }
        let mut properties = self.object.properties;
        for (name, theirs) in other.object.properties {
            let merged = match properties.remove(&name) {
                Some(ours) => ours.intersect(theirs),
                None => theirs,
            };
            properties.insert(name, merged);
        }
        self.object.required.extend(other.object.required);
        Summary {
            types: self.types.and(other.types),
            description: if self.description.is_empty() { other.description } else { self.description },
            omission: self.omission.or(other.omission),
            default: self.default.or(other.default),
            has_several_defaults: self.has_several_defaults || other.has_several_defaults,
            conditions: self.conditions.into_iter().chain(other.conditions).collect(),
            choices: match (self.choices, other.choices) {
                (Some(ours), Some(theirs)) => Some(ours.into_iter().filter(|each| theirs.contains(each)).collect()),
                (ours, theirs) => ours.or(theirs),
            },
            number: NumberRules {
                minimum: self.number.minimum.into_iter().chain(other.number.minimum).max_by(by_size),
                maximum: self.number.maximum.into_iter().chain(other.number.maximum).min_by(by_size),
                is_int32: self.number.is_int32 || other.number.is_int32,
            },
            string: StringRules {
                min_length: self.string.min_length.max(other.string.min_length),
                max_length: self.string.max_length.into_iter().chain(other.string.max_length).min(),
                pattern: self.string.pattern.or(other.string.pattern),
                is_date_time: self.string.is_date_time || other.string.is_date_time,
            },
            items: merge_nested(self.items, other.items, Summary::intersect),
            object: ObjectRules {
                properties,
                required: self.object.required,
                others: merge_nested(self.object.others, other.object.others, Summary::intersect),
            },
            is_conditional: self.is_conditional,
        }
    }

    /// Summarises the values that fit any of the alternatives. Returns `None` if there are none.
    pub fn any_of(alternatives: Vec<Summary>) -> Option<Summary> {
        // One alternative's description would mislead about another that has its own.
        let mut described = alternatives.iter().map(|each| &each.description).filter(|text| !text.is_empty());
        let description = described.next().filter(|first| described.all(|text| text == *first)).cloned();
        let merged = alternatives.into_iter().reduce(Summary::union)?;
        Some(Summary { description: description.unwrap_or_default(), ..merged })
    }

    fn union(self, other: Summary) -> Summary {
        let takes = |wanted: Types| [self.types.has(wanted), other.types.has(wanted)];
        let do_differ = self.default.as_ref().zip(other.default.as_ref()).is_some_and(|(ours, theirs)| ours != theirs);
        let has_several_defaults = do_differ || self.has_several_defaults || other.has_several_defaults;
        let takes_a_value = [self.types, other.types].map(|types| !Types::NULL.has(types));
        Summary {
            types: self.types.or(other.types),
            description: if self.description.is_empty() { other.description } else { self.description },
            omission: self.omission.or(other.omission),
            default: self.default.or(other.default).filter(|_| !has_several_defaults),
            has_several_defaults,
            conditions: self.conditions.into_iter().chain(other.conditions).collect(),
            choices: union_of_rules(takes_a_value, self.choices, other.choices, |ours, theirs| {
                let (mut ours, theirs) = ours.zip(theirs)?;
                ours.extend(theirs);
                Some(ours).filter(|all| all.len() <= MAX_CHOICES)
            }),
            number: union_of_rules(takes(Types::INTEGER), self.number, other.number, if_equal),
            string: union_of_rules(takes(Types::STRING), self.string, other.string, if_equal),
            items: union_of_rules(takes(Types::ARRAY), self.items, other.items, |ours, theirs| {
                merge_nested(ours, theirs, Summary::union)
            }),
            object: union_of_rules(takes(Types::OBJECT), self.object, other.object, ObjectRules::union),
            is_conditional: self.is_conditional || other.is_conditional,
        }
    }
}

impl ObjectRules {
    /// Shows the fields of both, and requires only what both do.
    fn union(mut self, mut other: ObjectRules) -> ObjectRules {
        let mut properties = BTreeMap::new();
        for (name, ours) in self.properties {
            let merged = match other.properties.remove(&name) {
                Some(theirs) => ours.union(theirs),
                None => Summary { is_conditional: true, ..ours },
            };
            properties.insert(name, merged);
        }
        let only_theirs = other.properties.into_iter();
        properties.extend(only_theirs.map(|(name, theirs)| (name, Summary { is_conditional: true, ..theirs })));
        self.required.retain(|name| other.required.contains(name));
        let others = merge_nested(self.others, other.others, Summary::union);
        ObjectRules { properties, required: self.required, others }
    }
}
