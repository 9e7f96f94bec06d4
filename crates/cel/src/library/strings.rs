//! Functions on strings. Positions count characters, not bytes.

use super::{Budget, Context, Outcome, Val, interpolate};

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome<Option<Val>> {
    let budget = &mut context.budget;
    let (text, rest): (&str, _) = match (name, arguments) {
        ("join", [Val::List(items)]) => return join(items, "", budget).map(Some),
        ("join", [Val::List(items), Val::Text(separator)]) => return join(items, separator, budget).map(Some),
        (_, [Val::Text(text), rest @ ..]) => (text, rest),
        _ => return Ok(None),
    };
    Ok(Some(match (name, rest) {
        ("size", []) => Val::count(text.chars().count()),
        ("contains", [Val::Text(part)]) => Val::Bool(text.contains(&**part)),
        ("startsWith", [Val::Text(part)]) => Val::Bool(text.starts_with(&**part)),
        ("endsWith", [Val::Text(part)]) => Val::Bool(text.ends_with(&**part)),
        ("lowerAscii", []) => Val::text(text.to_ascii_lowercase()),
        ("upperAscii", []) => Val::text(text.to_ascii_uppercase()),
        ("trim", []) => Val::text(text.trim()),
        ("strings.quote", []) => Val::text(quote(text)),
        ("jsonpatch.escapeKey", []) => Val::text(text.replace('~', "~0").replace('/', "~1")),
        ("format", [Val::List(values)]) => interpolate::format(text, values, budget)?,
        ("charAt", [Val::Int(at)]) => Val::text(split_at(text, *at)?.1.chars().take(1).collect::<String>()),
        ("substring", [Val::Int(start)]) => Val::text(split_at(text, *start)?.1),
        ("substring", [Val::Int(start), Val::Int(end)]) if start > end => {
            return Err(format!("invalid substring range. start: {start}, end: {end}"));
        }
        ("substring", [Val::Int(start), Val::Int(end)]) => Val::text(split_at(split_at(text, *end)?.0, *start)?.1),
        ("indexOf", [Val::Text(part)]) => position(text, text.find(&**part)),
        ("indexOf" | "lastIndexOf", [Val::Text(part), Val::Int(from)]) if part.is_empty() => Val::Int(*from),
        ("indexOf" | "lastIndexOf", [Val::Text(_), Val::Int(from)])
            if usize::try_from(*from).is_ok_and(|from| from >= text.chars().count()) =>
        {
            Val::Int(-1)
        }
        ("indexOf", [Val::Text(part), Val::Int(from)]) => {
            let (before, after) = split_at(text, *from)?;
            position(text, after.find(&**part).map(|offset| before.len() + offset))
        }
        ("lastIndexOf", [Val::Text(part)]) => position(text, text.rfind(&**part)),
        ("lastIndexOf", [Val::Text(part), Val::Int(from)]) => {
            let end = text.floor_char_boundary(split_at(text, *from)?.0.len() + part.len());
            position(text, text.split_at(end).0.rfind(&**part))
        }
        ("replace", [Val::Text(old), Val::Text(new)]) => replace(text, old, new, usize::MAX, budget)?,
        ("replace", [Val::Text(old), Val::Text(new), Val::Int(most)]) => replace(text, old, new, limit(*most), budget)?,
        ("split", [Val::Text(separator)]) => split(text, separator, usize::MAX, budget)?,
        ("split", [Val::Text(separator), Val::Int(most)]) => split(text, separator, limit(*most), budget)?,
        _ => return Ok(None),
    }))
}

/// A negative limit is none.
pub fn limit(most: i64) -> usize {
    most.try_into().unwrap_or(usize::MAX)
}

fn split_at(text: &str, index: i64) -> Outcome<(&str, &str)> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let offset = usize::try_from(index).ok().and_then(|index| offsets.nth(index));
    offset.map(|offset| text.split_at(offset)).ok_or_else(|| format!("index out of range: {index}"))
}

fn position(text: &str, offset: Option<usize>) -> Val {
    offset.and_then(|offset| text.get(..offset)).map_or(Val::Int(-1), |before| Val::count(before.chars().count()))
}

fn replace(text: &str, old: &str, new: &str, most: usize, budget: &mut Budget) -> Outcome {
    let count = text.matches(old).take(most).count();
    budget.spend(count)?;
    budget.allocate(count.saturating_mul(new.len()))?;
    Ok(Val::text(text.replacen(old, new, most)))
}

fn split(text: &str, separator: &str, most: usize, budget: &mut Budget) -> Outcome {
    budget.allocate_items(text.matches(separator).take(most).count())?;
    budget.allocate(text.len())?;
    if !separator.is_empty() {
        return Ok(Val::list(text.splitn(most, separator).map(Val::text)));
    }
    // Rust finds the empty string before the first character and after the last; Go does not.
    let pieces = text.splitn(most.saturating_add(1), separator).filter(|piece| most > 0 && !piece.is_empty());
    Ok(Val::list(pieces.map(Val::text)))
}

fn join(items: &[Val], separator: &str, budget: &mut Budget) -> Outcome {
    let mut pieces = Vec::new();
    for item in items {
        let Val::Text(piece) = item else { return Err(format!("join: invalid input: {}", item.type_name())) };
        budget.spend(1)?;
        budget.allocate(piece.len() + separator.len())?;
        pieces.push(&**piece);
    }
    Ok(Val::text(pieces.join(separator)))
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
