//! Descriptors, which choose the widgets of a form. The schema makes the form, so their faults only warn.

use machinery::field::{FieldPath, Step, quote, shorten};
use machinery::hint::nearest;
use serde::Serialize;
use serde_json::Value;

use crate::crd::PRESERVE_UNKNOWN;
use crate::document::{Document, Reader, at, listed, text, texts};
use crate::finding::Severity;
use crate::{field_path, shapes};

const URN_PREFIX: &str = "urn:alm:descriptor:";
/// The known widgets, after the prefix. Each may be followed by a colon and arguments.
const WIDGETS: [&str; 31] = [
    "com.huawei.ui",
    "com.tectonic.ui:advanced",
    "com.tectonic.ui:arrayFieldGroup",
    "com.tectonic.ui:booleanSwitch",
    "com.tectonic.ui:checkbox",
    "com.tectonic.ui:endpointList",
    "com.tectonic.ui:fieldDependency",
    "com.tectonic.ui:fieldGroup",
    "com.tectonic.ui:hidden",
    "com.tectonic.ui:hwDnatElbAccess",
    "com.tectonic.ui:imagePullPolicy",
    "com.tectonic.ui:label",
    "com.tectonic.ui:namespaceSelector",
    "com.tectonic.ui:nodeAffinity",
    "com.tectonic.ui:number",
    "com.tectonic.ui:password",
    "com.tectonic.ui:podAffinity",
    "com.tectonic.ui:podAntiAffinity",
    "com.tectonic.ui:podCount",
    "com.tectonic.ui:podStatuses",
    "com.tectonic.ui:resourceRequirements",
    "com.tectonic.ui:select",
    "com.tectonic.ui:selector",
    "com.tectonic.ui:text",
    "com.tectonic.ui:updateStrategy",
    "io.kubernetes",
    "io.kubernetes.conditions",
    "io.kubernetes.phase",
    "org.w3:link",
    "prometheusEndpoint",
    "text",
];
/// Looking for the nearest widget is slow, so only this many unknown ones of a CSD are reported.
const MAX_UNKNOWN_WIDGETS: usize = 20;

/// The descriptors of one kind, in the author's order. It serializes as the specification writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Descriptors {
    pub spec: Vec<Descriptor>,
    pub status: Vec<Descriptor>,
}

/// How to show one field.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    /// A dotted path that starts below `spec` or `status`. It may lead to no field.
    pub path: String,
    pub display_name: String,
    pub description: String,
    /// The URNs of the widgets, known or not.
    #[serde(rename = "x-descriptors")]
    pub widgets: Vec<String>,
    /// The platforms to which it is restricted, if any.
    #[serde(rename = "restriction", skip_serializing_if = "Vec::is_empty", serialize_with = "restriction")]
    pub scenes: Vec<String>,
}

fn restriction<S: serde::Serializer>(scenes: &[String], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map([("scenes", scenes)])
}

/// Reads the descriptors of a CSD. Their paths are looked up in `schema`, which is that of a whole object.
pub fn read(reader: &mut Reader, document: &Document, schema: Option<&Value>) -> Descriptors {
    let given = at(&document.value, "/spec/descriptors");
    reader.check_part(document, &"spec.descriptors".into(), given, &shapes::DESCRIPTORS, Severity::Warning);
    let mut unknown_widgets = 0;
    let mut read_list = |list, part: &str| {
        let mut descriptors = Vec::new();
        for (place, entry) in listed(&document.value, list) {
            let Some(path) = read_path(reader, document, &place, at(entry, "/path")) else { continue };
            let steps = field_path::parse(&path).map(|steps| [vec![Step::Field(part.to_owned())], steps].concat());
            if !steps.is_some_and(|steps| schema.is_none_or(|schema| may_have(schema, &steps))) {
                let outside =
                    format_args!("there is no field {part}.{}, so the descriptor does nothing", shorten(&path));
                reader.warn(document, place.clone().field("path"), outside);
            }
            let widgets = texts(entry, "/x-descriptors");
            for urn in widgets.iter().filter(|urn| !is_known(urn)).take(MAX_UNKNOWN_WIDGETS - unknown_widgets) {
                unknown_widgets += 1;
                let near = nearest(urn.trim_start_matches(URN_PREFIX), &WIDGETS);
                let advice = near.map(|widget| format!("; did you mean \"{URN_PREFIX}{widget}\"?")).unwrap_or_default();
                let unknown = format_args!("unknown widget {:?}{advice}", shorten(urn));
                reader.warn(document, place.clone().field("x-descriptors"), unknown);
            }
            descriptors.push(Descriptor {
                path,
                display_name: text(entry, "/displayName").to_owned(),
                description: text(entry, "/description").to_owned(),
                widgets,
                scenes: texts(entry, "/restriction/scenes"),
            });
        }
        descriptors
    };
    Descriptors {
        spec: read_list("spec.descriptors.spec", "spec"),
        status: read_list("spec.descriptors.status", "status"),
    }
}

fn read_path(reader: &mut Reader, document: &Document, place: &FieldPath, given: &Value) -> Option<String> {
    let mut warn = |message: String| reader.warn(document, place.clone().field("path"), message);
    match given {
        Value::String(path) => Some(path.clone()),
        Value::Null => None,
        // The specification's examples write `path: {kafka.replicas}`.
        Value::Object(fields) if fields.len() == 1 && fields.values().all(Value::is_null) => {
            warn("remove the braces, which make this a map to YAML".to_owned());
            fields.keys().next().cloned()
        }
        other => {
            warn(format!("must be a dotted path, not {}", quote(other)));
            None
        }
    }
}

fn is_known(urn: &str) -> bool {
    let is = |name: &str, widget: &str| {
        name.strip_prefix(widget).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    };
    urn.strip_prefix(URN_PREFIX).is_some_and(|name| WIDGETS.iter().any(|widget| is(name, widget)))
}

/// Whether an object that fits a CRD's schema can have a value at a path.
fn may_have(schema: &Value, steps: &[Step]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return true };
    let inner = match (step, schema.get("items")) {
        (Step::Index(_), items) => items,
        // Generators of descriptors leave out the index of a list.
        (Step::Field(_), Some(items)) => return may_have(items, steps),
        (Step::Field(name), None) => at(schema, "/properties").get(name).or(schema.get("additionalProperties")),
    };
    match inner {
        Some(inner) => !inner.is_object() || may_have(inner, rest),
        None => schema.get(PRESERVE_UNKNOWN) == Some(&Value::Bool(true)),
    }
}
