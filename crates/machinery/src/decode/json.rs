//! JSON bodies.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{Decoded, MAX_DEPTH, Position, RESERVED_KEY, SyntaxError, canonical_number, footprint, note_duplicate};
use crate::field::{FieldPath, Path};

/// Decodes a JSON body.
pub fn json(text: &[u8]) -> Result<Decoded, SyntaxError> {
    json_within(text, usize::MAX)
}

/// Decodes a JSON body, and fails as soon as the value's [`footprint`] exceeds `max_footprint`.
pub fn json_within(text: &[u8], max_footprint: usize) -> Result<Decoded, SyntaxError> {
    parse(text, MAX_DEPTH, max_footprint).map_err(|error| {
        let line = error.line().max(1);
        let bytes = error.column();
        let full_message = error.to_string();
        let on_line = text.split(|byte| *byte == b'\n').nth(line - 1).unwrap_or_default();
        let column = String::from_utf8_lossy(on_line.get(..bytes).unwrap_or(on_line)).chars().count().max(1);
        let what = full_message.rsplit_once(" at line ").map_or(full_message.as_str(), |(what, _)| what).to_owned();
        SyntaxError { at: Position { line, column }, what, full_message }
    })
}

/// Reads JSON that is not a request's body, and that may nest a little deeper than one.
pub fn stored_json(text: &[u8]) -> Result<Value, serde_json::Error> {
    parse(text, usize::MAX, usize::MAX).map(|decoded| decoded.value)
}

fn parse(text: &[u8], levels_left: usize, max_footprint: usize) -> Result<Decoded, serde_json::Error> {
    let mut progress = Progress { duplicates: Vec::new(), footprint: 0, max_footprint };
    let mut parser = serde_json::Deserializer::from_slice(text);
    let value = ValueBuilder { path: Path::Root, levels_left, progress: &mut progress }.deserialize(&mut parser)?;
    parser.end()?;
    Ok(Decoded::new(value, progress.duplicates))
}

/// What is known of the whole document so far.
struct Progress {
    duplicates: Vec<FieldPath>,
    footprint: usize,
    max_footprint: usize,
}

impl Progress {
    fn grow<E: Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.footprint += bytes;
        if self.footprint > self.max_footprint {
            return Err(E::custom(footprint::too_large_message(self.max_footprint)));
        }
        Ok(())
    }
}

struct ValueBuilder<'a> {
    path: Path<'a>,
    levels_left: usize,
    progress: &'a mut Progress,
}

impl ValueBuilder<'_> {
    fn levels_below<E: Error>(&self) -> Result<usize, E> {
        self.levels_left.checked_sub(1).ok_or_else(|| E::custom(format!("nested more than {MAX_DEPTH} levels deep")))
    }
}

impl<'de> DeserializeSeed<'de> for ValueBuilder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueBuilder<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        canonical_number(value).ok_or_else(|| E::custom("number out of range"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let levels_left = self.levels_below()?;
        let mut items = Vec::new();
        self.progress.grow(footprint::LIST)?;
        loop {
            let path = self.path.index(items.len());
            match sequence.next_element_seed(ValueBuilder { path, levels_left, progress: self.progress })? {
                Some(item) => items.push(item),
                None => return Ok(Value::Array(items)),
            }
            self.progress.grow(footprint::MEMBER)?;
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let levels_left = self.levels_below()?;
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if key == RESERVED_KEY {
                return Err(A::Error::custom(format!("the key {RESERVED_KEY} is reserved")));
            }
            // An empty map takes no memory of its own.
            self.progress.grow(if fields.is_empty() { footprint::MAP } else { 2 * footprint::MEMBER })?;
            let path = self.path.field(&key);
            // Stored JSON is in key order, and then one comparison rules out a repeat.
            if fields.keys().next_back().is_some_and(|last| *last >= key) && fields.contains_key(&key) {
                note_duplicate(&mut self.progress.duplicates, path);
            }
            let value = map.next_value_seed(ValueBuilder { path, levels_left, progress: self.progress })?;
            fields.insert(key, value);
        }
        Ok(Value::Object(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicates_are_reported_and_the_last_wins() {
        let decoded = json(br#"{"a":[{"b":1,"b":2,"b":3}]}"#).unwrap();
        assert_eq!(decoded.value.to_string(), r#"{"a":[{"b":3}]}"#);
        assert_eq!(decoded.duplicates, [FieldPath::from("a").index(0).field("b")]);
    }

    #[test]
    fn numbers_stay_exact_and_have_one_spelling() {
        let decoded = json(b"[9223372036854775807,-9223372036854775808,1.0,1e3,0.1,1e300]").unwrap();
        assert_eq!(decoded.value.to_string(), "[9223372036854775807,-9223372036854775808,1,1000,0.1,1e+300]");
    }

    #[test]
    fn decoding_stops_where_the_footprint_passes_its_bound() {
        for item in [r#"{"a":1},"#, "[],", "1,"] {
            let list = |items: usize| format!("[{}1]", item.repeat(items));
            assert!(json_within(list(1000).as_bytes(), 1 << 20).is_ok());
            let refusal = json_within(list(100_000).as_bytes(), 1 << 20).unwrap_err();
            assert!(refusal.what.ends_with("more than 1 MiB of memory"), "{refusal}");
            assert!(refusal.at.column < list(25_000).len(), "{refusal}");
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(json(nested(100).as_bytes()).is_ok());
        assert!(json(nested(101).as_bytes()).unwrap_err().to_string().contains("100 levels"));
    }

    #[test]
    fn the_key_that_serde_json_reserves_is_refused_however_it_is_spelt() {
        let text = br#"{"a":{"\u0024serde_json::private::RawValue":"{"}}"#;
        assert!(json(text).unwrap_err().to_string().contains("reserved"));
        assert!(super::super::yaml(text).unwrap_err().to_string().contains("reserved"));
    }
}
