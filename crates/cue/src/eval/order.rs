//! The order in which a struct's fields are written out, which shows in marshalled JSON and YAML.
//!
//! Each struct that was unified into a node puts its fields in a sequence. Structs that are written one after another
//! continue the sequence, and those that are joined with `&` do not. Names that no sequence orders are sorted.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::comprehensions::Guard;
use super::node::{Context, Source};
use super::{Evaluator, Label, Node, Outcome};
use crate::program::{Declaration, Expr, Field, Position, Struct};

/// The caller's data counts as written after the template.
const AFTER_TEMPLATE: Position = Position { line: u32::MAX, column: 0 };

/// A struct that was unified into a node.
#[derive(Clone, Copy)]
pub struct StructUse<'a> {
    source: Source<'a>,
    pub guard: Option<&'a Guard<'a>>,
    pub context: Context<'a>,
}

impl<'a> StructUse<'a> {
    pub fn written(expr: &'a Expr, context: Context<'a>) -> Self {
        StructUse::data(Source::Expr(expr, None), context)
    }

    pub fn guarded(expr: &'a Expr, guard: &'a Guard<'a>, context: Context<'a>) -> Self {
        StructUse { guard: Some(guard), ..StructUse::written(expr, context) }
    }

    pub fn data(source: Source<'a>, context: Context<'a>) -> Self {
        StructUse { source, guard: None, context }
    }

    pub fn body(self) -> Option<&'a Struct> {
        if let Source::Expr(expr, _) = self.source { expr.as_struct() } else { None }
    }
}

/// The labels that one struct declares, in order.
struct Sequence<'a> {
    labels: Vec<Label<'a>>,
    position: Position,
    is_unified: bool,
    has_computed_labels: bool,
}

/// For each declaration of a field, the fields that it has given a conjunct to, with their place among the node's.
type Declared<'a> = HashMap<*const Field, Vec<(usize, Label<'a>)>>;

/// The labels, each with those that have to follow it.
type Graph<'a> = BTreeMap<Label<'a>, BTreeSet<Label<'a>>>;

impl<'a> Evaluator<'a> {
    /// Returns the regular fields of a struct, or the items of a list, in the order in which they are written out.
    pub(crate) fn ordered_members(&'a self, node: &'a Node<'a>) -> Outcome<'a, Vec<&'a Node<'a>>> {
        self.in_order(node, self.members(node)?, |_| true)
    }

    /// Sorts the members of a node. Only the structs that `counts` accepts have a say.
    pub(super) fn in_order(
        &'a self,
        node: &'a Node<'a>,
        mut members: Vec<&'a Node<'a>>,
        counts: fn(&StructUse<'a>) -> bool,
    ) -> Outcome<'a, Vec<&'a Node<'a>>> {
        if node.is_list() || members.len() < 2 {
            return Ok(members);
        }
        let mut graph = self.graph_of(self.sequences(node, counts)?)?;
        for label in members.iter().filter_map(|member| member.label) {
            graph.entry(label).or_default();
        }
        self.spend_on_entries(graph.len() + graph.values().map(BTreeSet::len).sum::<usize>())?;
        let places: HashMap<Label<'a>, usize> = sorted(&graph).into_iter().zip(0..).collect();
        members.sort_by_key(|member| member.label.and_then(|label| places.get(&label).copied()));
        Ok(members)
    }

    fn sequences(&'a self, node: &'a Node<'a>, counts: fn(&StructUse<'a>) -> bool) -> Outcome<'a, Vec<Sequence<'a>>> {
        let mut declared = Declared::new();
        for (place, child) in node.children.iter().enumerate() {
            self.spend_on_entries(child.conjuncts.len())?;
            for (field, label) in child.conjuncts.iter().filter_map(|conjunct| conjunct.field.zip(child.label)) {
                declared.entry(field).or_default().push((place, label));
            }
        }
        let mut sequences = Vec::new();
        for used in node.structs.iter().filter(counts) {
            let earliest_reference = used.context.trail.and_then(|trail| trail.first);
            for mut sequence in self.sequences_of(used, &mut declared)? {
                if let Some((reference, holder)) = earliest_reference {
                    sequence.position = reference.position;
                    sequence.is_unified |= reference.is_unified && holder.is(node);
                }
                sequences.push(sequence);
            }
        }
        sequences.sort_by_key(|sequence| (sequence.position, sequence.has_computed_labels));
        Ok(sequences)
    }

