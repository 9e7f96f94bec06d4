//! Classifies a manifest by its `apiVersion` and `kind`.

use apiserver::offline::Rules;
use machinery::field::{Diagnostic, Reason, quote};
use machinery::hint::{hint, nearest};
use machinery::json::kind_of;
use machinery::kinds::split_api_version;
use oam::GROUP;
use serde_json::Value;

/// What a manifest is, as far as the commands need to know.
pub enum Classification<'a> {
    Served(&'a Rules),
    /// The manifest seems meant as an OAM object, but no server would accept its `apiVersion` and `kind`.
    Misnamed(Diagnostic),
    Namespace,
    Crd,
    OpenApi,
    /// The manifest is a cluster's answer to `/version`.
    Version,
    /// The manifest seems meant as a Kubernetes object, but lacks `apiVersion` or `kind`.
    MissingTypeMeta,
    /// The manifest is anything else, and is skipped.
    Foreign,
}

/// Returns an object's `apiVersion`, which is empty if it has none.
pub fn api_version_of(object: &Value) -> &str {
    object.get("apiVersion").and_then(Value::as_str).unwrap_or_default()
}

/// Classifies a manifest, given the kinds that the server has.
pub fn recognize<'a>(object: &Value, served: &'a [Rules]) -> Classification<'a> {
    let api_version = api_version_of(object);
    let kind = kind_of(object);
    let of_kind = || served.iter().filter(|rules| rules.resource.kind == kind);
    if let Some(rules) = of_kind().find(|rules| rules.api_version == api_version) {
        return Classification::Served(rules);
    }
    let group = split_api_version(api_version).0;
    // A command that does not check a kind of this group leaves it to the server.
    if api_version == packages::resource::API_VERSION
        && [packages::resource::KIND, packages::instance::KIND].contains(&kind)
    {
        return Classification::Foreign;
    }
    // Other projects have a Component too, but in a group of their own.
    let resembles_ours = nearest(group, &[GROUP]).is_some() || group == "oam.dev" || !group.contains('.');
    if api_version.trim_start().starts_with(GROUP)
        || (of_kind().next().is_some() && resembles_ours)
        || (nearest(group, &[GROUP]).is_some() && group.contains("oam"))
    {
        return Classification::Misnamed(explain_misnamed(object, served));
    }
    match (group, kind) {
        ("", "Namespace") => Classification::Namespace,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => Classification::Crd,
        ("", "") if object.get("openapi").or(object.get("swagger")).is_some() => Classification::OpenApi,
        ("", "") if object.get("gitVersion").is_some_and(Value::is_string) => Classification::Version,
        _ if (api_version.is_empty() || kind.is_empty()) && seems_meant_as_object(object) => {
            Classification::MissingTypeMeta
        }
        _ => Classification::Foreign,
    }
}

/// Tells an incomplete object from the other files that a folder may hold, such as Helm's values.
fn seems_meant_as_object(document: &Value) -> bool {
    let names_group = |value: &Value| value.as_str().is_some_and(|text| text.contains(GROUP));
    match document {
        Value::Object(fields) => {
            fields.contains_key("spec") || fields.contains_key("metadata") || fields.values().any(names_group)
        }
        Value::Array(items) => items.iter().any(|item| api_version_of(item).starts_with(GROUP)),
        other => names_group(other),
    }
}

/// Returns the served kind that a misnamed object was most likely meant to have.
pub fn probably_meant<'a>(object: &Value, served: &'a [Rules]) -> Option<&'a Rules> {
    let kinds: Vec<&str> = served.iter().map(|rules| rules.resource.kind).collect();
    let kind = nearest(kind_of(object), &kinds)?;
    let of_kind = served.iter().filter(|rules| rules.resource.kind == kind);
    of_kind.max_by_key(|rules| rules.api_version == api_version_of(object))
}

fn explain_misnamed(object: &Value, served: &[Rules]) -> Diagnostic {
    let api_version = api_version_of(object);
    let kind = kind_of(object);
    let versions_where = |fits: &dyn Fn(&Rules) -> bool| {
        let mut versions: Vec<&str> =
            served.iter().filter(|rules| fits(rules)).map(|rules| &*rules.api_version).collect();
        versions.sort_unstable();
        versions.dedup();
        versions
    };
    let versions_of_kind = versions_where(&|rules| rules.resource.kind == kind);
    let in_version = served.iter().filter(|rules| rules.api_version == api_version);
    let kinds_in_version: Vec<&str> = in_version.map(|rules| rules.resource.kind).collect();
    let given = |field: &str| object.get(field).filter(|value| !value.is_null()).map(quote);

    let (field, message) = match (given("apiVersion"), given("kind")) {
        (_, None) => ("kind", "Required value".to_owned()),
        (None, _) => ("apiVersion", format!("Required value: {kind} is in {}", versions_of_kind.join(" and "))),
        (Some(given), _) if !versions_of_kind.is_empty() => {
            ("apiVersion", format!("no {kind} is served in {given}; it is in {}", versions_of_kind.join(" and ")))
        }
        (Some(given), _) if kinds_in_version.is_empty() => {
            let known = versions_where(&|_| true);
            ("apiVersion", format!("{given} is not served; {}", hint(api_version, &known)))
        }
        (_, Some(given)) => {
            let all: Vec<&str> = served.iter().map(|rules| rules.resource.kind).collect();
            let advice = match nearest(kind, &all) {
                Some(near) if nearest(kind, &kinds_in_version).is_none() => {
                    let versions_of_kind = versions_where(&|rules| rules.resource.kind == near);
                    format!("did you mean {near:?}, in {}?", versions_of_kind.join(" and "))
                }
                _ => hint(kind, &kinds_in_version).to_string(),
            };
            ("kind", format!("no kind {given} is served in {api_version}; {advice}"))
        }
    };
    Diagnostic::new(Reason::NotSupported, field, message)
}
