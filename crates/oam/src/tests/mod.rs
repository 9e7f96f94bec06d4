//! The kinds, tested as the write path uses them.

mod declarations;
mod defaults;
mod fuzz;
mod v1alpha1;
mod v1alpha2;
mod v1beta1;

use std::sync::LazyLock;

use machinery::decode;
use machinery::field::{Faults, Node};
use machinery::resource::{Resource, Version};
use machinery::schema::Nulls;
use serde_json::{Value, json};

static RESOURCES: LazyLock<&[Resource]> = LazyLock::new(|| super::resources().unwrap());

/// What a write makes of an object.
#[derive(Debug)]
pub struct Written {
    pub object: Value,
    /// The faults as `path: message`, with unknown fields first.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
}

fn find(object: &Value) -> Option<(&'static Resource, &'static Version)> {
    let resource = RESOURCES.iter().find(|resource| object["kind"] == resource.kind)?;
    let version =
        resource.versions.iter().find(|version| object["apiVersion"] == resource.api_version(version.name))?;
    Some((resource, version))
}

pub fn write(mut object: Value) -> Written {
    let (_, version) = find(&object).unwrap();
    let unknown = version.schema.prune(&mut object, Nulls::Drop);
    version.schema.apply_defaults(&mut object);
    (version.strategy.prepare)(&mut object);
    let mut faults = Faults::default();
    version.schema.validate(Node::root(&object), &mut faults);
    (version.strategy.validate)(Node::root(&object), &mut faults);
    faults.refuse_undeclared();
    let warnings =
        faults.drain_warnings().iter().map(|warning| format!("{}: {}", warning.field(), warning.message)).collect();
    let unknown = unknown.iter().map(|path| format!("{path}: unknown field"));
    Written { object, faults: unknown.chain(faults.into_vec().iter().map(ToString::to_string)).collect(), warnings }
}

pub fn yaml(text: &str) -> Value {
    decode::yaml(text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error:?}")).value
}

/// `kind` is as in `v1alpha1.Trait`, and `spec` is the inside of a YAML flow mapping.
pub fn object(kind: &str, spec: &str) -> Value {
    let (version, kind) = kind.split_once('.').unwrap();
    let spec = yaml(&format!("{{{spec}}}"));
    json!({"apiVersion": format!("core.oam.dev/{version}"), "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

/// Puts each case in place of the `@` in `template`. With an empty expectation it must be accepted;
/// otherwise it must have just one fault, which starts with `prefix` and the expectation.
#[track_caller]
fn assert_cases(kind: &str, template: &str, prefix: &str, cases: &[(&str, &str)]) {
    for (case, expected) in cases {
        let faults = write(object(kind, &template.replace('@', case))).faults;
        let as_expected = match faults.as_slice() {
            [] => expected.is_empty(),
            [fault] => !expected.is_empty() && fault.starts_with(&format!("{prefix}{expected}")),
            _ => false,
        };
        assert!(as_expected, "{kind} with {case}\nexpected: {expected}\n     got: {faults:#?}");
    }
}