    fn sequences_of(&'a self, used: StructUse<'a>, declared: &mut Declared<'a>) -> Outcome<'a, Vec<Sequence<'a>>> {
        let of_data = |labels: Vec<Label<'a>>| {
            self.spend_on_entries(labels.len())?;
            Ok(vec![Sequence { labels, position: AFTER_TEMPLATE, is_unified: false, has_computed_labels: false }])
        };
        let (expr, body) = match used.source {
            Source::Json(json, _) => {
                return of_data(json.as_object().into_iter().flatten().map(|(name, _)| Label::Regular(name)).collect());
            }
            Source::Fields(fields) => return of_data(fields.iter().map(|(label, _)| *label).collect()),
            Source::Expr(expr, _) if let Some(body) = expr.as_struct() => (expr, body),
            _ => return Ok(Vec::new()),
        };
        let is_unified = expr.is_unified && used.context.trail.is_none();
        let Some(guard) = used.guard else {
            return Ok(vec![Sequence { is_unified, ..self.sequence(expr, body.declarations.iter(), declared)? }]);
        };
        // The plain fields of a comprehension count once, and its computed ones once for each result.
        let is_plain = |declaration: &&Declaration| matches!(declaration, Declaration::Field(..));
        let mut sequences = vec![self.sequence(expr, body.declarations.iter().filter(is_plain), declared)?];
        for _ in self.frames_of(guard).unwrap_or_default() {
            sequences.push(self.sequence(expr, body.declarations.iter().filter(|each| !is_plain(each)), declared)?);
        }
        sequences.retain(|sequence| !sequence.labels.is_empty());
        Ok(sequences)
    }

    /// A struct counts as written where its field is that the node has got last.
    fn sequence(
        &'a self,
        expr: &'a Expr,
        declarations: impl Iterator<Item = &'a Declaration>,
        declared: &mut Declared<'a>,
    ) -> Outcome<'a, Sequence<'a>> {
        let mut sequence =
            Sequence { labels: Vec::new(), position: expr.position, is_unified: false, has_computed_labels: false };
        let mut last_place = None;
        for declaration in declarations {
            self.spend_on_entries(1)?;
            let (Declaration::Field(_, field) | Declaration::Dynamic(_, field)) = declaration else { continue };
            let Some(fields) = declared.get_mut(&std::ptr::from_ref(field)).filter(|fields| !fields.is_empty()) else {
                continue;
            };
            let place = fields.last().map(|(place, _)| *place);
            if place >= last_place {
                last_place = place;
                sequence.position = field.position;
            }
            if let Declaration::Field(name, _) = declaration {
                sequence.labels.push(Label::of(name));
            } else {
                self.spend(fields.len() / 64)?;
                sequence.has_computed_labels = true;
                sequence.labels.push(fields.remove(0).1);
            }
        }
        Ok(sequence)
    }

    fn graph_of(&'a self, sequences: Vec<Sequence<'a>>) -> Outcome<'a, Graph<'a>> {
        let mut graph = Graph::new();
        let mut earlier_ends: Vec<Label<'a>> = Vec::new();
        for (batch, is_unified) in batches(sequences) {
            let mut ends = Vec::new();
            for sequence in batch {
                let mut previous = earlier_ends.clone();
                let mut own = BTreeSet::new();
                for label in sequence.labels {
                    // A field that is declared again keeps its place, unless `&` brings the two declarations together.
                    if !own.insert(label) || (!is_unified && graph.contains_key(&label)) {
                        continue;
                    }
                    graph.entry(label).or_default();
                    self.spend(previous.len())?;
                    for before in std::mem::replace(&mut previous, vec![label]) {
                        graph.entry(before).or_default().insert(label);
                    }
                }
                self.spend_on_entries(previous.len())?;
                ends.extend(previous);
            }
            ends.sort();
            ends.dedup();
            earlier_ends = ends;
        }
        Ok(graph)
    }
}

