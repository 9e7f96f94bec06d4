//! Checks of the start order, which comes from `dependencies`, data inputs, and values read from another instance.
//!
//! A workload and each of its traits wait separately, since a trait may feed its own workload.

use std::collections::BTreeMap;

use machinery::field::{Node, Place, Reason, shorten};

use super::Resolver;
use super::instance_names::InstanceNames;

const MAX_LISTED_WAITERS: usize = 8;

/// Something that waits: a workload, a trait or a step.
pub struct Waiter {
    name: String,
    /// The index of each waiter that this one waits for, with the field that says so.
    pub waits: Vec<(usize, Place)>,
}

impl Waiter {
    /// Returns a waiter that waits for nothing yet.
    pub fn named(name: &str) -> Self {
        Waiter { name: shorten(name).into_owned(), waits: Vec::new() }
    }
}

/// The indexes of waiters, by the names under which others wait for them.
#[derive(Default)]
struct Names {
    instances: BTreeMap<String, usize>,
    outputs: BTreeMap<String, usize>,
}

/// Calls `visit` with each instance and then each of its traits.
fn for_each_waiter(instances: Node<'_>, mut visit: impl FnMut(Node<'_>, Option<(usize, Node<'_>)>)) {
    for instance in instances.items() {
        visit(instance, None);
        instance.field("traits").items().enumerate().for_each(|entry| visit(instance, Some(entry)));
    }
}

impl Resolver<'_> {
    /// Reports waits for instances or data outputs that do not exist, and cycles of waits.
    pub(super) fn check_order(&mut self, spec: Node<'_>, instance_names: &InstanceNames) {
        let mut waiters = Vec::new();
        let mut names = Names::default();
        let mut workload_waiters = Vec::new();
        for_each_waiter(spec.field("components"), |instance, attached| {
            if attached.is_none() {
                workload_waiters.push(waiters.len());
            }
            let mut name = shorten(instance_names.name(workload_waiters.len().saturating_sub(1))).into_owned();
            if let Some((index, _)) = attached {
                name = format!("{name}.traits[{index}]");
            }
            for output in attached.map_or(instance, |(_, entry)| entry).field("dataOutputs").items() {
                names.outputs.extend(output.field("name").as_str().map(|name| (name.to_owned(), waiters.len())));
            }
            waiters.push(Waiter { name, waits: Vec::new() });
        });
        for (name, position) in instance_names.positions() {
            names.instances.extend(workload_waiters.get(position).map(|waiter| (name.to_owned(), *waiter)));
        }

        let mut unfilled = waiters.iter_mut();
        for_each_waiter(spec.field("components"), |instance, attached| {
            let Some(waiter) = unfilled.next() else { return };
            match attached {
                None => {
                    for dependency in instance.field("dependencies").items() {
                        waiter.waits.extend(self.awaited(dependency, &names.instances, "instance"));
                    }
                    self.add_reads(instance, &names, &mut waiter.waits);
                }
                Some((_, entry)) => self.add_reads(entry.field("trait"), &names, &mut waiter.waits),
            }
            for input in attached.map_or(instance, |(_, entry)| entry).field("dataInputs").items() {
                let output = input.field("valueFrom");
                waiter.waits.extend(self.awaited(output.field("dataOutputName"), &names.outputs, "data output"));
            }
        });
        for scope in spec.field("scopes").items() {
            self.add_reads(scope, &names, &mut Vec::new());
        }
        self.report_cycles(&waiters);
    }

    fn add_reads(&mut self, owner: Node<'_>, names: &Names, waits: &mut Vec<(usize, Place)>) {
        for spelling in ["properties", "parameterValues"] {
            for value in owner.field(spelling).items() {
                waits.extend(self.awaited(value.field("from").field("component"), &names.instances, "instance"));
            }
        }
    }

    fn awaited(&mut self, name: Node<'_>, known: &BTreeMap<String, usize>, what: &str) -> Option<(usize, Place)> {
        self.find_awaited(name.as_str()?, Place::of(name.path), known, ["configuration", what])
    }

    /// Returns the index of the waiter that `text` names, with `place`. An unknown name is reported as a fault.
    pub(super) fn find_awaited(
        &mut self,
        text: &str,
        place: Place,
        known: &BTreeMap<String, usize>,
        [owner, what]: [&str; 2],
    ) -> Option<(usize, Place)> {
        if text.is_empty() {
            return None;
        }
        if let Some(waiter) = known.get(text) {
            return Some((*waiter, place));
        }
        let hint = self.hint(text, |_| known.keys().cloned().collect());
        self.problems.fault(
            Reason::NotFound,
            &place,
            format_args!("this {owner} has no {what} {:?}{hint}", shorten(text)),
        );
        None
    }

    /// Reports the cycles among the waiters. The depth-first search has no recursion, since a chain can be as long as a
    /// request body allows.
    pub(super) fn report_cycles(&mut self, waiters: &[Waiter]) {
        #[derive(Clone, Copy)]
        enum Seen {
            No,
            AtDepth(usize),
            Done,
        }
        let mut seen = vec![Seen::No; waiters.len()];
        let mut roots = 0..waiters.len();
        let mut stack = Vec::<(usize, std::slice::Iter<'_, (usize, Place)>)>::new();
        loop {
            let (next, place) = match stack.last_mut().map(|(index, waits)| (*index, waits.next())) {
                Some((_, Some((next, place)))) => (*next, Some(place)),
                Some((index, None)) => {
                    if let Some(state) = seen.get_mut(index) {
                        *state = Seen::Done;
                    }
                    stack.pop();
                    continue;
                }
                None => match roots.next() {
                    Some(root) => (root, None),
                    None => return,
                },
            };
            let Some((state, waiter)) = seen.get_mut(next).zip(waiters.get(next)) else { continue };
            match (*state, place) {
                (Seen::No, _) => {
                    *state = Seen::AtDepth(stack.len());
                    stack.push((next, waiter.waits.iter()));
                }
                (Seen::AtDepth(depth), Some(place)) => {
                    let cycle = stack.get(depth..).unwrap_or_default();
                    let listed = cycle.iter().take(MAX_LISTED_WAITERS).filter_map(|(index, _)| waiters.get(*index));
                    let cut = (cycle.len() > MAX_LISTED_WAITERS).then_some("...");
                    let names: Vec<&str> =
                        listed.map(|waiter| &*waiter.name).chain(cut).chain([&*waiter.name]).collect();
                    let message =
                        format_args!("closes a cycle in which each waits for the next: {}", names.join(" -> "));
                    self.problems.fault(Reason::Invalid, place, message);
                }
                _ => {}
            }
        }
    }
}
