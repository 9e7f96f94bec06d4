//! Paths into an object, such as `spec.containers[0].image` and `metadata.labels[app.oam.dev/name]`.

use machinery::decode::MAX_DEPTH;
use machinery::field::{Step, shorten, type_name};
use serde_json::{Map, Value};

/// Why a text is not a field path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message())]
pub enum SyntaxError {
    UnclosedBracket,
    EmptyBrackets,
    MissingSeparator,
    MissingName,
}

impl SyntaxError {
    /// Returns the message for users.
    pub fn message(self) -> &'static str {
        match self {
            SyntaxError::UnclosedBracket => "must be a field path: a '[' is never closed",
            SyntaxError::EmptyBrackets => "must be a field path: '[]' needs an index or a key",
            SyntaxError::MissingSeparator => "must be a field path: expected '.' or '[' between its steps",
            SyntaxError::MissingName => {
                "must be a field path such as 'spec.containers[0].image': a field's name is missing"
            }
        }
    }
}

/// Why the field at a path cannot be set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("it must lead into the object's content, such as its spec")]
    OutsideContent,
    #[error("it has more than {MAX_DEPTH} steps")]
    TooDeep,
    #[error("[{index}] is past the end of a list of length {length}")]
    PastEnd { index: usize, length: usize },
    #[error("{name:?} is looked for in a value of type {found}")]
    NotAnObject { name: String, found: &'static str },
    #[error("[{index}] is looked for in a value of type {found}")]
    NotAList { index: usize, found: &'static str },
    #[error("it does not fit the object")]
    DoesNotFit,
}

/// Parses a field path into its steps.
pub fn parse(path: &str) -> Result<Vec<Step>, SyntaxError> {
    let mut segments = Vec::new();
    let mut rest = path;
    loop {
        if let Some(bracketed) = rest.strip_prefix('[') {
            let (key, after) = bracketed.split_once(']').ok_or(SyntaxError::UnclosedBracket)?;
            segments.push(bracketed_segment(key)?);
            rest = after;
        } else {
            if !segments.is_empty() {
                rest = rest.strip_prefix('.').ok_or(SyntaxError::MissingSeparator)?;
            }
            let end = rest.find(['.', '[', ']']);
            let (name, after) = end.and_then(|end| rest.split_at_checked(end)).unwrap_or((rest, ""));
            if name.is_empty() {
                return Err(SyntaxError::MissingName);
            }
            segments.push(Step::Field(name.to_owned()));
            rest = after;
        }
        if rest.is_empty() {
            return Ok(segments);
        }
    }
}

fn bracketed_segment(key: &str) -> Result<Step, SyntaxError> {
    if let Ok(index) = key.parse::<u32>() {
        return Ok(Step::Index(index as usize));
    }
    match key.trim_matches(['\'', '"']) {
        "" => Err(SyntaxError::EmptyBrackets),
        key if key.contains('[') => Err(SyntaxError::UnclosedBracket),
        key => Ok(Step::Field(key.to_owned())),
    }
}

/// Parses a path that may not lead into an object's `apiVersion`, `kind` or `metadata`.
pub fn parse_content(path: &str) -> Result<Vec<Step>, SetError> {
    let steps = parse(path)?;
    match steps.first() {
        Some(Step::Field(name)) if !["apiVersion", "kind", "metadata"].contains(&name.as_str()) => Ok(steps),
        _ => Err(SetError::OutsideContent),
    }
}

/// Returns the value at `path`, if there is one.
pub fn get<'a>(value: &'a Value, path: &[Step]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, step| match step {
        Step::Field(name) => value.get(name),
        Step::Index(index) => value.get(index),
    })
}

/// Returns the value at `path` for editing, if there is one.
pub fn get_mut<'a>(value: &'a mut Value, path: &[Step]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, step| match step {
        Step::Field(name) => value.get_mut(name),
        Step::Index(index) => value.get_mut(index),
    })
}

