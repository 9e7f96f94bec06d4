//! The macros that bind variables: `all`, `map`, `optMap` and their like.

use std::collections::BTreeMap;

use super::library::sort_by_keys;
use super::parser::Expr;
use super::value::Key;
use super::{Evaluator, Outcome, Val, no_overload};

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

/// The values of a macro's variables in one round.
type Round = (Val, Option<Val>);

/// A lone variable is a list's item or a map's key. Two are the index or key, and the value.
fn rounds(range: &Val, variables: usize) -> Outcome<Box<dyn Iterator<Item = Round> + '_>> {
    Ok(match (range, variables) {
        (Val::List(items), 1) => Box::new(items.iter().map(|item| (item.clone(), None))),
        (Val::List(items), 2) => Box::new((0..).zip(items.iter()).map(|(at, item)| (Val::Int(at), Some(item.clone())))),
        (Val::Map(map), 1) => Box::new(map.keys().map(|key| (key.to_val(), None))),
        (Val::Map(map), 2) => Box::new(map.iter().map(|(key, value)| (key.to_val(), Some(value.clone())))),
        _ => return Err(format!("got '{}', expected iterable type", range.type_name())),
    })
}

impl Evaluator<'_> {
    pub(super) fn run_macro(&mut self, kind: Macro, variables: usize, range: &Expr, body: &[Expr]) -> Outcome {
        let range = self.value(range)?;
        match (kind, body) {
            (Macro::OptMap | Macro::OptFlatMap, [body]) => self.map_optional(kind, &range, body),
            (Macro::All | Macro::Exists, [test]) => {
                self.settle(kind == Macro::Exists, rounds(&range, variables)?, |this, round| {
                    this.within(round, |this| this.truth(test))
                })
            }
            (Macro::Filter | Macro::ExistsOne, [test]) => self.gather(kind, &range, variables, Some(test), None),
            (_, [result]) => self.gather(kind, &range, variables, None, Some(result)),
            (_, [test, result]) => self.gather(kind, &range, variables, Some(test), Some(result)),
            _ => no_overload(),
        }
    }

    fn within<T>(&mut self, (first, second): Round, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.push(first);
        self.locals.extend(second);
        let result = body(self);
        self.locals.truncate(outer);
        result
    }

    fn map_optional(&mut self, kind: Macro, optional: &Val, body: &Expr) -> Outcome {
        let Some(held) = optional.held()? else { return Ok(Val::Optional(None)) };
        let result = self.within((held, None), |this| this.value(body))?;
        Ok(if kind == Macro::OptMap { Val::optional(Some(result)) } else { result })
    }

    fn gather(
        &mut self,
        kind: Macro,
        range: &Val,
        variables: usize,
        test: Option<&Expr>,
        result: Option<&Expr>,
    ) -> Outcome {
        let mut kept = Vec::new();
        for round in rounds(range, variables)? {
            let subject = round.0.clone();
            let value = self.within(round, |this| match test.map_or(Ok(true), |test| this.truth(test))? {
                true => result.map_or(Ok(Val::Null), |result| this.value(result)).map(Some),
                false => Ok(None),
            })?;
            if let Some(value) = value {
                self.budget().allocate_items(2)?;
                kept.push((subject, value));
            }
        }
        self.assemble(kind, kept)
    }

    /// `kept` pairs each round's first variable with what the round gave.
    fn assemble(&mut self, kind: Macro, kept: Vec<(Val, Val)>) -> Outcome {
        match kind {
            Macro::ExistsOne => Ok(Val::Bool(kept.len() == 1)),
            Macro::Filter => Ok(Val::list(kept.into_iter().map(|(subject, _)| subject))),
            Macro::Map | Macro::TransformList => Ok(Val::list(kept.into_iter().map(|(_, value)| value))),
            Macro::SortBy => sort_by_keys(kept, self.budget()),
            Macro::TransformMap | Macro::TransformMapEntry => {
                let mut map = BTreeMap::new();
                for (subject, value) in kept {
                    let entries = match (kind, &value) {
                        (Macro::TransformMap, _) => BTreeMap::from([(Key::of(&subject)?, value)]),
                        (_, Val::Map(entries)) => BTreeMap::clone(entries),
                        _ => return no_overload(),
                    };
                    for (key, value) in entries {
                        self.budget().spend(key.to_val().weight())?;
                        if map.insert(key, value).is_some() {
                            return Err("insert failed: a key already exists".to_owned());
                        }
                    }
                }
                self.budget().keep(Val::map(map))
            }
            Macro::All | Macro::Exists | Macro::OptMap | Macro::OptFlatMap => no_overload(),
        }
    }
}
