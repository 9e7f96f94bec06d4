//! The mistakes in an Application that KubeVela finds only while its workflow runs, or that make it wait for ever.

use std::collections::HashSet;

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Place, Reason, quote, shorten};
use machinery::json::items;
use machinery::{duration, metadata, names};
use serde_json::Value;

use super::entries::text;
use super::{Entry, Usage};
use crate::resolve::{Declaration, ENTRY_STEPS, Resolver, Role, Severity};

/// The fields that a step's condition may refer to.
const CONDITION_FIELDS: [&str; 4] = ["context", "parameter", "inputs", "status"];
/// Compiling a condition takes this many steps for each of its bytes.
const STEPS_PER_CONDITION_BYTE: u64 = 16;

impl Resolver<'_> {
    /// Checks that the names which KubeVela puts in a label of every object fit there.
    pub(super) fn check_label_names(&mut self, application: &Value, entries: &[Entry<'_>]) {
        let components = entries.iter().filter(|entry| entry.role == Role::Workload);
        let names = components.map(|component| (component.name(), component.place.at("name")));
        for (name, place) in names.chain([(metadata::text(application, "name"), Place::of("metadata.name"))]) {
            if let Some(why) = names::label_value(name) {
                let message = format_args!(
                    "Invalid value: {}: KubeVela puts it in a label, whose value {why}",
                    quote(&name.into())
                );
                self.problems.add(Severity::Unrunnable, Reason::Invalid, &place, message);
            }
        }
    }

    /// Checks a step's condition, and how long it suspends.
    pub(super) fn check_step(&mut self, step: &Entry<'_>) -> Result<(), Exhausted> {
        let condition = text(step.written, "if");
        self.budget.spend(condition.len() as u64 * STEPS_PER_CONDITION_BYTE)?;
        if !["", "always"].contains(&condition) {
            let source = format!("condition: {condition}");
            if let Err(cue::Error::Syntax { why, .. }) =
                cue::Template::parse(&source).and_then(|parsed| parsed.compile(&CONDITION_FIELDS))
            {
                let message = format_args!("is not valid CUE, so the step would never run: {why}");
                self.problems.add(Severity::Unrunnable, Reason::Invalid, &step.place.at("if"), message);
            }
        }
        let time = text(step.properties(), "duration");
        let is_replaced =
            || items(step.written, "/inputs").iter().any(|input| text(input, "parameterKey") == "duration");
        if step.type_name() == "suspend"
            && !time.is_empty()
            && !is_replaced()
            && let Some(why) = duration::go_rule(time)
        {
            let message = format_args!("Invalid value: {}: {why}", quote(&time.into()));
            self.problems.add(Severity::Unrunnable, Reason::Invalid, &step.place.at("properties.duration"), message);
        }
        Ok(())
    }

    /// Checks that some output feeds each input. A step waits for its inputs without end.
    pub(super) fn check_inputs(
        &mut self,
        application: &Value,
        entries: &[Entry<'_>],
        usages: &[Usage<'_>],
    ) -> Result<(), Exhausted> {
        let mut inputs = entries
            .iter()
            .flat_map(|entry| items(entry.written, "/inputs").iter().enumerate().map(move |input| (entry, input)))
            .peekable();
        if inputs.peek().is_none()
            || application.pointer("/spec/workflow/ref").is_some_and(|name| name != "")
            || self.sets_variables(usages)?
        {
            return Ok(());
        }
        let outputs =
            entries.iter().flat_map(|entry| items(entry.written, "/outputs")).map(|output| text(output, "name"));
        let outputs: Vec<&str> = outputs.collect();
        let first_part = |name: &str| name.split(['.', '[']).next().unwrap_or_default().to_owned();
        let known: HashSet<String> = outputs.iter().copied().chain(["context", "parameter"]).map(first_part).collect();
        for (entry, (index, input)) in inputs {
            self.budget.spend(ENTRY_STEPS)?;
            let from = text(input, "from");
            if !known.contains(&first_part(from)) {
                let hint = self.hint(from, |_| outputs.iter().map(|name| (*name).to_owned()).collect());
                let message = format_args!(
                    "no component or step has an output {:?}, so this would wait for ever{hint}",
                    shorten(from)
                );
                let place = entry.place.at(FieldPath::from("inputs").index(index).field("from"));
                self.problems.add(Severity::Unrunnable, Reason::NotFound, &place, message);
            }
        }
        Ok(())
    }

    /// Whether the template of a step may set a variable of the workflow, which an input can read like an output.
    fn sets_variables(&mut self, usages: &[Usage<'_>]) -> Result<bool, Exhausted> {
        let steps = usages.iter().filter(|usage| usage.entry.role == Role::Step);
        for definition in steps.filter_map(|usage| usage.target.capability.as_ref()) {
            if let Declaration::Template(template) = &definition.declaration {
                self.budget.spend(template.text().len() as u64 / 64)?;
                if template.text().contains("#DoVar") {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
