//! The functions of CEL and of Kubernetes' libraries.
//!
//! Each module matches a name and its arguments, the receiver first, and returns `None` if it has no
//! such function. `call` pays for reading text and for the result. A function whose work or result
//! can be much larger than that pays for itself, in advance.

mod authorizer;
mod convert;
mod error;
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

pub use authorizer::AnsweredReview;
pub use convert::display;
pub use error::FunctionError;
pub use lists::sort_by_keys;
pub use semver::Semver;
pub use time::Timestamp;
pub use url::Url;

use super::budget::CelBudget;
use super::{Error, Result, Value};

type Dispatcher = fn(&str, &[Value], &mut Context<'_>) -> Result<Option<Value>>;

const DISPATCHERS: [Dispatcher; 11] = [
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
    pub budget: CelBudget,
    answers: &'a [AnsweredReview],
    /// The patterns that this evaluation has used. The budget pays for each, which bounds their number.
    patterns: HashMap<Arc<str>, Searcher>,
}

impl<'a> Context<'a> {
    pub fn new(budget: CelBudget, answers: &'a [AnsweredReview]) -> Self {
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

pub fn call(name: &str, arguments: &[Value], context: &mut Context<'_>) -> Result<Value> {
    if let Some(result) = in_constant_time(name, arguments)? {
        return Ok(result);
    }
    context.budget.spend(arguments.iter().filter(|argument| argument.depth() == 0).map(Value::walk_steps).sum())?;
    for dispatch in DISPATCHERS {
        if let Some(result) = dispatch(name, arguments, context)? {
            return context.budget.pay_for(result);
        }
    }
    let argument_types = arguments.iter().map(Value::type_name).collect();
    Err(FunctionError::NoSuchOverload { name: name.to_owned(), argument_types }.into())
}

fn in_constant_time(name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("!", [Value::Bool(value)]) => Value::Bool(!value),
        ("-", [Value::Int(value)]) => Value::Int(value.checked_neg().ok_or(Error::IntOverflow)?),
        ("-", [Value::Double(value)]) => Value::Double(-value),
        ("dyn", [value]) | ("string", [value @ Value::String(_)]) => value.clone(),
        ("type", [value]) => Value::Type(value.type_name()),
        ("size", [Value::List(items)]) => Value::count(items.len()),
        ("size", [Value::Map(map)]) => Value::count(map.len()),
        ("size", [Value::Bytes(bytes)]) => Value::count(bytes.len()),
        ("first", [Value::List(items)]) => Value::optional(items.first().cloned()),
        ("last", [Value::List(items)]) => Value::optional(items.last().cloned()),
        ("hasValue", [Value::Optional(inner)]) => Value::Bool(inner.is_some()),
        ("value", [optional @ Value::Optional(_)]) => optional.optional_value()?.ok_or(FunctionError::EmptyOptional)?,
        ("optional.none", []) => Value::Optional(None),
        ("optional.of", [value]) => Value::optional(Some(value.clone())),
        ("optional.ofNonZeroValue", [value]) => Value::optional((!is_zero(value)).then(|| value.clone())),
        _ => return Ok(None),
    }))
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) | Value::Struct(_, map) => map.is_empty(),
        Value::Duration(duration) => duration.is_zero(),
        other => other.as_integer() == Some(0),
    }
}

/// Evaluates the three methods that quantities and versions share.
fn comparison(name: &str, order: std::cmp::Ordering) -> Option<Value> {
    match name {
        "isLessThan" => Some(Value::Bool(order.is_lt())),
        "isGreaterThan" => Some(Value::Bool(order.is_gt())),
        "compareTo" => Some(Value::Int(order as i64)),
        _ => None,
    }
}
