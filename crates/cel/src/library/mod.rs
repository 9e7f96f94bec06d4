//! The functions of CEL and of Kubernetes' libraries.
//!
//! Each part matches a name and its arguments, the receiver first, and gives `None` if it has no
//! such function. `call` pays for reading text and for the result. A function whose work or result
//! can be much larger than that pays for itself, in advance.

mod authorizer;
mod convert;
mod formats;
mod interpolate;
mod lists;
mod network;
mod pattern;
mod quantity;
mod semver;
mod strings;
mod time;
mod url;

use std::collections::HashMap;
use std::sync::Arc;

use machinery::regex::Searcher;

pub use authorizer::Answer;
pub use convert::display;
pub use lists::sort_by_keys;
pub use semver::Semver;
pub use time::Timestamp;
pub use url::Url;

use super::budget::Budget;
use super::{Outcome, Val};

type Part = fn(&str, &[Val], &mut Context<'_>) -> Outcome<Option<Val>>;

const PARTS: [Part; 11] = [
    strings::call,
    pattern::call,
    convert::call,
    lists::call,
    quantity::call,
    authorizer::call,
    time::call,
    network::call,
    url::call,
    semver::call,
    formats::call,
];

pub struct Context<'a> {
    pub budget: Budget,
    answers: &'a [Answer],
    /// Bounded by the budget, which pays for each.
    patterns: HashMap<Arc<str>, Searcher>,
}

impl<'a> Context<'a> {
    pub fn new(budget: Budget, answers: &'a [Answer]) -> Self {
        Context { budget, answers, patterns: HashMap::new() }
    }
}

/// Whether `prefix.name(..)` is a function of that whole name, and not a method of a variable `prefix`.
pub fn is_qualified(prefix: &str, name: &str) -> bool {
    match (prefix, name) {
        ("format", _) => name == "named" || formats::find(name).is_some(),
        ("ip", "isCanonical")
        | ("jsonpatch", "escapeKey")
        | ("lists", "range")
        | ("optional", "none" | "of" | "ofNonZeroValue" | "unwrap")
        | ("sets", "contains" | "equivalent" | "intersects")
        | ("strings", "quote") => true,
        _ => false,
    }
}

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome {
    if let Some(result) = in_constant_time(name, arguments)? {
        return Ok(result);
    }
    context.budget.spend(arguments.iter().filter(|argument| argument.depth() == 0).map(Val::weight).sum())?;
    for part in PARTS {
        if let Some(result) = part(name, arguments, context)? {
            return context.budget.keep(result);
        }
    }
    let types: Vec<&str> = arguments.iter().map(Val::type_name).collect();
    Err(format!("no such overload: {name}({}) is not supported by this API server", types.join(", ")))
}

fn in_constant_time(name: &str, arguments: &[Val]) -> Outcome<Option<Val>> {
    Ok(Some(match (name, arguments) {
        ("!", [Val::Bool(value)]) => Val::Bool(!value),
        ("-", [Val::Int(value)]) => Val::Int(value.checked_neg().ok_or("integer overflow")?),
        ("-", [Val::Double(value)]) => Val::Double(-value),
        ("dyn", [value]) | ("string", [value @ Val::Text(_)]) => value.clone(),
        ("type", [value]) => Val::Type(value.type_name()),
        ("size", [Val::List(items)]) => Val::count(items.len()),
        ("size", [Val::Map(map)]) => Val::count(map.len()),
        ("size", [Val::Bytes(bytes)]) => Val::count(bytes.len()),
        ("first", [Val::List(items)]) => Val::optional(items.first().cloned()),
        ("last", [Val::List(items)]) => Val::optional(items.last().cloned()),
        ("hasValue", [Val::Optional(held)]) => Val::Bool(held.is_some()),
        ("value", [optional @ Val::Optional(_)]) => optional.held()?.ok_or("optional.none() dereference")?,
        ("optional.none", []) => Val::Optional(None),
        ("optional.of", [value]) => Val::optional(Some(value.clone())),
        ("optional.ofNonZeroValue", [value]) => Val::optional((!is_zero(value)).then(|| value.clone())),
        _ => return Ok(None),
    }))
}

fn is_zero(value: &Val) -> bool {
    match value {
        Val::Null | Val::Bool(false) => true,
        Val::Text(text) => text.is_empty(),
        Val::Bytes(bytes) => bytes.is_empty(),
        Val::List(items) => items.is_empty(),
        Val::Map(map) | Val::Struct(_, map) => map.is_empty(),
        Val::Duration(duration) => duration.is_zero(),
        other => other.whole() == Some(0),
    }
}

/// The three methods that quantities and versions share.
fn comparison(name: &str, order: std::cmp::Ordering) -> Option<Val> {
    match name {
        "isLessThan" => Some(Val::Bool(order.is_lt())),
        "isGreaterThan" => Some(Val::Bool(order.is_gt())),
        "compareTo" => Some(Val::Int(order as i64)),
        _ => None,
    }
}
