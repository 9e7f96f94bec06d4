//! Writes YAML that reads back the same in YAML 1.1 and 1.2, and that is fit for a publisher to edit.

use serde_json::Value;

use super::Ordered;

/// A key of more than 1024 characters needs a `?` in front.
const MAX_SIMPLE_KEY_BYTES: usize = 1000;
/// YAML 1.1 reads these as something other than a string.
const RESERVED_WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// Returns a map as a YAML document. An empty one gives an empty text.
pub fn to_yaml(map: &Ordered) -> String {
    let mut out = String::new();
    write_fields(&mut out, map, 0, false);
    out
}

fn write_indent(out: &mut String, indent: usize) {
    out.extend(std::iter::repeat_n(' ', indent));
}

fn write_fields(out: &mut String, map: &Ordered, indent: usize, follows_dash: bool) {
    for (index, (name, value)) in map.fields().enumerate() {
        write_indent(out, if index == 0 && follows_dash { 1 } else { indent });
        let key = inline(name);
        if key.len() > MAX_SIMPLE_KEY_BYTES {
            out.extend(["? ", &key, "\n"]);
            write_indent(out, indent);
        } else {
            out.push_str(&key);
        }
        out.push(':');
        write_value(out, value, indent + 2, false);
    }
}

/// Writes what follows a `:` or a `-`, up to the end of its last line.
fn write_value(out: &mut String, value: &Ordered, indent: usize, follows_dash: bool) {
    match value {
        Ordered::Map(fields) if !fields.is_empty() => {
            out.push_str(if follows_dash { "" } else { "\n" });
            write_fields(out, value, indent, follows_dash);
        }
        Ordered::List(items) if !items.is_empty() => {
            out.push('\n');
            for item in items {
                write_indent(out, indent);
                out.push('-');
                write_value(out, item, indent + 2, true);
            }
        }
        Ordered::Scalar(Value::String(text)) if fits_block(text) => {
            out.push_str(if text.ends_with('\n') { " |\n" } else { " |-\n" });
            for line in text.lines() {
                write_indent(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        Ordered::Scalar(Value::String(text)) => out.extend([" ", &inline(text), "\n"]),
        other => out.extend([" ", &other.to_json(), "\n"]),
    }
}

fn needs_escape(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn fits_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.contains('\n') && body.trim() == body && !body.contains(|letter| letter != '\n' && needs_escape(letter))
}

/// Returns a string on one line, in quotes unless it surely needs none.
fn inline(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && text.chars().all(|letter| letter.is_alphanumeric() || " -_./:,()@'".contains(letter))
        && !RESERVED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => quoted.extend(['\\', letter]),
            '\n' => quoted.push_str("\\n"),
            _ if needs_escape(letter) => quoted.push_str(&format!("\\u{:04x}", u32::from(letter))),
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}
