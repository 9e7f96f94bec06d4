//! Quantities, such as `quantity('500m')`.

use machinery::quantity::{Quantity, split_suffix};

use super::{Context, Outcome, Val, comparison};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
/// Where `Quantity` saturates.
const MAX_MILLIS: i128 = i64::MAX as i128 * 1000;

pub fn call(name: &str, arguments: &[Val], _: &mut Context<'_>) -> Outcome<Option<Val>> {
    Ok(Some(match (name, arguments) {
        ("quantity", [Val::Text(text)]) => Val::Quantity(parse(text)?),
        ("isQuantity", [Val::Text(text)]) => {
            let (number, suffix) = split_suffix(text);
            Val::Bool(Quantity::from_parts(number, suffix).is_some())
        }
        ("sign", [Val::Quantity(nanos)]) => Val::Int(nanos.cmp(&0) as i64),
        ("isInteger", [Val::Quantity(nanos)]) => Val::Bool(units(*nanos).is_some()),
        ("asInteger", [Val::Quantity(nanos)]) => Val::Int(units(*nanos).ok_or("cannot convert value to integer")?),
        ("asApproximateFloat", [Val::Quantity(nanos)]) => Val::Double(*nanos as f64 / NANOS_PER_UNIT as f64),
        ("add" | "sub", [Val::Quantity(nanos), other]) => {
            let other = match other {
                Val::Quantity(other) => *other,
                Val::Int(units) => i128::from(*units) * NANOS_PER_UNIT,
                _ => return Ok(None),
            };
            let result = if name == "add" { nanos.checked_add(other) } else { nanos.checked_sub(other) };
            Val::Quantity(result.ok_or("quantity overflow")?)
        }
        (_, [Val::Quantity(a), Val::Quantity(b)]) => return Ok(comparison(name, a.cmp(b))),
        _ => return Ok(None),
    }))
}

fn units(nanos: i128) -> Option<i64> {
    (nanos % NANOS_PER_UNIT == 0).then_some(nanos / NANOS_PER_UNIT)?.try_into().ok()
}

fn parse(text: &str) -> Outcome<i128> {
    let (number, suffix) = split_suffix(text);
    let millis = |number: &str| Quantity::from_parts(number, suffix).map(|quantity| quantity.millis);
    let coarse = millis(number).ok_or("quantities must be a number with an optional suffix, such as 500m or 2Gi")?;
    if coarse.abs() >= MAX_MILLIS {
        return Err("a quantity of 2^63 or more is not supported".to_owned());
    }
    // The thousandths of a million times the number are its billionths.
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (moved, left) = fraction.split_at_checked(6).unwrap_or((fraction, ""));
    let fine = millis(&format!("{whole}{moved:0<6}.{left}")).filter(|nanos| nanos.abs() < MAX_MILLIS);
    Ok(fine.unwrap_or(coarse * NANOS_PER_MILLI))
}
