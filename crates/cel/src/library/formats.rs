//! Named formats, such as `format.dns1123Label().validate(name)`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use machinery::names::{self, NameRule};
use machinery::rfc3339;

use super::url::is_url;
use super::{Context, Result, Value};

const FORMATS: [(&str, NameRule); 13] = [
    ("dns1123Label", names::dns_label),
    ("dns1123Subdomain", names::dns_subdomain),
    ("dns1035Label", letter_first_label),
    ("dns1123LabelPrefix", |text| names::dns_label(&completed(text))),
    ("dns1123SubdomainPrefix", |text| names::dns_subdomain(&completed(text))),
    ("dns1035LabelPrefix", |text| letter_first_label(&completed(text))),
    ("qualifiedName", names::qualified_name),
    ("labelValue", names::label_value),
    ("uri", |text| (!is_url(text)).then_some("invalid URI")),
    ("uuid", |text| {
        (text.len() > 36 || uuid::Uuid::try_parse(text).is_err()).then_some("does not match the UUID format")
    }),
    ("byte", |text| BASE64_STANDARD.decode(text).is_err().then_some("invalid base64")),
    ("date", |text| rfc3339::unix_nanos(&format!("{text}T00:00:00Z")).is_none().then_some("invalid date")),
    ("datetime", |text| rfc3339::unix_nanos(&text.to_ascii_uppercase()).is_none().then_some("invalid datetime")),
];

fn letter_first_label(text: &str) -> Option<&'static str> {
    let starts_with_digit = text.starts_with(|c: char| c.is_ascii_digit());
    names::dns_label(text).or(starts_with_digit.then_some("a DNS-1035 label must start with an alphabetic character"))
}

/// A prefix may end in a dash, since more will follow it.
fn completed(prefix: &str) -> String {
    prefix
        .strip_suffix('-')
        .filter(|rest| !rest.is_empty())
        .map_or_else(|| prefix.to_owned(), |rest| format!("{rest}a"))
}

pub fn find(name: &str) -> Option<(&'static str, NameRule)> {
    FORMATS.into_iter().find(|(known, _)| *known == name)
}

pub fn call(name: &str, arguments: &[Value], _: &mut Context<'_>) -> Result<Option<Value>> {
    let named = |name: &str| find(name).map(|(name, _)| Value::Format(name));
    Ok(match (name, arguments) {
        ("format.named", [Value::String(name)]) => Some(Value::optional(named(name))),
        ("validate", [Value::Format(name), Value::String(text)]) => {
            find(name).map(|(_, rule)| Value::optional(rule(text).map(|why| Value::list([Value::string(why)]))))
        }
        (_, []) => name.strip_prefix("format.").and_then(named),
        _ => None,
    })
}