/// Groups the sequences that are in no order with each other: those that come from one reference, and neighbours that
/// are operands of `&`. Each batch says whether it is such a group.
fn batches(sequences: Vec<Sequence<'_>>) -> Vec<(Vec<Sequence<'_>>, bool)> {
    let mut by_position: Vec<Vec<Sequence<'_>>> = Vec::new();
    for sequence in sequences {
        let belongs = |batch: &&mut Vec<Sequence<'_>>| {
            !sequence.has_computed_labels && batch.first().is_some_and(|first| first.position == sequence.position)
        };
        match by_position.last_mut().filter(belongs) {
            Some(batch) => batch.push(sequence),
            None => by_position.push(vec![sequence]),
        }
    }
    let mut batches: Vec<(Vec<Sequence<'_>>, bool)> = Vec::new();
    for batch in by_position {
        let is_unified = batch.len() > 1 || batch.iter().any(|sequence| sequence.is_unified);
        match batches.last_mut() {
            Some((earlier, true)) if is_unified => earlier.extend(batch),
            _ => batches.push((batch, is_unified)),
        }
    }
    batches
}

/// Sorts the labels so that each comes before its successors, and otherwise by name. The labels of a cycle are sorted
/// by name and stay together.
fn sorted<'a>(graph: &Graph<'a>) -> Vec<Label<'a>> {
    let component_of = components(graph);
    let name = |label: Label<'a>| (label.text(), label);
    let mut members = HashMap::<usize, Vec<_>>::new();
    let mut waiting_for = HashMap::<usize, usize>::new();
    let mut successors = HashMap::<usize, Vec<usize>>::new();
    for (label, following) in graph {
        let Some(&own) = component_of.get(label) else { continue };
        members.entry(own).or_default().push(name(*label));
        for &other in following.iter().filter_map(|each| component_of.get(each)).filter(|other| **other != own) {
            *waiting_for.entry(other).or_default() += 1;
            successors.entry(own).or_default().push(other);
        }
    }
    members.values_mut().for_each(|labels| labels.sort());
    let is_ready = |(component, _): &(&usize, _)| !waiting_for.contains_key(component);
    let mut ready: BTreeSet<_> =
        members.iter().filter(is_ready).map(|(component, labels)| (labels, *component)).collect();
    let mut order = Vec::new();
    while let Some((labels, component)) = ready.pop_first() {
        order.extend(labels.iter().map(|(_, label)| *label));
        for next in successors.remove(&component).unwrap_or_default() {
            let count = waiting_for.entry(next).or_insert(1);
            *count -= 1;
            ready.extend(members.get(&next).filter(|_| *count == 0).map(|labels| (labels, next)));
        }
    }
    order
}

/// Numbers the strongly connected components, by Kosaraju's two searches.
fn components<'a>(graph: &Graph<'a>) -> HashMap<Label<'a>, usize> {
    let mut predecessors = HashMap::<Label<'a>, Vec<Label<'a>>>::new();
    let mut finished = Vec::new();
    let mut seen = BTreeSet::new();
    let mut stack: Vec<(Label<'a>, bool)> = graph.keys().map(|label| (*label, false)).collect();
    while let Some((label, is_finished)) = stack.pop() {
        if is_finished {
            finished.push(label);
        } else if seen.insert(label) {
            stack.push((label, true));
            for next in graph.get(&label).into_iter().flatten() {
                predecessors.entry(*next).or_default().push(label);
                stack.push((*next, false));
            }
        }
    }
    let mut component_of = HashMap::new();
    for (component, root) in finished.into_iter().rev().enumerate() {
        let mut stack = vec![root];
        while let Some(label) = stack.pop() {
            if let std::collections::hash_map::Entry::Vacant(unassigned) = component_of.entry(label) {
                unassigned.insert(component);
                stack.extend(predecessors.get(&label).into_iter().flatten());
            }
        }
    }
    component_of
}
