//! Turns a value into JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use machinery::decode::footprint;
use machinery::field::Step;
use serde_json::{Map, Value as Json};

use super::node::InputPath;
use super::{Atom, Evaluator, FailureKind, Input, Label, Node, Outcome, Problem, Strictness, Term};
use crate::program::Presence;

/// A value as JSON.
#[derive(Clone, Debug, Default)]
pub struct Exported {
    /// A field whose value is unknown is left out, and such an item is null.
    pub value: Json,
    /// The places that depend on values which arrive at run time. A struct among them may get more fields.
    pub unknown: Vec<Vec<Step>>,
    /// The places whose values came from the caller's JSON. What is inside one of them came from inside its input,
    /// unless it is listed later.
    pub inputs: Vec<(Vec<Step>, Input)>,
}

#[derive(Default)]
struct Export<'a> {
    path: Vec<Label<'a>>,
    /// The input of the struct or list whose members are being exported.
    outer_input: Option<&'a InputPath<'a>>,
    result: Exported,
}

impl<'a> Evaluator<'a> {
    pub(super) fn export(&'a self, node: &'a Node<'a>) -> Outcome<'a, Exported> {
        self.validate(node, Strictness::NoFaults)?;
        let mut export = Export::default();
        let value = self.export_node(node, &mut export)?.unwrap_or_default();
        Ok(Exported { value, ..export.result })
    }

    fn path_of(&'a self, export: &Export<'a>) -> Outcome<'a, Vec<Step>> {
        self.spend_on_bytes(export.path.iter().map(|label| 2 * (size_of::<Step>() + label.text().len())).sum())?;
        Ok(export.path.iter().map(|label| label.to_step()).collect())
    }

    fn note_unknown(&'a self, export: &mut Export<'a>) -> Outcome<'a, ()> {
        let path = self.path_of(export)?;
        if export.result.unknown.last() != Some(&path) {
            export.result.unknown.push(path);
        }
        Ok(())
    }

    fn note_input(&'a self, input: &'a InputPath<'a>, export: &mut Export<'a>) -> Outcome<'a, ()> {
        let follows_from_outer = input
            .parent
            .zip(export.outer_input)
            .is_some_and(|((parent, label), outer)| std::ptr::eq(parent, outer) && export.path.last() == Some(&label));
        if !follows_from_outer {
            let path = self.path_of(export)?;
            let input = input.to_input();
            self.spend_on_bytes(
                input.path.iter().map(|step| if let Step::Field(name) = step { name.len() } else { 0 }).sum(),
            )?;
            export.result.inputs.push((path, input));
        }
        Ok(())
    }

    fn export_node(&'a self, node: &'a Node<'a>, export: &mut Export<'a>) -> Outcome<'a, Option<Json>> {
        let _level = self.descend()?;
        let chosen = self.chosen(node)?;
        if let Some(input) = chosen.input.get() {
            self.note_input(input, export)?;
        }
        match chosen.failure() {
            Some(failure) if failure.kind != FailureKind::Unknown => return Err(failure),
            Some(_) => {
                self.note_unknown(export)?;
                if !chosen.is_struct() || !chosen.disjunctions.is_empty() {
                    return Ok(None);
                }
            }
            None => {
                if let Term::Atom(atom) =
                    self.at(chosen, chosen.position.get(), || self.concrete(Term::Node(chosen)))?
                {
                    return self.at(chosen, chosen.position.get(), || self.export_atom(atom)).map(Some);
                }
            }
        }
        let unknown_before = export.result.unknown.len();
        let value = self.export_members(chosen, export)?;
        if export.result.unknown.len() == unknown_before && chosen.failure().is_none() {
            self.check_container(chosen, Strictness::Concrete)?;
        }
        Ok(Some(value))
    }

    fn export_members(&'a self, node: &'a Node<'a>, export: &mut Export<'a>) -> Outcome<'a, Json> {
        self.spend_on_bytes(footprint::MAP)?;
        let mut fields = Map::new();
        let mut items = Vec::new();
        for child in node.children.iter() {
            let Some(label) = child.label.filter(|label| label.is_data()) else { continue };
            self.spend_on_bytes(footprint::MEMBER + label.text().len())?;
            match self.presence(child) {
                Ok(Presence::Regular) => {}
                Ok(Presence::Required) => return Err(self.fail_at(child, Problem::Required)),
                Ok(Presence::Optional | Presence::Absent) => continue,
                Err(failure) if failure.kind == FailureKind::Unknown => {
                    self.note_unknown(export)?;
                    continue;
                }
                Err(failure) => return Err(failure),
            }
            export.path.push(label);
            export.outer_input = node.input.get();
            let value = self.export_node(child, export)?;
            export.path.pop();
            match label {
                Label::Index(_) => items.push(value.unwrap_or_default()),
                _ => fields.extend(value.map(|value| (label.text().to_owned(), value))),
            }
        }
        Ok(if node.is_list() { items.into() } else { fields.into() })
    }

    pub(super) fn export_atom(&'a self, atom: Atom<'a>) -> Outcome<'a, Json> {
        self.spend_on_bytes(atom.size())?;
        Ok(match atom {
            Atom::Null => Json::Null,
            Atom::Bool(truth) => truth.into(),
            Atom::Number(number) => {
                number.to_json().ok_or_else(|| self.fail(Problem::Unsupported("a number beyond JSON's range")))?.into()
            }
            Atom::String(text) => text.into(),
            Atom::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        })
    }
}
