//! Evaluates CUE, for the tests that compare this evaluator with CUE's own.
//!
//! Each line of the input is a JSON object with a `source`, and perhaps the top-level `fields` to export. Each line of
//! the output has a result for the whole source, or one for each of those fields: a `value`, or a `failure` and its kind.

use std::io::{BufRead, Write};
use std::sync::Arc;

use machinery::budget::Budget;
use oam_cue::{Dialect, Failure, FailureKind, Template, Value, evaluate};
use serde_json::json;

const STEPS: u64 = 20_000_000;
const BYTES: usize = 512 << 20;

fn failed(kind: FailureKind, message: impl ToString) -> serde_json::Value {
    json!({"kind": format!("{kind:?}"), "failure": message.to_string()})
}

fn export(value: Result<Option<Value<'_>>, Failure>) -> serde_json::Value {
    match value.and_then(|value| value.map(Value::export).transpose()) {
        Ok(Some(exported)) if exported.unknown.is_empty() => json!({"value": exported.value}),
        Ok(Some(_)) => failed(FailureKind::Unknown, "a part is unknown"),
        Ok(None) => failed(FailureKind::Incomplete, "there is no such field"),
        Err(failure) => failed(failure.kind, failure),
    }
}

fn results(source: &str, fields: &[&str]) -> Vec<serde_json::Value> {
    let program = match Template::parse(source).and_then(|template| template.compile(&[])) {
        Ok(program) => Arc::new(program),
        Err(error) => {
            let kind = if error.is_certain() { FailureKind::Invalid } else { FailureKind::Unsupported };
            return vec![failed(kind, error); fields.len().max(1)];
        }
    };
    let result = |field: Option<&str>| {
        evaluate(Dialect::Cue, &mut Budget::new(STEPS).with_bytes(BYTES), |evaluator| {
            let root = evaluator.run(program.clone(), &[]);
            export(root.and_then(|root| field.map_or(Ok(Some(root)), |name| root.field(name))))
        })
    };
    if fields.is_empty() { vec![result(None)] } else { fields.iter().map(|name| result(Some(name))).collect() }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut out = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        let request: serde_json::Value = serde_json::from_str(&line?)?;
        let source = request.get("source").and_then(|source| source.as_str()).ok_or("a line has no source")?;
        let fields: Vec<&str> =
            machinery::json::items(&request, "/fields").iter().filter_map(|name| name.as_str()).collect();
        writeln!(out, "{}", json!(results(source, &fields)))?;
    }
    Ok(())
}
