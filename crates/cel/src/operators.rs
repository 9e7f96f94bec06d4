//! Equality, order, arithmetic and selection.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use machinery::field::shorten;

use super::budget::CelBudget;
use super::library::{Timestamp, display};
use super::value::Key;
use super::{Error, Result, Value, no_overload};

#[derive(Clone, Copy)]
pub enum Operator {
    Equal(bool),
    Order(fn(Ordering) -> bool),
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// Returns the operator for a symbol, and its precedence.
    pub fn named(symbol: &str) -> Option<(Operator, u8)> {
        Some(match symbol {
            "==" | "!=" => (Operator::Equal(symbol == "=="), 0),
            "<" => (Operator::Order(Ordering::is_lt), 0),
            "<=" => (Operator::Order(Ordering::is_le), 0),
            ">" => (Operator::Order(Ordering::is_gt), 0),
            ">=" => (Operator::Order(Ordering::is_ge), 0),
            "in" => (Operator::In, 0),
            "+" => (Operator::Add, 1),
            "-" => (Operator::Subtract, 1),
            "*" => (Operator::Multiply, 2),
            "/" => (Operator::Divide, 2),
            "%" => (Operator::Remainder, 2),
            _ => return None,
        })
    }

    pub fn apply(self, left: &Value, right: &Value, budget: &mut CelBudget) -> Result<Value> {
        match (self, left, right) {
            (Operator::Equal(wanted), ..) => Ok(Value::Bool(equal(left, right, budget)? == wanted)),
            (Operator::Order(holds), ..) => Ok(Value::Bool(holds(compare(left, right, budget)?))),
            (Operator::In, _, Value::List(items)) => Ok(Value::Bool(position(items.iter(), left, budget)?.is_some())),
            (Operator::In, _, Value::Map(map)) => {
                budget.spend(left.walk_steps())?;
                Ok(Value::Bool(get(map, left).is_some()))
            }
            (Operator::Add, Value::String(_) | Value::Bytes(_) | Value::List(_), _) => {
                budget.allocate(left.own_bytes() + right.own_bytes())?;
                concatenate(left, right)
            }
            (_, Value::Int(a), Value::Int(b)) => Ok(Value::Int(
                self.on_integers((*a).into(), (*b).into()).ok_or_else(|| self.failure(right, Error::IntOverflow))?,
            )),
            (_, Value::Uint(a), Value::Uint(b)) => Ok(Value::Uint(
                self.on_integers((*a).into(), (*b).into()).ok_or_else(|| self.failure(right, Error::UintOverflow))?,
            )),
            (Operator::Add, Value::Double(a), Value::Double(b)) => Ok(Value::Double(a + b)),
            (Operator::Subtract, Value::Double(a), Value::Double(b)) => Ok(Value::Double(a - b)),
            (Operator::Multiply, Value::Double(a), Value::Double(b)) => Ok(Value::Double(a * b)),
            (Operator::Divide, Value::Double(a), Value::Double(b)) => Ok(Value::Double(a / b)),
            _ => self.on_times(left, right),
        }
    }

    fn on_integers<T: TryFrom<i128>>(self, left: i128, right: i128) -> Option<T> {
        let exact = match self {
            Operator::Add => left.checked_add(right),
            Operator::Subtract => left.checked_sub(right),
            Operator::Multiply => left.checked_mul(right),
            Operator::Divide => left.checked_div(right),
            Operator::Remainder => left.checked_rem(right),
            Operator::Equal(_) | Operator::Order(_) | Operator::In => None,
        };
        exact?.try_into().ok()
    }

    fn failure(self, right: &Value, overflow: Error) -> Error {
        match (self, right.as_integer()) {
            (Operator::In, _) => Error::NoSuchOverload,
            (Operator::Divide, Some(0)) => Error::DivisionByZero,
            (Operator::Remainder, Some(0)) => Error::ModulusByZero,
            _ => overflow,
        }
    }

    fn on_times(self, left: &Value, right: &Value) -> Result<Value> {
        let duration = |a, b| self.on_integers(a, b).map(|nanos| Value::Duration(SignedDuration::from_nanos(nanos)));
        let result = match (self, left, right) {
            (Operator::Add | Operator::Subtract, Value::Duration(a), Value::Duration(b)) => {
                duration(a.as_nanos(), b.as_nanos())
            }
            (Operator::Subtract, Value::Timestamp(a), Value::Timestamp(b)) => duration(a.nanos(), b.nanos()),
            (Operator::Add | Operator::Subtract, Value::Timestamp(time), Value::Duration(span))
            | (Operator::Add, Value::Duration(span), Value::Timestamp(time)) => {
                self.on_integers(time.nanos(), span.as_nanos()).and_then(Timestamp::new).map(Value::Timestamp)
            }
            _ => return no_overload(),
        };
        result.ok_or(Error::TimeOverflow)
    }
}

