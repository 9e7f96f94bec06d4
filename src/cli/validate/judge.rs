//! Judging every object against all the others, so that their order does not matter.

use std::collections::HashMap;

use serde_json::Value;

use super::InputFlags;
use super::inventory::{Inventory, Item, Standing};
use super::report::{Report, Severity};
use super::schemas::GivenKinds;
use crate::cli::Failure;
use crate::machinery::field::Faults;
use crate::machinery::metadata;
use crate::oam::resolve::{self, FixedLibrary, Strictness};
use crate::registry::Remark;

pub fn judge(inventory: Inventory<'_>, flags: &InputFlags, report: &mut Report) -> Result<Cluster, Failure> {
    let Inventory { mut objects, mut presumed, mut namespaces, mut crds, mut openapi, .. } = inventory;
    rank(&mut objects);
    presumed.sort_by_cached_key(Value::to_string);
    rank(&mut namespaces);
    rank(&mut crds);
    rank(&mut openapi);
    report_namesakes(&objects, Repeats::Refused, report);
    report_namesakes(&namespaces, Repeats::AllowedIfEqual, report);
    report_namesakes(&crds, Repeats::AllowedIfEqual, report);

    let [of_openapi, of_crds] = [openapi, crds].map(|items| items.into_iter().flat_map(|item| item.payload));
    let inputs = objects.iter().filter(|object| object.standing == Standing::Input).map(|object| &object.substance);
    let configurations = inputs.filter(|object| resolve::kind_of(object) == resolve::CONFIGURATION).cloned().collect();
    let stored = objects.iter_mut().map(|object| object.substance.take());
    let platforms = flags.platform.namespaces();
    let cluster = Cluster {
        library: FixedLibrary::new(platforms, flags.platform.built_ins()?.into_iter().chain(presumed).chain(stored)),
        kinds: GivenKinds::new(of_openapi, of_crds),
        labels: namespaces.into_iter().map(|item| (item.subject.label.name, item.substance)).collect(),
        strictness: flags.strictness(),
        configurations,
    };
    for Item { subject, standing, payload, .. } in objects {
        let verdict = payload.finish(|object, faults| cluster.check_relations(object, faults));
        for fault in verdict.faults {
            report.remark(Severity::Error, &subject, fault);
        }
        // What is installed has had its warnings.
        for warning in verdict.warnings.into_iter().filter(|_| standing == Standing::Input) {
            report.remark(Severity::Warning, &subject, warning);
        }
    }
    Ok(cluster)
}

/// Puts namesakes side by side, and last the one that counts.
fn rank<T>(items: &mut [Item<T>]) {
    items.sort_by_cached_key(|Item { subject, standing, substance, .. }| {
        let label = &subject.label;
        (*standing, label.kind.clone(), label.namespace.clone(), label.name.clone(), substance.to_string())
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeats {
    Refused,
    /// Applications often bring their own copy of a Namespace or a CRD.
    AllowedIfEqual,
}

fn report_namesakes<T>(ranked: &[Item<T>], repeats: Repeats, report: &mut Report) {
    let are_namesakes =
        |a: &Item<T>, b: &Item<T>| a.standing == b.standing && a.subject.label.is_namesake(&b.subject.label);
    for group in ranked.chunk_by(are_namesakes) {
        let ([first, .., last], name) = (group, "metadata.name") else { continue };
        if repeats == Repeats::AllowedIfEqual && first.substance == last.substance {
            continue;
        }
        for item in group {
            let is_like_first =
                std::ptr::eq(item, first) || (first.substance != last.substance && item.substance == first.substance);
            let other = if is_like_first { last } else { first }.subject.origin.value(name);
            let how = if repeats == Repeats::Refused { "" } else { ", differently," };
            let message = format!("this object is also defined{how} at {other}");
            report.remark(Severity::Error, &item.subject, Remark::new(name, message));
        }
    }
}

/// What a server would know, had it all the objects.
pub struct Cluster {
    pub library: FixedLibrary,
    /// Those among the inputs, by namespace and name.
    pub configurations: Vec<Value>,
    pub kinds: GivenKinds,
    /// The label that sets the strictness of each namespace that is among the files.
    labels: HashMap<String, Value>,
    /// That of the other namespaces.
    strictness: Strictness,
}

impl Cluster {
    fn check_relations(&self, object: &Value, faults: &mut Faults) {
        let problems = resolve::review(object, None, &self.library, &self.kinds);
        let label = self.labels.get(metadata::text(object, "namespace")).map(Value::as_str);
        let label = label.filter(|_| problems.depend_on_strictness());
        let strictness = label.map_or(self.strictness, |label| Strictness::of_label(label, faults));
        problems.settle(strictness, faults);
    }
}