/// Returns the value at `path`, and how many steps of the path existed already. The missing steps are created, and the
/// last of them holds a null. A list grows only by one entry at its end. On an error, `root` is unchanged.
pub fn make<'a>(root: &'a mut Value, path: &[Step]) -> Result<(&'a mut Value, usize), SetError> {
    if path.len() > MAX_DEPTH {
        return Err(SetError::TooDeep);
    }
    let mut found = &*root;
    let mut existing = 0;
    for step in path {
        let next = match (step, found) {
            (Step::Field(name), Value::Object(fields)) => fields.get(name),
            (Step::Field(_), Value::Null) | (Step::Index(0), Value::Null) => None,
            (Step::Index(index), Value::Array(items)) if *index <= items.len() => items.get(*index),
            (Step::Index(index), Value::Array(_) | Value::Null) => {
                let length = found.as_array().map_or(0, Vec::len);
                return Err(SetError::PastEnd { index: *index, length });
            }
            (Step::Field(name), _) => {
                return Err(SetError::NotAnObject { name: shorten(name).into_owned(), found: type_name(found) });
            }
            (Step::Index(index), _) => {
                return Err(SetError::NotAList { index: *index, found: type_name(found) });
            }
        };
        existing += usize::from(next.is_some());
        found = next.unwrap_or(&Value::Null);
    }
    let made = path.iter().try_fold(root, |value, step| {
        if value.is_null() {
            *value = if matches!(step, Step::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
        }
        match (step, value) {
            (Step::Field(name), Value::Object(fields)) => Some(fields.entry(name).or_insert(Value::Null)),
            (Step::Index(index), Value::Array(items)) => {
                items.resize(items.len().max(index + 1), Value::Null);
                items.get_mut(*index)
            }
            _ => None,
        }
    });
    Ok((made.ok_or(SetError::DoesNotFit)?, existing))
}

/// Removes a field, or the last entry of a list.
pub fn remove(root: &mut Value, path: &[Step]) {
    let Some((last, parent)) = path.split_last() else { return };
    match (last, get_mut(root, parent)) {
        (Step::Field(name), Some(Value::Object(fields))) => drop(fields.remove(name)),
        (Step::Index(index), Some(Value::Array(items))) if index + 1 == items.len() => drop(items.pop()),
        _ => {}
    }
}

/// Returns the paths of the first strings, numbers and booleans in `value` for which `is_wanted` holds.
pub fn find_scalars(value: &Value, is_wanted: &dyn Fn(&Value) -> bool) -> Vec<Vec<Step>> {
    fn visit(value: &Value, path: &mut Vec<Step>, is_wanted: &dyn Fn(&Value) -> bool, found: &mut Vec<Vec<Step>>) {
        const MAX_FOUND: usize = 32;
        let children: Vec<(Step, &Value)> = match value {
            Value::Object(fields) => fields.iter().map(|(name, field)| (Step::Field(name.clone()), field)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(index, item)| (Step::Index(index), item)).collect(),
            scalar => return found.extend((found.len() < MAX_FOUND && is_wanted(scalar)).then(|| path.clone())),
        };
        for (step, child) in children {
            path.push(step);
            visit(child, path, is_wanted, found);
            path.pop();
        }
    }
    let mut found = Vec::new();
    visit(value, &mut Vec::new(), is_wanted, &mut found);
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Step::Index;
    use super::*;

    fn field(name: &str) -> Step {
        Step::Field(name.to_owned())
    }

    #[test]
    fn a_path_is_made_whole_or_not_at_all() {
        let original = json!({"a": [1], "b": "text"});
        let mut object = original.clone();
        for path in ["a[2]", "a.b", "b.c", "b[0]", "c.d[1]", "[0]"] {
            assert!(make(&mut object, &parse(path).unwrap()).is_err(), "{path}");
            assert_eq!(object, original);
        }
        assert_eq!(make(&mut object, &parse("a[1].c[0]").unwrap()).unwrap().1, 1);
        assert_eq!(object["a"], json!([1, {"c": [null]}]));
        remove(&mut object, &parse("a[1]").unwrap());
        assert_eq!(object, original);
    }

    #[test]
    fn brackets_hold_an_index_or_a_key_with_dots() {
        assert_eq!(parse("a[0][1].b").unwrap(), [field("a"), Index(0), Index(1), field("b")]);
        assert_eq!(parse("a[x.y/z]['0']").unwrap(), [field("a"), field("x.y/z"), field("0")]);
    }

    #[test]
    fn broken_paths_are_refused() {
        for path in ["", ".a", "a.", "a..b", "a[", "a[]", "a]", "a[0]b", "a.[0]", "a[0[1]"] {
            assert!(parse(path).is_err(), "{path}");
        }
    }
}
