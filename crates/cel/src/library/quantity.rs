//! Quantities, such as `quantity('500m')`.

use machinery::quantity::{Quantity, split_suffix};

use super::{Context, FunctionError, Result, Value, comparison};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
/// `Quantity` saturates at this many thousandths.
const MAX_MILLIS: i128 = i64::MAX as i128 * 1000;

pub fn call(name: &str, arguments: &[Value], _: &mut Context<'_>) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("quantity", [Value::String(text)]) => Value::Quantity(parse(text)?),
        ("isQuantity", [Value::String(text)]) => {
            let (number, suffix) = split_suffix(text);
            Value::Bool(Quantity::from_parts(number, suffix).is_some())
        }
        ("sign", [Value::Quantity(nanos)]) => Value::Int(nanos.cmp(&0) as i64),
        ("isInteger", [Value::Quantity(nanos)]) => Value::Bool(units(*nanos).is_some()),
        ("asInteger", [Value::Quantity(nanos)]) => Value::Int(units(*nanos).ok_or(FunctionError::QuantityNotInteger)?),
        ("asApproximateFloat", [Value::Quantity(nanos)]) => Value::Double(*nanos as f64 / NANOS_PER_UNIT as f64),
        ("add" | "sub", [Value::Quantity(nanos), other]) => {
            let other = match other {
                Value::Quantity(other) => *other,
                Value::Int(units) => i128::from(*units) * NANOS_PER_UNIT,
                _ => return Ok(None),
            };
            let result = if name == "add" { nanos.checked_add(other) } else { nanos.checked_sub(other) };
            Value::Quantity(result.ok_or(FunctionError::QuantityOverflow)?)
        }
        (_, [Value::Quantity(a), Value::Quantity(b)]) => return Ok(comparison(name, a.cmp(b))),
        _ => return Ok(None),
    }))
}

fn units(nanos: i128) -> Option<i64> {
    if nanos % NANOS_PER_UNIT != 0 {
        return None;
    }
    i64::try_from(nanos / NANOS_PER_UNIT).ok()
}

fn parse(text: &str) -> Result<i128> {
    let (number, suffix) = split_suffix(text);
    let millis = |number: &str| Quantity::from_parts(number, suffix).map(|quantity| quantity.millis);
    let coarse = millis(number).ok_or(FunctionError::InvalidQuantity)?;
    if coarse.abs() >= MAX_MILLIS {
        return Err(FunctionError::QuantityTooLarge.into());
    }
    // The thousandths of a million times the number are its billionths.
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (moved, left) = fraction.split_at_checked(6).unwrap_or((fraction, ""));
    let fine = millis(&format!("{whole}{moved:0<6}.{left}")).filter(|nanos| nanos.abs() < MAX_MILLIS);
    Ok(fine.unwrap_or(coarse * NANOS_PER_MILLI))
}
