//! The walk over a schema, and the collecting of findings.

use std::collections::HashMap;

use serde_json::Value;

use super::document::{Dialect, Document};
use super::instance::Instance;
use super::{Budgeted, Finding, FindingKind, Keywords, MAX_FINDINGS, is_plain, list};
use crate::budget::{Budget, Exhausted};

/// At most this many schemas are evaluated inside one another. The limit allows several for each level of the deepest
/// value, ends any cycle of references, and fits a 2 MiB stack in a debug build.
const MAX_NESTING: usize = 512;
const STEPS_PER_SCHEMA: u64 = 4;
const STEPS_PER_MESSAGE: usize = 32;
const STEPS_PER_REFERENCE: usize = 16;

/// Whether a value matches a schema. `Unsure` is separate from `Passes` because `not`, `oneOf` and `if` would turn a
/// lenient pass into a failure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fails,
    /// The verdict depends on what is filled in later, or on a keyword that we do not check.
    Unsure,
    Passes,
}

/// What a message says, as far as the keywords that reword it need to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    /// The message only says that a value is required or not allowed, so an `if` may add its condition.
    Unconditional,
    /// The message names a field that `additionalProperties` forbids, so a summary need not name it again.
    UnknownField,
    Other,
}

/// A finding, as it is kept until the evaluation ends.
pub struct Recorded {
    pub finding: Finding,
    pub kind: MessageKind,
}

/// A function that checks one group of keywords.
type KeywordCheck<'a> = fn(&mut Evaluation<'a>, &'a Keywords, &Instance<'_>) -> Budgeted<Verdict>;

/// The state of one check of a value against a schema.
pub struct Evaluation<'a> {
    pub document: &'a Document,
    pub budget: &'a mut Budget,
    pub findings: Vec<Recorded>,
    /// Once there are this many findings, only the verdict matters.
    max_findings: usize,
    nesting: usize,
    /// The target of each `$ref`, by the address of its text.
    targets: HashMap<usize, Option<&'a Value>>,
}

