//! The walk over a schema, and the collecting of findings.

use std::collections::HashMap;

use serde_json::Value;

use super::document::{Dialect, Document};
use super::spot::Spot;
use super::{Finding, Flaw, Keywords, MAX_FINDINGS, Outcome, is_plain, list};
use crate::budget::{Budget, Exhausted};

/// Schemas being evaluated inside one another. It allows several for each level of the deepest
/// value, ends any cycle of references, and fits a 2 MiB stack in a debug build.
const MAX_NESTING: usize = 512;
const STEPS_PER_SCHEMA: u64 = 4;
const STEPS_PER_MESSAGE: usize = 32;
const STEPS_PER_REFERENCE: usize = 16;

/// Leniency alone would turn into refusals under `not`, `oneOf` and `if`, so doubt is a third answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fails,
    /// The verdict depends on what is filled in later, or on a keyword that we do not check.
    Unsure,
    Passes,
}

/// A group of keywords.
type Rule<'a> = fn(&mut Evaluation<'a>, &'a Keywords, &Spot<'_>) -> Outcome<Verdict>;

pub struct Evaluation<'a> {
    pub document: &'a Document,
    pub budget: &'a mut Budget,
    pub findings: Vec<Finding>,
    /// Once there are this many findings, only the verdict matters.
    wanted: usize,
    nesting: usize,
    /// The target of each `$ref`, by the address of its text.
    targets: HashMap<usize, Option<&'a Value>>,
}

