//! What waits for what: `dependencies`, data inputs, and values read from another instance.
//!
//! A workload and each of its traits wait separately, since a trait may feed its own workload.

use std::collections::BTreeMap;

use machinery::field::{Node, Place, Reason, shorten};

use super::Resolver;
use super::instance_names::InstanceNames;

const MAX_LISTED_STEPS: usize = 8;

/// Something that waits: a workload, a trait or a step.
pub struct Part {
    name: String,
    pub waits: Vec<(usize, Place)>,
}

impl Part {
    pub fn named(name: &str) -> Self {
        Part { name: shorten(name).into_owned(), waits: Vec::new() }
    }
}

/// Parts by the names under which others wait for them.
#[derive(Default)]
struct Names {
    instances: BTreeMap<String, usize>,
    outputs: BTreeMap<String, usize>,
}

/// Calls `visit` with each instance and then each of its traits.
fn for_each_part(instances: Node<'_>, mut visit: impl FnMut(Node<'_>, Option<(usize, Node<'_>)>)) {
    for instance in instances.items() {
        visit(instance, None);
        instance.field("traits").items().enumerate().for_each(|entry| visit(instance, Some(entry)));
    }
}

impl Resolver<'_> {
    pub(super) fn check_order(&mut self, spec: Node<'_>, instance_names: &InstanceNames) {
        let mut parts = Vec::new();
        let mut names = Names::default();
        let mut workload_parts = Vec::new();
        for_each_part(spec.field("components"), |instance, attached| {
            if attached.is_none() {
                workload_parts.push(parts.len());
            }
            let mut name = shorten(instance_names.name(workload_parts.len().saturating_sub(1))).into_owned();
            if let Some((index, _)) = attached {
                name = format!("{name}.traits[{index}]");
            }
            for output in attached.map_or(instance, |(_, entry)| entry).field("dataOutputs").items() {
                names.outputs.extend(output.field("name").as_str().map(|name| (name.to_owned(), parts.len())));
            }
            parts.push(Part { name, waits: Vec::new() });
        });
        for (name, position) in instance_names.positions() {
            names.instances.extend(workload_parts.get(position).map(|part| (name.to_owned(), *part)));
        }

        let mut unfilled = parts.iter_mut();
        for_each_part(spec.field("components"), |instance, attached| {
            let Some(part) = unfilled.next() else { return };
            match attached {
                None => {
                    for dependency in instance.field("dependencies").items() {
                        part.waits.extend(self.awaited(dependency, &names.instances, "instance"));
                    }
                    self.add_reads(instance, &names, &mut part.waits);
                }
                Some((_, entry)) => self.add_reads(entry.field("trait"), &names, &mut part.waits),
            }
            for input in attached.map_or(instance, |(_, entry)| entry).field("dataInputs").items() {
                let output = input.field("valueFrom");
                part.waits.extend(self.awaited(output.field("dataOutputName"), &names.outputs, "data output"));
            }
        });
        for scope in spec.field("scopes").items() {
            self.add_reads(scope, &names, &mut Vec::new());
        }
        self.report_cycles(&parts);
    }

    fn add_reads(&mut self, owner: Node<'_>, names: &Names, waits: &mut Vec<(usize, Place)>) {
        for spelling in ["properties", "parameterValues"] {
            for value in owner.field(spelling).items() {
                waits.extend(self.awaited(value.field("from").field("component"), &names.instances, "instance"));
            }
        }
    }

    fn awaited(&mut self, name: Node<'_>, known: &BTreeMap<String, usize>, what: &str) -> Option<(usize, Place)> {
        self.one_of(name.as_str()?, Place::of(name.path), known, ["configuration", what])
    }

    pub(super) fn one_of(
        &mut self,
        text: &str,
        place: Place,
        known: &BTreeMap<String, usize>,
        [owner, what]: [&str; 2],
    ) -> Option<(usize, Place)> {
        if text.is_empty() {
            return None;
        }
        if let Some(part) = known.get(text) {
            return Some((*part, place));
        }
        let hint = self.hint(text, |_| known.keys().cloned().collect());
        self.problems.fault(
            Reason::NotFound,
            &place,
            format_args!("this {owner} has no {what} {:?}{hint}", shorten(text)),
        );
        None
    }

    /// A depth-first search without recursion, since a chain can be as long as a body allows.
    pub(super) fn report_cycles(&mut self, parts: &[Part]) {
        #[derive(Clone, Copy)]
        enum Seen {
            No,
            AtDepth(usize),
            Done,
        }
        let mut seen = vec![Seen::No; parts.len()];
        let mut roots = 0..parts.len();
        let mut trail = Vec::<(usize, std::slice::Iter<'_, (usize, Place)>)>::new();
        loop {
            let (next, place) = match trail.last_mut().map(|(index, waits)| (*index, waits.next())) {
                Some((_, Some((next, place)))) => (*next, Some(place)),
                Some((index, None)) => {
                    seen.get_mut(index).into_iter().for_each(|state| *state = Seen::Done);
                    trail.pop();
                    continue;
                }
                None => match roots.next() {
                    Some(root) => (root, None),
                    None => return,
                },
            };
            let Some((state, part)) = seen.get_mut(next).zip(parts.get(next)) else { continue };
            match (*state, place) {
                (Seen::No, _) => {
                    *state = Seen::AtDepth(trail.len());
                    trail.push((next, part.waits.iter()));
                }
                (Seen::AtDepth(depth), Some(place)) => {
                    let cycle = trail.get(depth..).unwrap_or_default();
                    let listed = cycle.iter().take(MAX_LISTED_STEPS).filter_map(|(index, _)| parts.get(*index));
                    let cut = (cycle.len() > MAX_LISTED_STEPS).then_some("...");
                    let names: Vec<&str> = listed.map(|part| &*part.name).chain(cut).chain([&*part.name]).collect();
                    let message =
                        format_args!("closes a cycle in which each waits for the next: {}", names.join(" -> "));
                    self.problems.fault(Reason::Invalid, place, message);
                }
                _ => {}
            }
        }
    }
}
