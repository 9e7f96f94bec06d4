//! Paths into an object, such as `spec.containers[0].image` and `metadata.labels[app.oam.dev/name]`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment<'a> {
    Field(&'a str),
    Index(u32),
}

/// Returns the steps of a path, or what is wrong with it.
pub fn parse(path: &str) -> Result<Vec<Segment<'_>>, &'static str> {
    let mut segments = Vec::new();
    let mut rest = path;
    loop {
        if let Some(bracketed) = rest.strip_prefix('[') {
            let (key, after) = bracketed.split_once(']').ok_or("must be a field path: a '[' is never closed")?;
            segments.push(bracketed_segment(key)?);
            rest = after;
        } else {
            if !segments.is_empty() {
                rest = rest.strip_prefix('.').ok_or("must be a field path: expected '.' or '[' between its steps")?;
            }
            let end = rest.find(['.', '[', ']']);
            let (name, after) = end.and_then(|end| rest.split_at_checked(end)).unwrap_or((rest, ""));
            if name.is_empty() {
                return Err("must be a field path such as 'spec.containers[0].image': a field's name is missing");
            }
            segments.push(Segment::Field(name));
            rest = after;
        }
        if rest.is_empty() {
            return Ok(segments);
        }
    }
}

fn bracketed_segment(key: &str) -> Result<Segment<'_>, &'static str> {
    if let Ok(index) = key.parse() {
        return Ok(Segment::Index(index));
    }
    match key.trim_matches(['\'', '"']) {
        "" => Err("must be a field path: '[]' needs an index or a key"),
        key if key.contains('[') => Err("must be a field path: a '[' is never closed"),
        key => Ok(Segment::Field(key)),
    }
}

#[cfg(test)]
mod tests {
    use super::Segment::{Field, Index};
    use super::*;

    #[test]
    fn brackets_hold_an_index_or_a_key_with_dots() {
        assert_eq!(parse("a[0][1].b").unwrap(), [Field("a"), Index(0), Index(1), Field("b")]);
        assert_eq!(parse("a[x.y/z]['0']").unwrap(), [Field("a"), Field("x.y/z"), Field("0")]);
    }

    #[test]
    fn broken_paths_are_refused() {
        for path in ["", ".a", "a.", "a..b", "a[", "a[]", "a]", "a[0]b", "a.[0]", "a[0[1]"] {
            assert!(parse(path).is_err(), "{path}");
        }
    }
}
