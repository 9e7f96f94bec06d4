//! Checks the paths of the values that come from Secrets. Nothing is known of such a value, except that it is a string.

use machinery::budget::{Budget, Exhausted};
use machinery::field::Step;
use machinery::json_schema::{Finding, FindingKind};
use serde_json::Value;

use super::{Dialect, Values};
use crate::field_path;

impl Values {
    /// Returns what the schema refuses in the `supplied` paths, and then the fields on them that a chart does not mention.
    /// `merged` has the other values, whose own findings are left out.
    pub fn check_supplied(
        &self,
        merged: &Value,
        supplied: &[Vec<Step>],
        budget: &mut Budget,
    ) -> Result<(Vec<Finding>, Vec<Finding>), Exhausted> {
        if supplied.is_empty() {
            return Ok(Default::default());
        }
        let mut findings_with = |stand_in: Value| {
            let mut values = merged.clone();
            for path in supplied {
                field_path::set(&mut values, path, stand_in.clone());
            }
            self.decoded_schema.check(&values, supplied, budget)
        };
        // A null stands for any value, so these findings are about the paths alone.
        let mut findings = findings_with(Value::Null)?;
        findings.retain(|finding| {
            supplied.iter().any(|path| path.starts_with(&finding.at)) && field_path::find(merged, &finding.at).is_none()
        });
        // Of the findings about a string, only one about its type holds for every text.
        for finding in findings_with("".into())? {
            if finding.flaw == FindingKind::WrongType && supplied.contains(&finding.at) {
                let rule = finding.message.split(", not ").next().unwrap_or_default();
                let message = format!("the value {rule}, but one from a Secret is a string");
                findings.push(Finding { message, ..finding });
            }
        }
        let is_chart = self.schema.dialect == Dialect::Draft7;
        Ok(findings.into_iter().partition(|finding| !(is_chart && finding.flaw.is_undeclared())))
    }
}
