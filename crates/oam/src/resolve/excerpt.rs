//! Structs that read a few fields of an object, and that can list those fields for a decoder.
//!
//! Both come from one declaration, so code cannot read a field that the decoder has skipped.

use machinery::decode::WantedFields;
use serde_json::Value;

/// A type that reads some fields of a JSON value.
pub trait Excerpt<'a> {
    /// The fields that `read` looks at.
    const WANTED: WantedFields;

    /// Reads the fields. A value that is missing or of the wrong type reads as empty.
    fn read(value: &'a Value) -> Self;
}

/// A string field, which is `None` if it is missing or of another type.
pub type Text<'a> = Option<&'a str>;

impl<'a> Excerpt<'a> for Text<'a> {
    const WANTED: WantedFields = WantedFields::TEXT;

    fn read(value: &'a Value) -> Self {
        value.as_str()
    }
}

impl<'a, T: Excerpt<'a>> Excerpt<'a> for Vec<T> {
    const WANTED: WantedFields = T::WANTED;

    fn read(value: &'a Value) -> Self {
        value.as_array().into_iter().flatten().map(T::read).collect()
    }
}

/// Declares structs that borrow from an object for `'a`. Each field is written as `name: Type = "keyInJson"`.
macro_rules! excerpt {
    ($(struct $name:ident { $($field:ident: $type:ty = $key:expr,)* })*) => {$(
        struct $name<'a> {
            $($field: $type,)*
        }

        impl<'a> Excerpt<'a> for $name<'a> {
            const WANTED: WantedFields = WantedFields(&[$(($key, <$type>::WANTED)),*]);

            fn read(value: &'a Value) -> Self {
                $name { $($field: Excerpt::read(value.get($key).unwrap_or(&Value::Null)),)* }
            }
        }
    )*};
}

pub(super) use excerpt;
