//! Sets of JSON types, and the `type` keyword.

use std::fmt;

use serde_json::Value;

use super::evaluate::{Evaluation, Verdict};
use super::instance::Instance;
use super::{Budgeted, FindingKind, Keywords, is_true, list};
use crate::field::quote;

/// A set of JSON types. The default has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

/// Each type has one name in a schema and another in a message.
const NAMED: [(Types, &str, &str); 7] = [
    (Types::NUMBER, "number", "a number"),
    (Types::INTEGER, "integer", "an integer"),
    (Types::STRING, "string", "a string"),
    (Types::BOOLEAN, "boolean", "a boolean"),
    (Types::ARRAY, "array", "a list"),
    (Types::OBJECT, "object", "an object"),
    (Types::NULL, "null", "null"),
];

impl Default for Types {
    fn default() -> Self {
        Types::ALL
    }
}

impl Types {
    /// The empty set.
    pub const NONE: Types = Types(0);
    /// The numbers that have no fraction.
    pub const INTEGER: Types = Types(1);
    const FRACTION: Types = Types(2);
    /// The numbers include the integers.
    pub const NUMBER: Types = Types::INTEGER.or(Types::FRACTION);
    /// The JSON type `string`.
    pub const STRING: Types = Types(4);
    /// The JSON type `boolean`.
    pub const BOOLEAN: Types = Types(8);
    /// The JSON type `array`.
    pub const ARRAY: Types = Types(16);
    /// The JSON type `object`.
    pub const OBJECT: Types = Types(32);
    /// The JSON type `null`.
    pub const NULL: Types = Types(64);
    /// The set of all types.
    pub const ALL: Types = Types(127);

    /// Returns the type of a value. A number without a fraction is an integer.
    pub fn of(value: &Value) -> Types {
        match value {
            Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() != 0.0) => Types::FRACTION,
            Value::Number(_) => Types::INTEGER,
            Value::String(_) => Types::STRING,
            Value::Bool(_) => Types::BOOLEAN,
            Value::Array(_) => Types::ARRAY,
            Value::Object(_) => Types::OBJECT,
            Value::Null => Types::NULL,
        }
    }

    /// Returns the types of `values`, counting integers and other numbers as one type.
    pub fn like(values: &[Value]) -> Types {
        let types = values.iter().map(Types::of).fold(Types::NONE, Types::or);
        if types.and(Types::NUMBER) == Types::NONE { types } else { types.or(Types::NUMBER) }
    }

    /// Returns the types that a name in the keyword `type` stands for. An unknown name allows every type.
    pub fn named(name: &Value) -> Types {
        NAMED.iter().find(|(_, known, _)| name == known).map_or(Types::ALL, |(types, ..)| *types)
    }

    /// Returns the union of two sets.
    pub const fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    /// Returns the intersection of two sets.
    pub fn and(self, other: Types) -> Types {
        Types(self.0 & other.0)
    }

    /// Whether this set contains all of `other`.
    pub fn has(self, other: Types) -> bool {
        self.and(other) == other
    }

    /// Whether the type of `value` is in this set.
    pub fn takes(self, value: &Value) -> bool {
        self.and(Types::of(value)) != Types::NONE
    }

    /// Returns the message for a value whose type is not in this set.
    pub(super) fn mismatch(self, value: &Value) -> String {
        let is_quoted_scalar = |text: &str| {
            text.len() <= 32
                && text.parse().is_ok_and(|unquoted| self.and(Types::NUMBER.or(Types::BOOLEAN)).takes(&unquoted))
        };
        let advice = match value {
            Value::Number(_) | Value::Bool(_) if self.and(Types::STRING) == Types::STRING => "; put it in quotes",
            Value::String(text) if is_quoted_scalar(text) => "; remove the quotes",
            _ => "",
        };
        format!("must be {self}, not {}{advice}", describe(value))
    }
}

impl fmt::Display for Types {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut unwritten = *self;
        for (types, _, phrase) in NAMED {
            if unwritten.and(types) == types {
                let is_first = unwritten == *self;
                unwritten.0 &= !types.0;
                out.write_str(if is_first {
                    ""
                } else if unwritten == Types::NONE {
                    " or "
                } else {
                    ", "
                })?;
                out.write_str(phrase)?;
            }
        }
        Ok(())
    }
}

/// Describes a value with its type. The contents of a list or an object would be costly to write out.
pub fn describe(value: &Value) -> String {
    match value {
        Value::Number(number) => format!("the number {number}"),
        Value::String(_) => format!("the string {}", quote(value)),
        Value::Bool(truth) => format!("the boolean {truth}"),
        other => Types::of(other).to_string(),
    }
}

impl<'a> Evaluation<'a> {
    /// Checks `type`, and Kubernetes' int-or-string.
    pub fn json_type(&mut self, schema: &Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let types = self.declared_types(schema)?;
        if types.takes(instance.value) {
            return Ok(Verdict::Passes);
        }
        self.refuse(instance, FindingKind::WrongType, || types.mismatch(instance.value))
    }

    fn declared_types(&mut self, schema: &Keywords) -> Budgeted<Types> {
        if self.is_kubernetes()
            && (is_true(schema, "x-kubernetes-int-or-string")
                || schema.get("format").is_some_and(|format| format == "int-or-string"))
        {
            return Ok(Types::INTEGER.or(Types::STRING));
        }
        Ok(match schema.get("type") {
            Some(Value::Array(names)) if !names.is_empty() => {
                self.budget.spend_on(names.len())?;
                names.iter().map(Types::named).fold(Types::NONE, Types::or)
            }
            Some(name) => Types::named(name),
            None => Types::ALL,
        })
    }

    /// Returns the types that a schema allows, by itself and through the schemas that it combines.
    pub fn possible_types(&mut self, schema: &'a Value) -> Budgeted<Types> {
        self.enter()?;
        let types = match schema {
            Value::Object(keywords) => self.combined_types(keywords)?,
            Value::Bool(false) => Types::NONE,
            _ => Types::ALL,
        };
        self.leave();
        Ok(types)
    }

    fn combined_types(&mut self, schema: &'a Keywords) -> Budgeted<Types> {
        let mut types = Types::ALL;
        if let Some(Value::String(reference)) = schema.get("$ref")
            && let Some(target) = self.follow(reference)?
        {
            types = self.possible_types(target)?;
        }
        if self.is_only_reference(schema) {
            return Ok(types);
        }
        types = types.and(self.declared_types(schema)?);
        for choices in super::scalars::choice_lists(schema) {
            self.budget.spend_on(choices.len())?;
            types = types.and(Types::like(choices));
        }
        for subschema in list(schema, "allOf") {
            types = types.and(self.possible_types(subschema)?);
        }
        for branches in [list(schema, "anyOf"), list(schema, "oneOf")] {
            let mut any = if branches.is_empty() { Types::ALL } else { Types::NONE };
            for branch in branches {
                any = any.or(self.possible_types(branch)?);
            }
            types = types.and(any);
        }
        Ok(types)
    }
}
