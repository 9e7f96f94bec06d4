//! Functions on lists, and on lists taken as sets.

use std::cmp::Ordering;

use super::{CelBudget, Context, FunctionError, Result, Value};
use crate::no_overload;
use crate::operators::{Operator, compare, equal, order, position};

pub fn call(name: &str, arguments: &[Value], context: &mut Context<'_>) -> Result<Option<Value>> {
    let budget = &mut context.budget;
    let (items, rest): (&[Value], _) = match (name, arguments) {
        ("lists.range", [Value::Int(count)]) => {
            budget.allocate_items((*count).try_into().unwrap_or(0))?;
            return Ok(Some(Value::list((0..*count).map(Value::Int))));
        }
        (_, [Value::List(items), rest @ ..]) => (items, rest),
        // A value that is not a list includes only itself.
        ("includes", [single, wanted]) => return Ok(Some(Value::Bool(equal(single, wanted, budget)?))),
        _ => return Ok(None),
    };
    budget.spend(items.len())?;
    let index = |found: Option<usize>| found.map_or(Value::Int(-1), Value::count);
    Ok(Some(match (name, rest) {
        ("includes", [wanted]) => Value::Bool(position(items.iter(), wanted, budget)?.is_some()),
        ("indexOf", [wanted]) => index(position(items.iter(), wanted, budget)?),
        ("lastIndexOf", [wanted]) => {
            index(position(items.iter().rev(), wanted, budget)?.map(|at| items.len() - 1 - at))
        }
        ("isSorted", []) => Value::Bool(is_sorted(items, budget)?),
        ("min", []) => extreme(items, Ordering::Less, budget)?.ok_or(FunctionError::MinOfEmptyList)?,
        ("max", []) => extreme(items, Ordering::Greater, budget)?.ok_or(FunctionError::MaxOfEmptyList)?,
        ("sum", []) => match items.split_first() {
            None => Value::Int(0),
            Some((first, rest)) => {
                rest.iter().try_fold(first.clone(), |sum, item| Operator::Add.apply(&sum, item, budget))?
            }
        },
        ("reverse", []) => Value::list(items.iter().rev().cloned()),
        ("sort", []) => sort_by_keys(items.iter().map(|item| (item.clone(), item.clone())).collect(), budget)?,
        ("distinct", []) => distinct(items, budget)?,
        ("slice", [Value::Int(start), Value::Int(end)]) => {
            let range = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
            let slice = range.and_then(|(start, end)| items.get(start..end));
            Value::list(
                slice.ok_or(FunctionError::SliceRange { start: *start, end: *end, length: items.len() })?.to_vec(),
            )
        }
        ("flatten", []) => flatten(items, 1, budget).map(Value::list)?,
        ("flatten", [Value::Int(levels @ 0..)]) => flatten(items, *levels, budget).map(Value::list)?,
        ("optional.unwrap" | "unwrapOpt", []) => {
            Value::list(items.iter().filter_map(|item| item.optional_value().transpose()).collect::<Result<Vec<_>>>()?)
        }
        ("sets.contains", [Value::List(other)]) => Value::Bool(!any_is(false, other, items, budget)?),
        ("sets.intersects", [Value::List(other)]) => Value::Bool(any_is(true, items, other, budget)?),
        ("sets.equivalent", [Value::List(other)]) => {
            Value::Bool(!any_is(false, other, items, budget)? && !any_is(false, items, other, budget)?)
        }
        _ => return Ok(None),
    }))
}

/// Whether any of `items` is `present` in `set`, or with `present` false, absent from it.
fn any_is(present: bool, items: &[Value], set: &[Value], budget: &mut CelBudget) -> Result<bool> {
    for item in items {
        if position(set.iter(), item, budget)?.is_some() == present {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_sorted(items: &[Value], budget: &mut CelBudget) -> Result<bool> {
    for (earlier, later) in items.iter().zip(items.iter().skip(1)) {
        if compare(earlier, later, budget)?.is_gt() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn extreme(items: &[Value], direction: Ordering, budget: &mut CelBudget) -> Result<Option<Value>> {
    let Some((mut best, rest)) = items.split_first() else { return Ok(None) };
    for item in rest {
        if compare(item, best, budget)? == direction {
            best = item;
        }
    }
    Ok(Some(best.clone()))
}

fn distinct(items: &[Value], budget: &mut CelBudget) -> Result<Value> {
    let mut kept = Vec::new();
    for item in items {
        if position(kept.iter(), item, budget)?.is_none() {
            kept.push(item.clone());
        }
    }
    Ok(Value::list(kept))
}

fn flatten(items: &[Value], levels: i64, budget: &mut CelBudget) -> Result<Vec<Value>> {
    budget.spend(1)?;
    budget.allocate_items(items.len())?;
    let mut flat = Vec::new();
    for item in items {
        match item {
            Value::List(inner) if levels > 0 => flat.extend(flatten(inner, levels - 1, budget)?),
            other => flat.push(other.clone()),
        }
    }
    Ok(flat)
}

/// Sorts pairs of an item and its key by the key, and returns the list of the items.
pub fn sort_by_keys(mut pairs: Vec<(Value, Value)>, budget: &mut CelBudget) -> Result<Value> {
    let passes = pairs.len().checked_ilog2().unwrap_or(0) as usize + 1;
    for (_, key) in &pairs {
        // Sorting may panic unless the order is total, which it is within one type and without NaN.
        if pairs.first().is_some_and(|(_, first)| first.type_name() != key.type_name()) || order(key, key).is_none() {
            return no_overload();
        }
        budget.spend(key.walk_steps() * passes)?;
    }
    pairs.sort_by(|(_, a), (_, b)| order(a, b).unwrap_or(Ordering::Equal));
    Ok(Value::list(pairs.into_iter().map(|(item, _)| item)))
}
