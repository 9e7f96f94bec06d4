//! Timestamps and durations.

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::{Context, Outcome, Val};
use crate::admission::cel::lexer::take_while;

pub fn call(name: &str, arguments: &[Val], _: &mut Context<'_>) -> Outcome<Option<Val>> {
    let unconvertible =
        |from: &Val, to| format!("type conversion error from '{}' to 'google.protobuf.{to}'", from.type_name());
    Ok(Some(match (name, arguments) {
        ("timestamp", [same @ Val::Timestamp(_)]) | ("duration", [same @ Val::Duration(_)]) => same.clone(),
        ("timestamp", [from @ Val::Text(text)]) => {
            Val::Timestamp(parse_timestamp(text).ok_or_else(|| unconvertible(from, "Timestamp"))?)
        }
        ("timestamp", [Val::Int(seconds)]) => {
            Val::Timestamp(Timestamp::from_second(*seconds).map_err(|_| "timestamp overflow")?)
        }
        ("duration", [from @ Val::Text(text)]) => {
            Val::Duration(parse_duration(text).ok_or_else(|| unconvertible(from, "Duration"))?)
        }
        ("getHours", [Val::Duration(duration)]) => Val::Int(duration.as_hours()),
        ("getMinutes", [Val::Duration(duration)]) => Val::Int(duration.as_mins()),
        ("getSeconds", [Val::Duration(duration)]) => Val::Int(duration.as_secs()),
        ("getMilliseconds", [Val::Duration(duration)]) => Val::Int(duration.as_millis() as i64),
        (_, [Val::Timestamp(time)]) => return Ok(field(name, *time, Offset::UTC)),
        (_, [Val::Timestamp(time), Val::Text(zone)]) => {
            let offset =
                offset(zone).ok_or("time zones other than UTC and offsets such as +02:00 are not supported")?;
            return Ok(field(name, *time, offset));
        }
        _ => return Ok(None),
    }))
}

/// RFC 3339 only, which is less than jiff reads.
pub fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let has_separators = matches!(text.as_bytes().get(10..17), Some([b'T', _, _, b':', _, _, b':']));
    let has_zone = matches!(text.as_bytes(), [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _]);
    (has_separators && has_zone).then(|| text.parse().ok())?
}

/// Go's syntax only: jiff would also read `PT1H` and `1 hour`.
fn parse_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut total: i64 = 0;
    loop {
        let number = Some(take_while(&mut rest, in_number)).filter(|number| !matches!(*number, "" | "."))?;
        let unit: i64 = match take_while(&mut rest, |c| !in_number(c)) {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (whole, fraction): (i64, f64) = (format!("0{whole}").parse().ok()?, format!("0.{fraction}").parse().ok()?);
        total = total.checked_add(whole.checked_mul(unit)?)?.checked_add((fraction * unit as f64).round() as i64)?;
        if rest.is_empty() {
            return Some(SignedDuration::from_nanos(if text.starts_with('-') { -total } else { total }));
        }
    }
}

fn offset(zone: &str) -> Option<Offset> {
    if zone == "UTC" {
        return Some(Offset::UTC);
    }
    let (hours, minutes) = zone.strip_prefix(['+', '-']).unwrap_or(zone).split_once(':')?;
    let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds }).ok()
}

fn field(name: &str, time: Timestamp, offset: Offset) -> Option<Val> {
    let local = offset.to_datetime(time);
    Some(Val::Int(match name {
        "getFullYear" => local.year().into(),
        "getMonth" => i64::from(local.month()) - 1,
        "getDate" => local.day().into(),
        "getDayOfMonth" => i64::from(local.day()) - 1,
        "getDayOfYear" => i64::from(local.day_of_year()) - 1,
        "getDayOfWeek" => local.weekday().to_sunday_zero_offset().into(),
        "getHours" => local.hour().into(),
        "getMinutes" => local.minute().into(),
        "getSeconds" => local.second().into(),
        "getMilliseconds" => local.millisecond().into(),
        _ => return None,
    }))
}
