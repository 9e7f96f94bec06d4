//! Functions on strings. Positions count characters, not bytes.

use super::{CelBudget, Context, FunctionError, Result, Value, interpolate};

pub fn call(name: &str, arguments: &[Value], context: &mut Context<'_>) -> Result<Option<Value>> {
    let budget = &mut context.budget;
    let (text, rest): (&str, _) = match (name, arguments) {
        ("join", [Value::List(items)]) => return join(items, "", budget).map(Some),
        ("join", [Value::List(items), Value::String(separator)]) => return join(items, separator, budget).map(Some),
        (_, [Value::String(text), rest @ ..]) => (text, rest),
        _ => return Ok(None),
    };
    Ok(Some(match (name, rest) {
        ("size", []) => Value::count(text.chars().count()),
        ("contains", [Value::String(part)]) => Value::Bool(text.contains(&**part)),
        ("startsWith", [Value::String(part)]) => Value::Bool(text.starts_with(&**part)),
        ("endsWith", [Value::String(part)]) => Value::Bool(text.ends_with(&**part)),
        ("lowerAscii", []) => Value::string(text.to_ascii_lowercase()),
        ("upperAscii", []) => Value::string(text.to_ascii_uppercase()),
        ("trim", []) => Value::string(text.trim()),
        ("strings.quote", []) => Value::string(quote(text)),
        ("jsonpatch.escapeKey", []) => Value::string(text.replace('~', "~0").replace('/', "~1")),
        ("format", [Value::List(values)]) => interpolate::format(text, values, budget)?,
        ("charAt", [Value::Int(at)]) => Value::string(split_at(text, *at)?.1.chars().take(1).collect::<String>()),
        ("substring", [Value::Int(start)]) => Value::string(split_at(text, *start)?.1),
        ("substring", [Value::Int(start), Value::Int(end)]) if start > end => {
            return Err(FunctionError::SubstringRange { start: *start, end: *end }.into());
        }
        ("substring", [Value::Int(start), Value::Int(end)]) => {
            Value::string(split_at(split_at(text, *end)?.0, *start)?.1)
        }
        ("indexOf", [Value::String(part)]) => position(text, text.find(&**part)),
        ("indexOf" | "lastIndexOf", [Value::String(part), Value::Int(from)]) if part.is_empty() => Value::Int(*from),
        ("indexOf" | "lastIndexOf", [Value::String(_), Value::Int(from)])
            if usize::try_from(*from).is_ok_and(|from| from >= text.chars().count()) =>
        {
            Value::Int(-1)
        }
        ("indexOf", [Value::String(part), Value::Int(from)]) => {
            let (before, after) = split_at(text, *from)?;
            position(text, after.find(&**part).map(|offset| before.len() + offset))
        }
        ("lastIndexOf", [Value::String(part)]) => position(text, text.rfind(&**part)),
        ("lastIndexOf", [Value::String(part), Value::Int(from)]) => {
            let end = text.floor_char_boundary(split_at(text, *from)?.0.len() + part.len());
            position(text, text.split_at(end).0.rfind(&**part))
        }
        ("replace", [Value::String(old), Value::String(new)]) => replace(text, old, new, usize::MAX, budget)?,
        ("replace", [Value::String(old), Value::String(new), Value::Int(most)]) => {
            replace(text, old, new, limit(*most), budget)?
        }
        ("split", [Value::String(separator)]) => split(text, separator, usize::MAX, budget)?,
        ("split", [Value::String(separator), Value::Int(most)]) => split(text, separator, limit(*most), budget)?,
        _ => return Ok(None),
    }))
}

/// Converts an argument that limits a count. A negative one means that there is no limit.
pub fn limit(most: i64) -> usize {
    most.try_into().unwrap_or(usize::MAX)
}

fn split_at(text: &str, index: i64) -> Result<(&str, &str)> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let offset = usize::try_from(index).ok().and_then(|index| offsets.nth(index));
    offset.map(|offset| text.split_at(offset)).ok_or_else(|| FunctionError::CharacterIndex(index).into())
}

fn position(text: &str, offset: Option<usize>) -> Value {
    offset.and_then(|offset| text.get(..offset)).map_or(Value::Int(-1), |before| Value::count(before.chars().count()))
}

fn replace(text: &str, old: &str, new: &str, most: usize, budget: &mut CelBudget) -> Result<Value> {
    let count = text.matches(old).take(most).count();
    budget.spend(count)?;
    budget.allocate(count.saturating_mul(new.len()))?;
    Ok(Value::string(text.replacen(old, new, most)))
}

fn split(text: &str, separator: &str, most: usize, budget: &mut CelBudget) -> Result<Value> {
    budget.allocate_items(text.matches(separator).take(most).count())?;
    budget.allocate(text.len())?;
    if !separator.is_empty() {
        return Ok(Value::list(text.splitn(most, separator).map(Value::string)));
    }
    // Rust finds the empty string before the first character and after the last; Go does not.
    let pieces = text.splitn(most.saturating_add(1), separator).filter(|piece| most > 0 && !piece.is_empty());
    Ok(Value::list(pieces.map(Value::string)))
}

fn join(items: &[Value], separator: &str, budget: &mut CelBudget) -> Result<Value> {
    let mut pieces = Vec::new();
    for item in items {
        let Value::String(piece) = item else {
            return Err(FunctionError::JoinedType(item.type_name()).into());
        };
        budget.spend(1)?;
        budget.allocate(piece.len() + separator.len())?;
        pieces.push(&**piece);
    }
    Ok(Value::string(pieces.join(separator)))
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(character).and_then(|index| "abfnrtv\\\"".chars().nth(index)) {
            Some(escaped) => quoted.extend(['\\', escaped]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}
