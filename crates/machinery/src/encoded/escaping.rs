//! Writes JSON with the escapes that kube-apiserver uses.
//!
//! Go clients compare free-form fields by their bytes. KubeVela's controller would otherwise find that properties with
//! `&`, `<` or `>` differ from its own copy of them, and make one revision after another.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

const ESCAPED: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];

struct LikeGo;

impl Formatter for LikeGo {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        // Most fragments have none, and a search for bytes is faster than one for characters.
        if !fragment.bytes().any(|byte| matches!(byte, b'<' | b'>' | b'&' | 0xe2)) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|letter| match ESCAPED.contains(&letter) {
            true => write!(out, "\\u{:04x}", u32::from(letter)),
            false => out.write_all(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}

pub(super) fn write(out: &mut Vec<u8>, value: &Value) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(out, LikeGo))
}

/// Returns the text that Go's encoder makes of a value.
pub fn to_string(value: &Value) -> String {
    let mut json = Vec::new();
    // Writing a `Value` to memory cannot fail, and gives UTF-8.
    let _ = write(&mut json, value);
    String::from_utf8(json).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_characters_of_html_and_the_line_separators_are_escaped() {
        let mut out = Vec::new();
        write(&mut out, &serde_json::json!({"<": "a && \"é€\" >\u{2028}"})).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), r#"{"\u003c":"a \u0026\u0026 \"é€\" \u003e\u2028"}"#);
    }
}
