//! Warns of a Service's node ports that a cluster is unlikely to give out. kube-apiserver checks their range only when it
//! allocates them, which a dry run does not do.

use std::ops::RangeInclusive;

use machinery::field::{FieldPath, Reason};
use machinery::json::{items, kind_of};
use serde_json::Value;

use super::MAX_LOCATED;
use super::output::Output;
use crate::resolve::Problem;

/// The default of kube-apiserver's `--service-node-port-range`.
const USUAL_RANGE: RangeInclusive<u64> = 30000..=32767;

pub fn unusual(output: &Output, subject: &Value) -> Vec<Problem> {
    if kind_of(&output.value) != "Service" {
        return Vec::new();
    }
    let is_unusual = |port: u64| port != 0 && !USUAL_RANGE.contains(&port);
    let ports = items(&output.value, "/spec/ports").iter().enumerate();
    let unusual = ports.filter(|(_, port)| port["nodePort"].as_u64().is_some_and(is_unusual));
    let warn = |(index, _)| {
        let at = FieldPath::from("spec.ports").index(index).field("nodePort");
        let (first, last) = USUAL_RANGE.into_inner();
        let why = format_args!("most clusters give out only the node ports from {first} to {last}");
        output.fault(Reason::Warning, at.steps(), why, subject).excused()
    };
    unusual.take(MAX_LOCATED).map(warn).collect()
}