fn concatenate(left: &Value, right: &Value) -> Result<Value> {
    match (left, right) {
        (Value::String(a), Value::String(b)) => Ok(Value::string([&**a, &**b].concat())),
        (Value::Bytes(a), Value::Bytes(b)) => Ok(Value::Bytes([&**a, &**b].concat().into())),
        (Value::List(a), Value::List(b)) => Ok(Value::list(a.iter().chain(b.iter()).cloned())),
        _ => no_overload(),
    }
}

pub fn equal(left: &Value, right: &Value, budget: &mut CelBudget) -> Result<bool> {
    budget.spend(left.walk_steps().min(right.walk_steps()))?;
    Ok(same(left, right))
}

fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Null, Value::Null) | (Value::Optional(None), Value::Optional(None)) => true,
        (Value::Optional(Some(a)), Value::Optional(Some(b))) => same(a, b),
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(a, b)),
        (Value::Map(a), Value::Map(b)) => same_entries(a, b),
        (Value::Struct(a_type, a), Value::Struct(b_type, b)) => a_type == b_type && same_entries(a, b),
        (Value::Type(a), Value::Type(b)) | (Value::Format(a), Value::Format(b)) => a == b,
        (Value::Quantity(a), Value::Quantity(b)) => a == b,
        (Value::Ip(a), Value::Ip(b)) => a == b,
        (Value::Cidr(a, a_bits), Value::Cidr(b, b_bits)) => (a, a_bits) == (b, b_bits),
        (Value::Url(a), Value::Url(b)) => a == b,
        (Value::Semver(a), Value::Semver(b)) => a == b,
        _ => order(left, right) == Some(Ordering::Equal),
    }
}

fn same_entries(left: &BTreeMap<Key, Value>, right: &BTreeMap<Key, Value>) -> bool {
    left.len() == right.len() && left.iter().all(|(key, a)| get(right, &key.to_value()).is_some_and(|b| same(a, b)))
}

pub fn compare(left: &Value, right: &Value, budget: &mut CelBudget) -> Result<Ordering> {
    budget.spend(left.walk_steps().min(right.walk_steps()))?;
    order(left, right).map_or_else(no_overload, Ok)
}

/// Returns `None` for types that have no order between them, and for NaN.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(_) | Value::Uint(_), Value::Int(_) | Value::Uint(_)) => {
            left.as_integer().partial_cmp(&right.as_integer())
        }
        (Value::Double(a), Value::Double(b)) => a.partial_cmp(b),
        (Value::Double(a), Value::Int(_) | Value::Uint(_)) => a.partial_cmp(&(right.as_integer()? as f64)),
        (Value::Int(_) | Value::Uint(_), Value::Double(b)) => (left.as_integer()? as f64).partial_cmp(b),
        (Value::Bool(a), Value::Bool(b)) => a.partial_cmp(b),
        (Value::String(a), Value::String(b)) => a.partial_cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.partial_cmp(b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.partial_cmp(b),
        (Value::Duration(a), Value::Duration(b)) => a.partial_cmp(b),
        _ => None,
    }
}

pub fn position<'a>(
    items: impl Iterator<Item = &'a Value>,
    wanted: &Value,
    budget: &mut CelBudget,
) -> Result<Option<usize>> {
    for (index, item) in items.enumerate() {
        if equal(item, wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Numbers that are equal find the same entry, whatever their types.
fn get<'a>(map: &'a BTreeMap<Key, Value>, key: &Value) -> Option<&'a Value> {
    let Some(number) = key.as_integer() else { return map.get(&Key::of(key).ok()?) };
    let signed = number.try_into().ok().and_then(|number| map.get(&Key::Int(number)));
    signed.or_else(|| map.get(&Key::Uint(number.try_into().ok()?)))
}

/// Looks up a field, an entry or an item. A value that is not a container has none, and that includes null.
pub fn select(container: &Value, key: &Value) -> Result<Option<Value>> {
    Ok(match container {
        Value::Map(map) | Value::Struct(_, map) => get(map, key).cloned(),
        Value::List(items) => {
            let index = key.as_integer().ok_or_else(|| Error::IndexType(key.type_name()))?;
            usize::try_from(index).ok().and_then(|index| items.get(index)).cloned()
        }
        _ => None,
    })
}

pub fn missing(container: &Value, key: &Value) -> Error {
    let key = shorten(&display(key).unwrap_or_default()).into();
    if matches!(container, Value::List(_)) { Error::IndexOutOfBounds(key) } else { Error::NoSuchKey(key) }
}
