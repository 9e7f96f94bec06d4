//! Which JSON types a schema takes.

use std::fmt;

use serde_json::Value;

use super::evaluate::{Evaluation, Verdict};
use super::spot::Spot;
use super::{Flaw, Keywords, Outcome, is_on, list};
use crate::field::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Types(u8);

const INTEGER: Types = Types(1);
const FRACTION: Types = Types(2);
const NUMBER: Types = INTEGER.or(FRACTION);
const STRING: Types = Types(4);
const BOOLEAN: Types = Types(8);
const ARRAY: Types = Types(16);
const OBJECT: Types = Types(32);
const NULL: Types = Types(64);

/// Each with its name in a schema and in a message.
const NAMED: [(Types, &str, &str); 7] = [
    (NUMBER, "number", "a number"),
    (INTEGER, "integer", "an integer"),
    (STRING, "string", "a string"),
    (BOOLEAN, "boolean", "a boolean"),
    (ARRAY, "array", "a list"),
    (OBJECT, "object", "an object"),
    (NULL, "null", "null"),
];

impl Types {
    pub const NONE: Types = Types(0);
    const ALL: Types = Types(127);

    pub fn of(value: &Value) -> Types {
        match value {
            Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() != 0.0) => FRACTION,
            Value::Number(_) => INTEGER,
            Value::String(_) => STRING,
            Value::Bool(_) => BOOLEAN,
            Value::Array(_) => ARRAY,
            Value::Object(_) => OBJECT,
            Value::Null => NULL,
        }
    }

    /// The types of the values that could be mistaken for these.
    pub fn like(values: &[Value]) -> Types {
        let types = values.iter().map(Types::of).fold(Types::NONE, Types::or);
        if types.and(NUMBER) == Types::NONE { types } else { types.or(NUMBER) }
    }

    fn named(name: &Value) -> Types {
        NAMED.iter().find(|(_, known, _)| name == known).map_or(Types::ALL, |(types, ..)| *types)
    }

    pub const fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    fn and(self, other: Types) -> Types {
        Types(self.0 & other.0)
    }

    pub fn takes(self, value: &Value) -> bool {
        self.and(Types::of(value)) != Types::NONE
    }

    pub fn mismatch(self, value: &Value) -> String {
        let is_quoted_scalar =
            |text: &str| text.len() <= 32 && text.parse().is_ok_and(|spelt| self.and(NUMBER.or(BOOLEAN)).takes(&spelt));
        let advice = match value {
            Value::Number(_) | Value::Bool(_) if self.and(STRING) == STRING => "; put it in quotes",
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

/// A value with its type. The contents of a list or an object would be costly to write out.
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
            return Ok(INTEGER.or(STRING));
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
