//! Users' text in a form that survives the cluster's handling of OpenAPI.
//!
//! kube-apiserver makes its protobuf document by reading the JSON one as YAML. That parser fails on
//! some characters that JSON leaves unescaped, and on a key of more than 1,024 characters.

/// Go's encoder may write a character as six, and the key must still fit.
const MAX_NAME_BYTES: usize = 128;

fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether `text` can be published as it is, on one line.
pub fn is_plain(text: &str, max_bytes: usize) -> bool {
    text.len() <= max_bytes && text.chars().all(is_printable)
}

/// Tools that resolve references without knowing where they are take any `$ref` key for one.
pub fn is_field_name(name: &str) -> bool {
    is_plain(name, MAX_NAME_BYTES) && !matches!(name, "" | "$ref")
}

/// Cuts `text` short, and puts spaces for what cannot be published. Line breaks stay.
pub fn printable(text: &str, max_bytes: usize) -> String {
    let start = text.get(..text.floor_char_boundary(max_bytes)).unwrap_or_default();
    let kept = start.replace(|character| character != '\n' && !is_printable(character), " ");
    format!("{}{}", kept.trim(), if start.len() < text.len() { "..." } else { "" })
}

/// Joins the parts that are not empty, each ending as a sentence does.
pub fn sentences<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let ended = parts.into_iter().filter_map(|part| match part.as_ref() {
        "" => None,
        text if text.ends_with(['.', '!', '?', '。']) => Some(text.to_owned()),
        text => Some(format!("{text}.")),
    });
    ended.collect::<Vec<_>>().join(" ")
}
