//! Equality, order, arithmetic and selection.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use machinery::field::shorten;

use super::budget::Budget;
use super::library::{Timestamp, display};
use super::value::Key;
use super::{Outcome, Val, no_overload};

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
    /// With its precedence.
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

    pub fn apply(self, left: &Val, right: &Val, budget: &mut Budget) -> Outcome {
        match (self, left, right) {
            (Operator::Equal(wanted), ..) => Ok(Val::Bool(equal(left, right, budget)? == wanted)),
            (Operator::Order(holds), ..) => Ok(Val::Bool(holds(compare(left, right, budget)?))),
            (Operator::In, _, Val::List(items)) => Ok(Val::Bool(position(items.iter(), left, budget)?.is_some())),
            (Operator::In, _, Val::Map(map)) => {
                budget.spend(left.weight()).map(|()| Val::Bool(get(map, left).is_some()))
            }
            (Operator::Add, Val::Text(_) | Val::Bytes(_) | Val::List(_), _) => {
                budget.allocate(left.own_bytes() + right.own_bytes())?;
                concatenate(left, right)
            }
            (_, Val::Int(a), Val::Int(b)) => {
                Ok(Val::Int(self.on_integers((*a).into(), (*b).into()).ok_or_else(|| self.failure(right, ""))?))
            }
            (_, Val::Uint(a), Val::Uint(b)) => Ok(Val::Uint(
                self.on_integers((*a).into(), (*b).into()).ok_or_else(|| self.failure(right, "unsigned "))?,
            )),
            (Operator::Add, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a + b)),
            (Operator::Subtract, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a - b)),
            (Operator::Multiply, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a * b)),
            (Operator::Divide, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a / b)),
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

    fn failure(self, right: &Val, signedness: &str) -> String {
        match (self, right.whole()) {
            (Operator::In, _) => "no such overload".to_owned(),
            (Operator::Divide, Some(0)) => "division by zero".to_owned(),
            (Operator::Remainder, Some(0)) => "modulus by zero".to_owned(),
            _ => format!("{signedness}integer overflow"),
        }
    }

    fn on_times(self, left: &Val, right: &Val) -> Outcome {
        let duration = |a, b| self.on_integers(a, b).map(|nanos| Val::Duration(SignedDuration::from_nanos(nanos)));
        let result = match (self, left, right) {
            (Operator::Add | Operator::Subtract, Val::Duration(a), Val::Duration(b)) => {
                duration(a.as_nanos(), b.as_nanos())
            }
            (Operator::Subtract, Val::Timestamp(a), Val::Timestamp(b)) => duration(a.nanos(), b.nanos()),
            (Operator::Add | Operator::Subtract, Val::Timestamp(time), Val::Duration(span))
            | (Operator::Add, Val::Duration(span), Val::Timestamp(time)) => {
                self.on_integers(time.nanos(), span.as_nanos()).and_then(Timestamp::new).map(Val::Timestamp)
            }
            _ => return no_overload(),
        };
        result.ok_or_else(|| "timestamp or duration overflow".to_owned())
    }
}

fn concatenate(left: &Val, right: &Val) -> Outcome {
    match (left, right) {
        (Val::Text(a), Val::Text(b)) => Ok(Val::text([&**a, &**b].concat())),
        (Val::Bytes(a), Val::Bytes(b)) => Ok(Val::Bytes([&**a, &**b].concat().into())),
        (Val::List(a), Val::List(b)) => Ok(Val::list(a.iter().chain(b.iter()).cloned())),
        _ => no_overload(),
    }
}

pub fn equal(left: &Val, right: &Val, budget: &mut Budget) -> Outcome<bool> {
    budget.spend(left.weight().min(right.weight())).map(|()| same(left, right))
}

