//! The CUE expressions in a step's `if` and `valueFrom`.

use std::sync::Arc;

use cue::{Dialect, Evaluator};
use machinery::budget::Budget;
use serde_json::Value;

use super::StepError;
use crate::templates::{MAX_BYTES, MAX_STEPS};

const RESULT: &str = "$result";

/// Evaluates an expression, which may begin with imports, with `fields` in scope.
pub(super) fn evaluate_over<'a>(
    evaluator: &'a Evaluator<'a>,
    expression: &str,
    fields: &[(&str, cue::Value<'a>)],
) -> Result<Value, StepError> {
    let (imports, body) = split_imports(expression);
    let text = format!("{imports}\n\"{RESULT}\": {{\n{body}\n}}");
    let names = Vec::from_iter(fields.iter().map(|(name, _)| *name));
    let program = cue::Template::parse(&text)?.compile(&names)?;
    let result = evaluator.run(Arc::new(program), fields)?.field(RESULT)?;
    Ok(result.map(cue::Value::export).transpose()?.unwrap_or_default().value)
}

fn split_imports(expression: &str) -> (&str, &str) {
    let mut rest = expression.trim_start();
    while let Some(import) = rest.strip_prefix("import").filter(|after| after.starts_with([' ', '(', '"'])) {
        let end = if import.trim_start().starts_with('(') { ')' } else { '\n' };
        rest = import.split_once(end).map_or("", |(_, after)| after.trim_start());
    }
    expression.split_at_checked(expression.len() - rest.len()).unwrap_or(("", expression))
}

/// Evaluates an expression over the fields of an object.
pub fn evaluate_expression(expression: &str, scope: &Value) -> Result<Value, StepError> {
    cue::evaluate(Dialect::KubeVela, &mut Budget::new(MAX_STEPS).with_bytes(MAX_BYTES), |evaluator| {
        let fields = evaluator.json(Arc::new(scope.clone()), None)?.fields()?.unwrap_or_default();
        evaluate_over(evaluator, expression, &fields)
    })
}

/// Reads a workflow's variables, which KubeVela stores as CUE text.
pub fn parse_variables(text: &str) -> Result<Value, StepError> {
    evaluate_expression(text, &Value::Object(Default::default()))
}