impl<'a> Evaluation<'a> {
    const FOR_OBJECTS: &'a [Rule<'a>] =
        &[Self::required, Self::field_count, Self::fields, Self::awaited_fields, Self::names, Self::dependencies];
    const FOR_PLAIN_OBJECTS: &'a [Rule<'a>] = &[Self::required, Self::fields, Self::awaited_fields];
    const FOR_PLAIN_LISTS: &'a [Rule<'a>] = &[Self::items];
    const FOR_LISTS: &'a [Rule<'a>] = &[Self::item_count, Self::items, Self::contains, Self::unique_items];
    const FOR_STRINGS: &'a [Rule<'a>] = &[Self::length, Self::pattern, Self::format];
    const FOR_NUMBERS: &'a [Rule<'a>] = &[Self::bounds, Self::multiple];
    const FOR_ALL: &'a [Rule<'a>] =
        &[Self::choices, Self::reference, Self::all_of, Self::any_of, Self::one_of, Self::not, Self::condition];

    pub fn new(document: &'a Document, budget: &'a mut Budget) -> Self {
        Evaluation { document, budget, findings: Vec::new(), wanted: MAX_FINDINGS, nesting: 0, targets: HashMap::new() }
    }

    pub fn is_kubernetes(&self) -> bool {
        self.document.dialect == Dialect::Kubernetes
    }

    pub fn evaluate(&mut self, schema: &'a Value, spot: &Spot<'_>) -> Outcome<Verdict> {
        self.enter()?;
        let verdict = match schema {
            _ if spot.value.is_null() && self.is_kubernetes() => Ok(Verdict::Unsure),
            Value::Object(_) if spot.value.is_null() && spot.supplied.is_some_and(|supplied| supplied.is_whole) => {
                Ok(Verdict::Unsure)
            }
            Value::Object(keywords) => self.keywords(keywords, spot),
            Value::Bool(false) => self.refuse(spot, Flaw::Invalid, || "is not allowed".to_owned()),
            _ => Ok(Verdict::Passes),
        };
        self.leave();
        verdict
    }

    fn keywords(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let is_plain = is_plain(schema);
        if !is_plain && self.is_only_reference(schema) {
            return self.reference(schema, spot);
        }
        // Whatever else is wrong with a value of the wrong type is noise.
        if self.json_type(schema, spot)? == Verdict::Fails {
            return Ok(Verdict::Fails);
        }
        let for_type = match spot.value {
            Value::Object(_) if is_plain => Self::FOR_PLAIN_OBJECTS,
            Value::Array(_) if is_plain => Self::FOR_PLAIN_LISTS,
            _ if is_plain => &[],
            Value::Object(_) => Self::FOR_OBJECTS,
            Value::Array(_) => Self::FOR_LISTS,
            Value::String(_) => Self::FOR_STRINGS,
            Value::Number(_) => Self::FOR_NUMBERS,
            _ => &[],
        };
        let mut verdict = Verdict::Passes;
        for rule in for_type.iter().chain(if is_plain { &[] } else { Self::FOR_ALL }) {
            verdict = verdict.min(rule(self, schema, spot)?);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Draft-07 ignores the siblings of `$ref`.
    pub fn is_only_reference(&self, schema: &Keywords) -> bool {
        !self.is_kubernetes() && schema.get("$ref").is_some_and(Value::is_string)
    }

    fn reference(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Some(Value::String(reference)) = schema.get("$ref") else { return Ok(Verdict::Passes) };
        match self.follow(reference)? {
            Some(target) => self.evaluate(target, spot),
            None => Ok(Verdict::Unsure),
        }
    }

    fn all_of(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let mut verdict = Verdict::Passes;
        for part in list(schema, "allOf") {
            verdict = verdict.min(self.evaluate(part, spot)?);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    pub fn follow(&mut self, reference: &'a str) -> Outcome<Option<&'a Value>> {
        if let Some(target) = self.targets.get(&reference.as_ptr().addr()) {
            return Ok(*target);
        }
        self.budget.spend_on(STEPS_PER_REFERENCE + reference.len() / 4)?;
        let found = self.document.resolve(reference);
        self.budget.spend_on_bytes(found.as_ref().map_or(0, |(place, _)| place.bytes()))?;
        let target = found.map(|(_, target)| target);
        self.targets.insert(reference.as_ptr().addr(), target);
        Ok(target)
    }

    /// Pays for one more level of recursion. An error ends the evaluation, so it needs no `leave`.
    pub fn enter(&mut self) -> Outcome<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Exhausted);
        }
        self.budget.spend(STEPS_PER_SCHEMA)
    }

    pub fn leave(&mut self) {
        self.nesting -= 1;
    }

    /// The verdict, without findings.
    pub fn test(&mut self, schema: &'a Value, spot: &Spot<'_>) -> Outcome<Verdict> {
        let wanted = std::mem::take(&mut self.wanted);
        let verdict = self.evaluate(schema, spot);
        self.wanted = wanted;
        verdict
    }

    /// Returns the first finding of a schema, without adding it to the others.
    pub fn first_finding(&mut self, schema: &'a Value, spot: &Spot<'_>) -> Outcome<Option<Finding>> {
        let wanted = std::mem::replace(&mut self.wanted, 1);
        let findings = std::mem::take(&mut self.findings);
        self.evaluate(schema, spot)?;
        self.wanted = wanted;
        Ok(std::mem::replace(&mut self.findings, findings).pop())
    }

    pub fn is_reporting(&self) -> bool {
        self.findings.len() < self.wanted
    }

    /// Whether the verdict decides a `not`, an `if` or an alternative, where passing differs from doubt.
    pub fn is_hypothetical(&self) -> bool {
        self.wanted == 0
    }

    /// Whether going on could add nothing.
    pub fn is_settled(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Fails && !self.is_reporting()
    }

    pub fn refuse(&mut self, spot: &Spot<'_>, flaw: Flaw, message: impl FnOnce() -> String) -> Outcome<Verdict> {
        if self.is_reporting() {
            let finding = Finding { at: spot.path(self.budget)?, flaw, message: message() };
            let comparisons = self.findings.len() * (1 + finding.at.len() / 8);
            self.budget.spend_on(STEPS_PER_MESSAGE + finding.message.len() / 8 + comparisons)?;
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        Ok(Verdict::Fails)
    }
}