fn same(left: &Val, right: &Val) -> bool {
    match (left, right) {
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => true,
        (Val::Optional(Some(a)), Val::Optional(Some(b))) => same(a, b),
        (Val::List(a), Val::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(a, b)),
        (Val::Map(a), Val::Map(b)) => same_entries(a, b),
        (Val::Struct(a_type, a), Val::Struct(b_type, b)) => a_type == b_type && same_entries(a, b),
        (Val::Type(a), Val::Type(b)) | (Val::Format(a), Val::Format(b)) => a == b,
        (Val::Quantity(a), Val::Quantity(b)) => a == b,
        (Val::Ip(a), Val::Ip(b)) => a == b,
        (Val::Cidr(a, a_bits), Val::Cidr(b, b_bits)) => (a, a_bits) == (b, b_bits),
        (Val::Url(a), Val::Url(b)) => a == b,
        (Val::Semver(a), Val::Semver(b)) => a == b,
        _ => order(left, right) == Some(Ordering::Equal),
    }
}

fn same_entries(left: &BTreeMap<Key, Val>, right: &BTreeMap<Key, Val>) -> bool {
    left.len() == right.len() && left.iter().all(|(key, a)| get(right, &key.to_val()).is_some_and(|b| same(a, b)))
}

pub fn compare(left: &Val, right: &Val, budget: &mut Budget) -> Outcome<Ordering> {
    budget.spend(left.weight().min(right.weight()))?;
    order(left, right).map_or_else(no_overload, Ok)
}

/// `None` for types that have no order between them, and for NaN.
pub fn order(left: &Val, right: &Val) -> Option<Ordering> {
    match (left, right) {
        (Val::Int(_) | Val::Uint(_), Val::Int(_) | Val::Uint(_)) => left.whole().partial_cmp(&right.whole()),
        (Val::Double(a), Val::Double(b)) => a.partial_cmp(b),
        (Val::Double(a), Val::Int(_) | Val::Uint(_)) => a.partial_cmp(&(right.whole()? as f64)),
        (Val::Int(_) | Val::Uint(_), Val::Double(b)) => (left.whole()? as f64).partial_cmp(b),
        (Val::Bool(a), Val::Bool(b)) => a.partial_cmp(b),
        (Val::Text(a), Val::Text(b)) => a.partial_cmp(b),
        (Val::Bytes(a), Val::Bytes(b)) => a.partial_cmp(b),
        (Val::Timestamp(a), Val::Timestamp(b)) => a.partial_cmp(b),
        (Val::Duration(a), Val::Duration(b)) => a.partial_cmp(b),
        _ => None,
    }
}

pub fn position<'a>(items: impl Iterator<Item = &'a Val>, wanted: &Val, budget: &mut Budget) -> Outcome<Option<usize>> {
    for (index, item) in items.enumerate() {
        if equal(item, wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Numbers that are equal find the same entry, whatever their types.
fn get<'a>(map: &'a BTreeMap<Key, Val>, key: &Val) -> Option<&'a Val> {
    let Some(number) = key.whole() else { return map.get(&Key::of(key).ok()?) };
    let signed = number.try_into().ok().and_then(|number| map.get(&Key::Int(number)));
    signed.or_else(|| map.get(&Key::Uint(number.try_into().ok()?)))
}

/// A field, an entry or an item. What is not a container has none, and that includes null.
pub fn select(container: &Val, key: &Val) -> Outcome<Option<Val>> {
    Ok(match container {
        Val::Map(map) | Val::Struct(_, map) => get(map, key).cloned(),
        Val::List(items) => {
            let index = key.whole().ok_or_else(|| format!("unsupported index type '{}' in list", key.type_name()))?;
            usize::try_from(index).ok().and_then(|index| items.get(index)).cloned()
        }
        _ => None,
    })
}

pub fn missing(container: &Val, key: &Val) -> String {
    let problem = if matches!(container, Val::List(_)) { "index out of bounds" } else { "no such key" };
    format!("{problem}: {}", shorten(&display(key).unwrap_or_default()))
}
