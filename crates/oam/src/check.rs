//! Rules that many kinds share.
//!
//! No rule reports a value that is missing or of the wrong type, because the schema does. A function that takes a
//! `&str` is a [`NameRule`]: it returns why the text is invalid, or `None` if the text is valid.

use std::collections::HashSet;

use machinery::field::{Faults, Node};
use machinery::names::{self, NameRule};
use serde_json::Value;

use super::field_path;
pub use machinery::hint::hint;

/// Checks the name of an object of any version. The name is a DNS subdomain, in which v1alpha1 also allows capitals and
/// `_`.
pub fn object_name(name: &str) -> Option<&'static str> {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.ends_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
    };
    if name.len() > 253 {
        return Some("must be no more than 253 characters");
    }
    (!name.split('.').all(is_part)).then_some(
        "must consist of alphanumeric characters, '-', '_' or '.', \
         and must start and end with an alphanumeric character, as must each part between dots",
    )
}

/// Checks that a string is not empty.
pub fn not_empty(text: &str) -> Option<&'static str> {
    text.is_empty().then_some("must not be empty")
}

/// Checks the name of a kind.
pub fn kind(kind: &str) -> Option<&'static str> {
    let is_word = kind.starts_with(|c: char| c.is_ascii_alphabetic()) && !kind.contains('.');
    (!is_word || names::plain_name(kind).is_some())
        .then_some("must be a kind such as 'Deployment': a letter, then up to 62 letters, digits, '-' or '_'")
}

/// Checks an `apiVersion`.
pub fn api_version(api_version: &str) -> Option<&'static str> {
    let (group, version) = api_version.split_once('/').unwrap_or(("core", api_version));
    (names::dns_subdomain(group).is_some() || names::dns_label(version).is_some())
        .then_some("must be GROUP/VERSION or VERSION in lower case, such as 'apps/v1' or 'v1'")
}

/// Applies `rule` to a string, and returns the string if it passes.
pub fn text<'a>(node: Node<'a>, rule: NameRule, faults: &mut Faults) -> Option<&'a str> {
    let text = node.as_str()?;
    if let Some(problem) = rule(text) {
        faults.invalid(node.path, node.value, problem);
        return None;
    }
    Some(text)
}

/// Whether a value is set and is not the empty string, which Go clients send for a field that they leave unset.
pub fn is_given(node: Node<'_>) -> bool {
    node.is_set() && node.as_str() != Some("")
}

/// Applies `rule` to a string, unless the string is unset or empty.
pub fn text_if_given(node: Node<'_>, rule: NameRule, faults: &mut Faults) {
    if is_given(node) {
        text(node, rule, faults);
    }
}

/// Checks the syntax of a field path.
pub fn field_path(text: &str) -> Option<&'static str> {
    field_path::parse(text).err().map(field_path::SyntaxError::message)
}

/// Checks that the `key` of each entry of `list` passes `rule`, and that no two are the same.
pub fn unique_names(list: Node<'_>, key: &str, rule: NameRule, faults: &mut Faults) {
    let mut seen = HashSet::new();
    let may_repeat = list.value.get(1).is_some();
    for entry in list.items() {
        let name = entry.field(key);
        if text(name, rule, faults).is_some() && may_repeat && !seen.insert(entry.value.get(key)) {
            faults.duplicate(name.path, name.value);
        }
    }
}

/// Refuses each of the fields `names` after the first that is set.
pub fn at_most_one(object: Node<'_>, names: &[&str], faults: &mut Faults) {
    let mut set = names.iter().filter(|name| object.field(name).is_set());
    if let Some(first) = set.next() {
        for name in set {
            faults.forbidden(object.path.field(name), format_args!("may not be given together with {first}"));
        }
    }
}

/// Requires one of the fields `names`. If none is set, the fault is reported at the first.
pub fn at_least_one(object: Node<'_>, names: &[&str], faults: &mut Faults) {
    if let [first, ..] = names
        && object.value.is_object()
        && !names.iter().any(|name| object.field(name).is_set())
    {
        faults.required(object.path.field(first), format_args!("give one of {}", names.join(", ")));
    }
}

/// Checks the `apiVersion` and `kind` of a reference or an embedded object.
pub fn type_meta(object: Node<'_>, faults: &mut Faults) {
    text(object.field("apiVersion"), api_version, faults);
    text(object.field("kind"), kind, faults);
}

/// Whether an object has an `apiVersion` or a `kind`.
pub fn has_type_meta(object: Node<'_>) -> bool {
    object.field("apiVersion").is_set() || object.field("kind").is_set()
}

/// Checks a workload or trait in its full form. `short_form` tells the user what could be written instead.
pub fn embedded_object(object: Node<'_>, short_form: &str, faults: &mut Faults) {
    if !object.value.is_object() {
        return;
    }
    for field in [object.field("apiVersion"), object.field("kind")].iter().filter(|field| !field.is_set()) {
        faults.required(field.path, format_args!("give apiVersion and kind, {short_form}"));
    }
    type_meta(object, faults);
}

/// Whether a list is absent or has no entries, as opposed to being of the wrong type.
pub fn is_empty_list(list: &Value) -> bool {
    list.is_null() || list.as_array().is_some_and(Vec::is_empty)
}
