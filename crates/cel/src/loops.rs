//! The macros that bind variables: `all`, `map`, `optMap` and their like.

use std::collections::BTreeMap;

use super::library::sort_by_keys;
use super::parser::Expr;
use super::value::Key;
use super::{Error, Evaluator, Result, Value, no_overload};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Macro {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    SortBy,
    TransformList,
    TransformMap,
    TransformMapEntry,
    OptMap,
    OptFlatMap,
}

impl Macro {
    pub fn named(name: &str) -> Option<Macro> {
        Some(match name {
            "all" => Macro::All,
            "exists" => Macro::Exists,
            "exists_one" | "existsOne" => Macro::ExistsOne,
            "filter" => Macro::Filter,
            "map" => Macro::Map,
            "sortBy" => Macro::SortBy,
            "transformList" => Macro::TransformList,
            "transformMap" => Macro::TransformMap,
            "transformMapEntry" => Macro::TransformMapEntry,
            "optMap" => Macro::OptMap,
            "optFlatMap" => Macro::OptFlatMap,
            _ => return None,
        })
    }

    pub fn most_variables(self) -> usize {
        match self {
            Macro::Filter | Macro::Map | Macro::SortBy | Macro::OptMap | Macro::OptFlatMap => 1,
            _ => 2,
        }
    }
}

/// The values of a macro's variables in one iteration.
type Bindings = (Value, Option<Value>);

/// A macro with one variable binds a list's item or a map's key. One with two binds the index or key, and the value.
fn iterations(range: &Value, variables: usize) -> Result<Box<dyn Iterator<Item = Bindings> + '_>> {
    Ok(match (range, variables) {
        (Value::List(items), 1) => Box::new(items.iter().map(|item| (item.clone(), None))),
        (Value::List(items), 2) => {
            Box::new((0..).zip(items.iter()).map(|(at, item)| (Value::Int(at), Some(item.clone()))))
        }
        (Value::Map(map), 1) => Box::new(map.keys().map(|key| (key.to_value(), None))),
        (Value::Map(map), 2) => Box::new(map.iter().map(|(key, value)| (key.to_value(), Some(value.clone())))),
        _ => return Err(Error::NotIterable(range.type_name())),
    })
}

impl Evaluator<'_> {
    pub(super) fn run_macro(&mut self, kind: Macro, variables: usize, range: &Expr, body: &[Expr]) -> Result<Value> {
        let range = self.value(range)?;
        match (kind, body) {
            (Macro::OptMap | Macro::OptFlatMap, [body]) => self.map_optional(kind, &range, body),
            (Macro::All | Macro::Exists, [test]) => {
                self.short_circuit(kind == Macro::Exists, iterations(&range, variables)?, |this, bindings| {
                    this.with_bindings(bindings, |this| this.evaluate_bool(test))
                })
            }
            (Macro::Filter | Macro::ExistsOne, [test]) => {
                self.collect_iterations(kind, &range, variables, Some(test), None)
            }
            (_, [result]) => self.collect_iterations(kind, &range, variables, None, Some(result)),
            (_, [test, result]) => self.collect_iterations(kind, &range, variables, Some(test), Some(result)),
            _ => no_overload(),
        }
    }

    fn with_bindings<T>(&mut self, (first, second): Bindings, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.push(first);
        self.locals.extend(second);
        let result = body(self);
        self.locals.truncate(outer);
        result
    }

    fn map_optional(&mut self, kind: Macro, optional: &Value, body: &Expr) -> Result<Value> {
        let Some(inner) = optional.optional_value()? else { return Ok(Value::Optional(None)) };
        let result = self.with_bindings((inner, None), |this| this.value(body))?;
        Ok(if kind == Macro::OptMap { Value::optional(Some(result)) } else { result })
    }

    fn collect_iterations(
        &mut self,
        kind: Macro,
        range: &Value,
        variables: usize,
        test: Option<&Expr>,
        result: Option<&Expr>,
    ) -> Result<Value> {
        let mut kept = Vec::new();
        for bindings in iterations(range, variables)? {
            let first_variable = bindings.0.clone();
            let value = self.with_bindings(bindings, |this| -> Result<Option<Value>> {
                if let Some(test) = test
                    && !this.evaluate_bool(test)?
                {
                    return Ok(None);
                }
                match result {
                    Some(result) => this.value(result).map(Some),
                    None => Ok(Some(Value::Null)),
                }
            })?;
            if let Some(value) = value {
                self.budget().allocate_items(2)?;
                kept.push((first_variable, value));
            }
        }
        self.assemble(kind, kept)
    }

    /// Builds a macro's result. `kept` pairs each iteration's first variable with the value that the iteration gave.
    fn assemble(&mut self, kind: Macro, kept: Vec<(Value, Value)>) -> Result<Value> {
        match kind {
            Macro::ExistsOne => Ok(Value::Bool(kept.len() == 1)),
            Macro::Filter => Ok(Value::list(kept.into_iter().map(|(first_variable, _)| first_variable))),
            Macro::Map | Macro::TransformList => Ok(Value::list(kept.into_iter().map(|(_, value)| value))),
            Macro::SortBy => sort_by_keys(kept, self.budget()),
            Macro::TransformMap | Macro::TransformMapEntry => {
                let mut map = BTreeMap::new();
                for (first_variable, value) in kept {
                    let entries = match (kind, &value) {
                        (Macro::TransformMap, _) => BTreeMap::from([(Key::of(&first_variable)?, value)]),
                        (_, Value::Map(entries)) => BTreeMap::clone(entries),
                        _ => return no_overload(),
                    };
                    for (key, value) in entries {
                        self.budget().spend(key.to_value().walk_steps())?;
                        if map.insert(key, value).is_some() {
                            return Err(Error::DuplicateKey);
                        }
                    }
                }
                self.budget().pay_for(Value::map(map))
            }
            Macro::All | Macro::Exists | Macro::OptMap | Macro::OptFlatMap => no_overload(),
        }
    }
}
