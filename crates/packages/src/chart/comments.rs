//! Finds the descriptions of values in the comments of `values.yaml`.
//!
//! Three styles are read. helm-docs puts `# -- text` above a key, or `# dotted.path -- text` anywhere. Bitnami puts
//! `## @param dotted.path text` anywhere. Without either, a plain comment right above a key describes it.

use std::collections::HashMap;

use crate::document::Entry;

const MAX_DESCRIPTION_CHARS: usize = 2000;

/// What a comment says of one value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub description: String,
    /// The JSON type that the comment names, if it names one.
    pub json_type: Option<&'static str>,
}

/// The notes of one document.
#[derive(Default)]
pub struct Comments {
    by_path: HashMap<String, Note>,
    /// By the line and the indentation of the key that follows the comment.
    by_position: HashMap<(usize, usize), Note>,
}

impl Comments {
    pub fn of(text: &str) -> Comments {
        let mut comments = Comments::default();
        let mut block: Vec<(usize, &str)> = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let content = line.trim_start();
            let indent = line.len() - content.len();
            if content.starts_with('#') {
                let comment = content.trim_start_matches('#');
                let comment = comment.strip_prefix(' ').unwrap_or(comment).trim_end();
                match note_with_path(comment) {
                    Some((path, note)) => {
                        comments.by_path.insert(path.to_owned(), note);
                        block.clear();
                    }
                    None => block.push((indent, comment)),
                }
                continue;
            }
            // A comment that is indented further belongs to the value above, as an example or as part of its text.
            let own = block.iter().rposition(|(its_indent, _)| *its_indent > indent).map_or(0, |last| last + 1);
            let lines: Vec<&str> = block.drain(..).skip(own).map(|(_, comment)| comment).collect();
            if !content.is_empty() && !lines.is_empty() {
                comments.by_position.insert((index + 1, indent), note_above(&lines));
            }
        }
        comments
    }

    /// Returns the note on the value at a dotted path, whose key is `entry`.
    pub fn find(&self, path: &str, entry: Option<&Entry>) -> Option<&Note> {
        self.by_path.get(path).or_else(|| self.by_position.get(&(entry?.line, entry?.indent)))
    }
}

fn note_with_path(comment: &str) -> Option<(&str, Note)> {
    if let Some(rest) = comment.strip_prefix("@param ").or_else(|| comment.strip_prefix("@extra ")) {
        let (path, rest) = rest.trim_start().split_once(' ')?;
        return Some((path, typed_note(rest.trim_start(), '[', ']', [])));
    }
    let (path, rest) = comment.split_once(" -- ")?;
    let is_path = !path.is_empty() && path.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
    is_path.then(|| (path, typed_note(rest, '(', ')', [])))
}

fn note_above(lines: &[&str]) -> Note {
    // Generators of schemas put their settings between two lines of `@schema`.
    let mut in_settings = false;
    let mut prose = Vec::new();
    for &line in lines {
        in_settings ^= line == "@schema";
        if !in_settings && !line.starts_with('@') {
            prose.push(line);
        }
    }
    let marked = |line: &&str| *line == "--" || line.starts_with("-- ");
    if let Some([first, rest @ ..]) = prose.iter().rposition(marked).and_then(|start| prose.get(start..)) {
        return typed_note(first.trim_start_matches('-').trim_start(), '(', ')', rest.iter().copied());
    }
    let sentences = prose.into_iter().skip_while(|line| is_yaml(line)).take_while(|line| !is_yaml(line));
    Note { description: joined(sentences.filter(|line| line.contains(char::is_alphanumeric))), json_type: None }
}

/// Whether a comment looks like values that were commented out.
fn is_yaml(comment: &str) -> bool {
    let first_word = comment.split(' ').next().unwrap_or_default();
    let is_key = first_word.ends_with(':') && first_word.starts_with(char::is_lowercase) && first_word != "ref:";
    is_key || comment.starts_with("  ") || comment.starts_with("- ")
}

/// Makes a note of a text that may start with a type between `open` and `close`.
fn typed_note<'a>(first: &'a str, open: char, close: char, rest: impl IntoIterator<Item = &'a str>) -> Note {
    let bracketed = first.strip_prefix(open).and_then(|text| text.split_once(close));
    let is_modifier = |inner: &str| !inner.contains(' ') || inner.starts_with("default:") || inner.contains(", ");
    // A Markdown link starts with a bracket too.
    let (modifiers, first) =
        bracketed.filter(|(inner, text)| is_modifier(inner) && !text.starts_with('(')).unwrap_or(("", first));
    let json_type = modifiers.split([',', '/']).find_map(|word| match word.trim() {
        "string" => Some("string"),
        "int" | "integer" => Some("integer"),
        "float" | "number" => Some("number"),
        "bool" | "boolean" => Some("boolean"),
        "list" | "array" => Some("array"),
        "object" | "dict" | "map" => Some("object"),
        _ => None,
    });
    Note { description: joined([first].into_iter().chain(rest)), json_type }
}

fn joined<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let words = lines.flat_map(str::split_whitespace).flat_map(|word| [" ", word]).skip(1);
    words.flat_map(str::chars).take(MAX_DESCRIPTION_CHARS).collect()
}
