//! A plan as text and as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::{Action, Change, Plan, Verdict};
use crate::manifests::report::{JsonDiagnostic, count, printable};

const INDENT: &str = "    ";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    create: usize,
    change: usize,
    delete: usize,
    retain: usize,
    unchanged: usize,
    restart: usize,
    refused: usize,
    not_checked: usize,
    errors: usize,
    warnings: usize,
}

#[derive(Serialize)]
struct JsonPlan<'a> {
    valid: bool,
    complete: bool,
    summary: Summary,
    changes: &'a [Change],
    diagnostics: Vec<JsonDiagnostic<'a>>,
}

impl Plan {
    fn summary(&self) -> Summary {
        let count = |is_counted: &dyn Fn(&Change) -> bool| self.changes.iter().filter(|it| is_counted(it)).count();
        let with_action = |action| count(&|change| change.action == action);
        Summary {
            create: with_action(Action::Create),
            change: with_action(Action::Change),
            delete: with_action(Action::Delete),
            retain: with_action(Action::Retain),
            unchanged: with_action(Action::Unchanged),
            restart: count(&|change| change.restarts),
            refused: count(&Change::is_refused),
            not_checked: count(&|change| matches!(change.verdict, Some(Verdict::NotChecked(_)))),
            errors: self.report.summary.errors,
            warnings: self.report.summary.warnings + self.changes.iter().map(|it| it.warnings.len()).sum::<usize>(),
        }
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let diagnostics = self.report.json_diagnostics();
        let plan = JsonPlan {
            valid: self.is_valid(),
            complete: !self.is_partial,
            summary: self.summary(),
            changes: &self.changes,
            diagnostics,
        };
        serde_json::to_writer_pretty(&mut *out, &plan)?;
        writeln!(out)
    }

    /// Writes each object that does not stay as it is, then the diagnostics, and then the summary.
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for change in self.changes.iter().filter(|change| change.action != Action::Unchanged || change.is_refused()) {
            write_change(change, out)?;
        }
        self.report.write_diagnostics(out)?;
        let Summary { create, change, delete, retain, unchanged, restart, refused, not_checked, errors, warnings } =
            self.summary();
        let verdict = if self.is_valid() { "valid" } else { "not valid" };
        write!(out, "{verdict}: {create} to create, {change} to change, {delete} to delete, {retain} to retain, ")?;
        write!(
            out,
            "{unchanged} unchanged; {}, {refused} refused, {not_checked} not checked, ",
            count(restart, "restart")
        )?;
        writeln!(out, "{}, {}", count(errors, "error"), count(warnings, "warning"))
    }
}

fn write_change(change: &Change, out: &mut impl Write) -> io::Result<()> {
    let verb = match change.action {
        Action::Create => "create",
        Action::Change => "change",
        Action::Delete => "delete",
        Action::Retain => "retain",
        Action::Unchanged => "keep",
    };
    let owner = change.application.as_ref().map(|it| format!(", of the {} {}", it.kind, it.name)).unwrap_or_default();
    let restarts = if change.restarts { "; its pods restart" } else { "" };
    writeln!(out, "{}", printable(&format!("{verb} {}{owner}{restarts}", change.object)))?;
    let verdict = match &change.verdict {
        Some(Verdict::Refused(why)) => Some(format!("refused: {why}")),
        Some(Verdict::NotChecked(why)) => Some(format!("not checked: {why}")),
        Some(Verdict::Accepted) | None => None,
    };
    let warnings = change.warnings.iter().map(|warning| format!("warning: {warning}"));
    let diff = change.diff.iter().flat_map(|diff| diff.lines().map(str::to_owned));
    verdict.into_iter().chain(warnings).chain(diff).try_for_each(|line| writeln!(out, "{INDENT}{}", printable(&line)))
}
