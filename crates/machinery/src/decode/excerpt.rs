//! Reading a few fields of stored JSON, and skipping the rest.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The names of the fields to read, each with what to read below it. For a list, this applies to each item. Strings are
/// kept at any level, and other scalars are read as null.
#[derive(Clone, Copy)]
pub struct WantedFields(pub &'static [(&'static str, WantedFields)]);

impl WantedFields {
    /// Reads a string, and no field of an object.
    pub const TEXT: WantedFields = WantedFields(&[]);

    /// Consumes the value that follows `name`, and adds what is wanted of it to `fields`.
    pub fn read_field<'de, A: MapAccess<'de>>(
        self,
        FieldName(name): FieldName<'de>,
        map: &mut A,
        fields: &mut Map<String, Value>,
    ) -> Result<(), A::Error> {
        if let Some((_, below)) = self.0.iter().find(|(wanted, _)| *wanted == name) {
            fields.insert(name.into_owned(), map.next_value_seed(*below)?);
        } else {
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// The name of a field, which is copied only if it has an escape.
#[derive(Deserialize)]
pub struct FieldName<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for WantedFields {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for WantedFields {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(name) = map.next_key()? {
            self.read_field(name, &mut map, &mut fields)?;
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wanted_text_is_kept_whatever_the_shape() {
        const WANTED: WantedFields = WantedFields(&[("a", WantedFields(&[("b", WantedFields::TEXT)]))]);
        let json = br#"{"x":{"a":"no"},"\u0061":[{"b":"yes","c":"no"},{"b":{"c":1}},1.5,"text"]}"#;
        let read = WANTED.deserialize(&mut serde_json::Deserializer::from_slice(json));
        assert_eq!(read.unwrap().to_string(), r#"{"a":[{"b":"yes"},{"b":{}},null,"text"]}"#);
    }
}
