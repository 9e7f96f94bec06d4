//! The instance that a Component has as its workload, before any configuration has completed it.

use machinery::field::{Diagnostic, Faults, FieldPath, Reason, Step};
use machinery::json::{items, kind_of, text};
use machinery::metadata;
use oam::field_path;
use packages::instance::{PLURAL, is_instance};
use packages::resource::GROUP;
use serde_json::{Value, json};

/// Returns the instance, if the object is a Component that embeds one.
pub fn instance_of(component: &Value) -> Option<Value> {
    let workload = component.pointer("/spec/workload").filter(|_| kind_of(component) == "Component")?;
    let is_short_form = text(workload, "/type").split_once('.') == Some((PLURAL, GROUP));
    let [name, namespace] = ["name", "namespace"].map(|field| metadata::text(component, field));
    (is_instance(workload) || is_short_form)
        .then(|| json!({"metadata": {"name": name, "namespace": namespace}, "spec": workload.get("spec")}))
}

/// Turns what the check of that instance has found into warnings about the component. None refuses it, because a
/// configuration may set other values, and may see other packages.
pub fn warnings(component: &Value, mut found: Faults) -> Vec<Diagnostic> {
    let paths = items(component, "/spec/parameters").iter().flat_map(|parameter| items(parameter, "/fieldPaths"));
    let set_later: Vec<Vec<Step>> = paths.filter_map(|path| field_path::parse(path.as_str()?).ok()).collect();
    let is_certain = |each: &Diagnostic| {
        each.reason != Reason::Required && !set_later.iter().any(|path| each.field().steps().starts_with(path))
    };
    let in_workload = |each: Diagnostic| {
        Diagnostic::warning(FieldPath::from("spec.workload").join(each.field().clone()), each.message)
    };
    let advice = found.drain_warnings();
    found.into_vec().into_iter().filter(is_certain).chain(advice).map(in_workload).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_is_not_warned_of_what_a_configuration_can_set() {
        let spec = json!({"workload": {"type": "serviceinstances.packages.oam.dev"}, "parameters": [{"fieldPaths": ["spec.version"]}]});
        let component = json!({"kind": "Component", "spec": spec});
        assert!(instance_of(&component).is_some());
        let mut found = Faults::default();
        found.forbidden("spec.version", "");
        found.required("spec.values.user", "");
        found.forbidden("spec.values.size", "");
        found.warn("spec.values.sise", "");
        let fields = Vec::from_iter(warnings(&component, found).iter().map(Diagnostic::field_text));
        assert_eq!(fields, ["spec.workload.spec.values.size", "spec.workload.spec.values.sise"]);
    }
}