impl<'a> Evaluation<'a> {
    const FOR_OBJECTS: &'a [KeywordCheck<'a>] =
        &[Self::required, Self::field_count, Self::fields, Self::fields_filled_later, Self::names, Self::dependencies];
    const FOR_PLAIN_OBJECTS: &'a [KeywordCheck<'a>] = &[Self::required, Self::fields, Self::fields_filled_later];
    const FOR_PLAIN_LISTS: &'a [KeywordCheck<'a>] = &[Self::items];
    const FOR_LISTS: &'a [KeywordCheck<'a>] = &[Self::item_count, Self::items, Self::contains, Self::unique_items];
    const FOR_STRINGS: &'a [KeywordCheck<'a>] = &[Self::length, Self::pattern, Self::format];
    const FOR_NUMBERS: &'a [KeywordCheck<'a>] = &[Self::bounds, Self::multiple];
    const FOR_ALL: &'a [KeywordCheck<'a>] =
        &[Self::choices, Self::reference, Self::all_of, Self::any_of, Self::one_of, Self::not, Self::condition];

    /// Starts an evaluation that has no findings.
    pub fn new(document: &'a Document, budget: &'a mut Budget) -> Self {
        Evaluation {
            document,
            budget,
            findings: Vec::new(),
            max_findings: MAX_FINDINGS,
            nesting: 0,
            targets: HashMap::new(),
        }
    }

    /// Whether the document is read by Kubernetes' rules, and not as draft-07.
    pub fn is_kubernetes(&self) -> bool {
        self.document.dialect == Dialect::Kubernetes
    }

    /// Checks an instance against a schema, and records findings while more are wanted.
    pub fn evaluate(&mut self, schema: &'a Value, instance: &Instance<'_>) -> Budgeted<Verdict> {
        self.enter()?;
        let verdict = match schema {
            _ if instance.value.is_null() && self.is_kubernetes() => Ok(Verdict::Unsure),
            Value::Object(_)
                if instance.value.is_null() && instance.supplied.is_some_and(|supplied| supplied.is_whole) =>
            {
                Ok(Verdict::Unsure)
            }
            Value::Object(keywords) => self.keywords(keywords, instance),
            Value::Bool(false) => self.refuse_any_value(instance),
            _ => Ok(Verdict::Passes),
        };
        self.leave();
        verdict
    }

    fn keywords(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let is_plain = is_plain(schema);
        if !is_plain && self.is_only_reference(schema) {
            return self.reference(schema, instance);
        }
        // A value of the wrong type gets no further findings, because they would only distract.
        if self.json_type(schema, instance)? == Verdict::Fails {
            return Ok(Verdict::Fails);
        }
        let for_type = match instance.value {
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
        for check in for_type.iter().chain(if is_plain { &[] } else { Self::FOR_ALL }) {
            verdict = verdict.min(check(self, schema, instance)?);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Whether all keywords but `$ref` are ignored, as they are in draft-07.
    pub fn is_only_reference(&self, schema: &Keywords) -> bool {
        !self.is_kubernetes() && schema.get("$ref").is_some_and(Value::is_string)
    }

    fn reference(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Some(Value::String(reference)) = schema.get("$ref") else { return Ok(Verdict::Passes) };
        match self.follow(reference)? {
            Some(target) => self.evaluate(target, instance),
            None => Ok(Verdict::Unsure),
        }
    }

    fn all_of(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let mut verdict = Verdict::Passes;
        for subschema in list(schema, "allOf") {
            verdict = verdict.min(self.evaluate(subschema, instance)?);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Returns the target of a `$ref`. Each reference is resolved and charged once.
    pub fn follow(&mut self, reference: &'a str) -> Budgeted<Option<&'a Value>> {
        if let Some(target) = self.targets.get(&reference.as_ptr().addr()) {
            return Ok(*target);
        }
        self.budget.spend_on(STEPS_PER_REFERENCE + reference.len() / 4)?;
        let found = self.document.resolve(reference);
        self.budget.spend_on_bytes(found.as_ref().map_or(0, |(schema_path, _)| schema_path.bytes()))?;
        let target = found.map(|(_, target)| target);
        self.targets.insert(reference.as_ptr().addr(), target);
        Ok(target)
    }

    /// Charges one more level of recursion. An error ends the evaluation, so the caller need not call `leave` after
    /// one.
    pub fn enter(&mut self) -> Budgeted<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(Exhausted);
        }
        self.budget.spend(STEPS_PER_SCHEMA)
    }

    /// Ends the level of recursion that `enter` began.
    pub fn leave(&mut self) {
        self.nesting -= 1;
    }

    /// Returns the verdict of a schema without recording findings.
    pub fn test(&mut self, schema: &'a Value, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let max_findings = std::mem::take(&mut self.max_findings);
        let verdict = self.evaluate(schema, instance);
        self.max_findings = max_findings;
        verdict
    }

    /// Returns the first finding of a schema, without adding it to the others.
    pub fn first_finding(&mut self, schema: &'a Value, instance: &Instance<'_>) -> Budgeted<Option<Recorded>> {
        let max_findings = std::mem::replace(&mut self.max_findings, 1);
        let findings = std::mem::take(&mut self.findings);
        self.evaluate(schema, instance)?;
        self.max_findings = max_findings;
        Ok(std::mem::replace(&mut self.findings, findings).pop())
    }

    /// Whether more findings are wanted.
    pub fn is_reporting(&self) -> bool {
        self.findings.len() < self.max_findings
    }

    /// Whether the verdict decides a `not`, an `if` or an alternative, where `Passes` and `Unsure` have different
    /// effects.
    pub fn is_hypothetical(&self) -> bool {
        self.max_findings == 0
    }

    /// Whether further checks could change neither the verdict nor the findings.
    pub fn is_settled(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Fails && !self.is_reporting()
    }

    /// Returns `Fails`, and records a finding if more are wanted.
    pub fn refuse(
        &mut self,
        instance: &Instance<'_>,
        flaw: FindingKind,
        message: impl FnOnce() -> String,
    ) -> Budgeted<Verdict> {
        self.refuse_as(MessageKind::Other, instance, flaw, message)
    }

    /// Refuses an instance where the schema accepts no value at all.
    pub fn refuse_any_value(&mut self, instance: &Instance<'_>) -> Budgeted<Verdict> {
        self.refuse_as(MessageKind::Unconditional, instance, FindingKind::Invalid, || "is not allowed".to_owned())
    }

    /// Works like [`Self::refuse`], for a message of the given kind.
    pub fn refuse_as(
        &mut self,
        kind: MessageKind,
        instance: &Instance<'_>,
        flaw: FindingKind,
        message: impl FnOnce() -> String,
    ) -> Budgeted<Verdict> {
        if self.is_reporting() {
            let finding = Finding { at: instance.path(self.budget)?, flaw, message: message() };
            let comparisons = self.findings.len() * (1 + finding.at.len() / 8);
            self.budget.spend_on(STEPS_PER_MESSAGE + finding.message.len() / 8 + comparisons)?;
            if !self.findings.iter().any(|recorded| recorded.finding == finding) {
                self.findings.push(Recorded { finding, kind });
            }
        }
        Ok(Verdict::Fails)
    }
}
