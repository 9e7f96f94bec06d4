//! The resolver, against the built-ins and a small platform.

mod changes;
mod components;
mod configurations;
mod costs;
mod kubevela;

use machinery::encoded::Encoded;
use machinery::json_schema::JsonSchema;
use machinery::kinds::{KnownKinds, ServedKind};
use serde_json::json;

use super::*;
use crate::built_in;
use crate::tests::{write, yaml};

pub fn kinds() -> KnownKinds {
    let mut kinds = own_kinds();
    let deployment =
        "{type: object, required: [containers], properties: {replicas: {type: integer}, containers: {type: array,
        items: {type: object, required: [name], properties: {name: {type: string}, image: {type: string}}}}}}";
    let canary =
        "{type: object, required: [target, weight], properties: {target: {type: object}, weight: {type: integer}}}";
    for (api_version, kind, plural, spec) in
        [("apps/v1", "Deployment", "deployments", deployment), ("example.com/v1", "Canary", "canaries", canary)]
    {
        let schema = json!({"properties": {"apiVersion": {}, "kind": {}, "metadata": {}, "spec": yaml(spec)}});
        let [api_version, kind, plural] = [api_version, kind, plural].map(str::to_owned);
        kinds.add(ServedKind {
            api_version,
            kind,
            plural,
            is_namespaced: true,
            schema: JsonSchema::kubernetes(schema),
        });
    }
    kinds
}

/// Turns an entry in the notation of platform.yaml into the object that a write would store.
pub fn stored(entry: &Value) -> Value {
    let (version, kind) = entry["kind"].as_str().unwrap().split_once('.').unwrap();
    let metadata = json!({"name": entry["name"], "namespace": entry["namespace"].as_str().unwrap_or("team"), "labels": entry["labels"]});
    let written = write(
        json!({"apiVersion": format!("core.oam.dev/{version}"), "kind": kind, "metadata": metadata, "spec": entry["spec"]}),
    );
    assert_eq!(written.faults, [""; 0], "{entry}");
    let (_, excerpt) =
        Encoded::with_excerpt("".into(), 0, written.object.to_string().as_bytes(), MENTIONING_FIELDS).unwrap();
    assert_eq!(mentions(&excerpt), mentions(&written.object), "the store would index it wrongly: {entry}");
    written.object
}

/// `more` is the inside of a YAML list of entries, which replace the entries of the same name.
pub fn library(more: &str) -> FixedLibrary {
    let entries = [yaml(include_str!("platform.yaml")), yaml(&format!("[{more}]"))];
    let objects = entries.iter().flat_map(|list| list.as_array().unwrap()).map(stored);
    FixedLibrary::new(
        vec!["oam-system".to_owned()],
        built_in::definitions("oam-system").unwrap().into_iter().chain(objects),
    )
}

pub fn subject(kind: &str, spec: &str) -> Value {
    stored(&yaml(&format!("{{kind: {kind}, name: subject, spec: {{{spec}}}}}")))
}

pub fn review(object: &Value, old: Option<&Value>, library: &dyn Library, kinds: &dyn Kinds) -> Problems {
    try_review(object, old, library, kinds, &mut Budget::new(FULL_BUDGET)).unwrap_or_else(too_much_work)
}

pub fn lines(problems: &Problems) -> Vec<String> {
    let mark = |severity| match severity {
        Severity::Fault | Severity::Mismatch => "",
        Severity::UnknownCapability => "capability ",
        Severity::MissingReference | Severity::UndefinedKind => "reference ",
        Severity::Unrunnable => "unrunnable ",
        Severity::Tolerated => "tolerated ",
        Severity::Undeclared => "undeclared ",
        Severity::Misspelt => "misspelt ",
        Severity::Warning => "warning ",
    };
    problems.iter().map(|problem| format!("{}{}", mark(problem.severity), problem.diagnostic)).collect()
}

/// Puts each case in place of the `@` in `template`. Its problems, without `prefix` in their paths,
/// must start with the lines of its expectation.
#[track_caller]
fn assert_cases(library: &FixedLibrary, kind: &str, template: &str, prefix: &str, cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for (case, expected) in cases {
        let found = lines(&review(&subject(kind, &template.replace('@', case)), None, library, &kinds()));
        let fits = |(found, expected): (&String, &str)| found.replacen(prefix, "", 1).starts_with(expected.trim());
        if found.len() != expected.lines().count() || !found.iter().zip(expected.lines()).all(fits) {
            failures.push(format!("{case}\nexpected: {expected}\n     got: {found:#?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
