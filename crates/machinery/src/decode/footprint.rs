//! Estimates the memory that a text takes once it is decoded, which can be a hundred times its length.

use serde_json::Value;

use crate::status::ApiError;

/// The largest footprint of one object. It allows some 40,000 maps, or 700,000 items of a list.
pub const MAX: usize = 32 << 20;
/// The memory of a map that is not empty.
pub const MAP: usize = 640;
pub(super) const LIST: usize = 128;
/// The memory of one field or item.
pub const MEMBER: usize = 48;
/// YAML can spell a map in three bytes.
const MOST_PER_YAML_BYTE: usize = 256;

/// Estimates the footprint of a JSON text. Punctuation counts inside strings too, because some strings are later
/// decoded as JSON.
pub fn of_json(text: &[u8]) -> usize {
    let mut total = text.len();
    let mut recent = 0_u32;
    for &byte in text {
        recent = recent << 8 | u32::from(byte);
        match recent.to_be_bytes() {
            // An empty map takes no memory, and `managedFields` holds many of them.
            [_, b':', b'{', b'}'] => total -= MAP,
            [.., b'{'] | [b'0', b'0', b'7', b'b' | b'B'] => total += MAP,
            [.., b'['] => total += LIST,
            [.., b',' | b':'] => total += MEMBER,
            _ => {}
        }
    }
    total
}

/// Whether a text is too short to exceed [`MAX`], whatever it holds.
pub fn is_surely_small(text: &[u8]) -> bool {
    text.len() <= MAX / (MAP + 1)
}

/// Estimates the footprint of a decoded value.
pub fn of(value: &Value) -> usize {
    of_json(value.to_string().as_bytes())
}

/// Returns an upper bound on the footprint of a YAML text, without what its aliases copy.
pub fn at_most_of_yaml(text: &[u8]) -> usize {
    MAX.min(text.len() * MOST_PER_YAML_BYTE)
}

/// Returns the message for an object whose footprint exceeds `bound`.
pub(super) fn too_large_message(bound: usize) -> String {
    format!("the object has too many maps, lists and values: it would take more than {} MiB of memory", bound >> 20)
}

/// Returns `footprint`, or a 413 error if it exceeds [`MAX`].
pub fn check(footprint: usize) -> Result<usize, ApiError> {
    if footprint <= MAX { Ok(footprint) } else { Err(ApiError::too_large(too_large_message(MAX))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_possible_map_is_counted() {
        let maps = |text: &str| of_json(text.as_bytes()) / MAP;
        assert_eq!(maps(r#"{"f:a":{},"f:b":{}}"#), 1);
        // Empty maps in a list count, because defaults may fill them.
        assert_eq!(maps("[{},{},{}]"), 3);
        assert_eq!(maps(r#""[{\"a\":1},\u007b\"a\":1}]""#), 2);
    }

    #[test]
    fn the_densest_text_that_is_surely_small_is_within_the_bound() {
        let mut text = vec![b'{'; MAX / (MAP + 1)];
        assert!(is_surely_small(&text) && of_json(&text) <= MAX);
        text.push(b'{');
        assert!(!is_surely_small(&text));
    }

    #[test]
    fn dense_yaml_is_refused_before_it_is_built() {
        let list = |items: usize| format!("[{}]", "a: 1,".repeat(items));
        let decoded = super::super::yaml(list(10_000).as_bytes()).unwrap();
        assert!(of(&decoded.value) <= at_most_of_yaml(list(10_000).as_bytes()));
        assert!(super::super::yaml(list(60_000).as_bytes()).unwrap_err().to_string().contains("too many maps"));
    }
}
