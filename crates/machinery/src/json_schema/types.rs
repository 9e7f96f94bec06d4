//! Which JSON types a schema takes.

use std::fmt;

use serde_json::Value;

use super::evaluate::{Evaluation, Verdict};
use super::spot::Spot;
use super::{Flaw, Keywords, Outcome, is_on, list};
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
    pub const NONE: Types = Types(0);
    pub const INTEGER: Types = Types(1);
    const FRACTION: Types = Types(2);
    /// The numbers include the integers.
    pub const NUMBER: Types = Types::INTEGER.or(Types::FRACTION);
    pub const STRING: Types = Types(4);
    pub const BOOLEAN: Types = Types(8);
    pub const ARRAY: Types = Types(16);
    pub const OBJECT: Types = Types(32);
    pub const NULL: Types = Types(64);
    pub const ALL: Types = Types(127);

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

    /// The types of the values that could be mistaken for these.
    pub fn like(values: &[Value]) -> Types {
        let types = values.iter().map(Types::of).fold(Types::NONE, Types::or);
        if types.and(Types::NUMBER) == Types::NONE { types } else { types.or(Types::NUMBER) }
    }

    /// The types that a name in the keyword `type` stands for. An unknown name rules out nothing.
    pub fn named(name: &Value) -> Types {
        NAMED.iter().find(|(_, known, _)| name == known).map_or(Types::ALL, |(types, ..)| *types)
    }

    pub const fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    pub fn and(self, other: Types) -> Types {
        Types(self.0 & other.0)
    }

    pub fn has(self, other: Types) -> bool {
        self.and(other) == other
    }

    pub fn takes(self, value: &Value) -> bool {
        self.and(Types::of(value)) != Types::NONE
    }

    pub(super) fn mismatch(self, value: &Value) -> String {
        let is_quoted_scalar = |text: &str| {
            text.len() <= 32 && text.parse().is_ok_and(|spelt| self.and(Types::NUMBER.or(Types::BOOLEAN)).takes(&spelt))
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
        let mut left = *self;
        for (types, _, phrase) in NAMED {
            if left.and(types) == types {
                let is_first = left == *self;
                left.0 &= !types.0;
                out.write_str(if is_first {
                    ""
                } else if left == Types::NONE {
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
    pub fn json_type(&mut self, schema: &Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let types = self.declared_types(schema)?;
        if types.takes(spot.value) {
            return Ok(Verdict::Passes);
        }
        self.refuse(spot, Flaw::WrongType, || types.mismatch(spot.value))
    }

    fn declared_types(&mut self, schema: &Keywords) -> Outcome<Types> {
        if self.is_kubernetes()
            && (is_on(schema, "x-kubernetes-int-or-string")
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

    /// The types that a schema does not rule out, by itself or through the schemas that it combines.
    pub fn possible_types(&mut self, schema: &'a Value) -> Outcome<Types> {
        self.enter()?;
        let types = match schema {
            Value::Object(keywords) => self.combined_types(keywords)?,
            Value::Bool(false) => Types::NONE,
            _ => Types::ALL,
        };
        self.leave();
        Ok(types)
    }

    fn combined_types(&mut self, schema: &'a Keywords) -> Outcome<Types> {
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
        for part in list(schema, "allOf") {
            types = types.and(self.possible_types(part)?);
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
