//! The values of an instance: their schema, their defaults, and how a user's own are merged over those.

mod merge;
mod supplied;

use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::stored_json;
use machinery::field::Step;
use machinery::json_schema::{Finding, JsonSchema};
use serde_json::{Map, Value};

pub(crate) use merge::{Defaults, Nulls, Switch, overlay};

use crate::field_path;

/// The rules by which a schema is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// JSON Schema draft-07, for a chart.
    Draft7,
    /// The OpenAPI of a CRD, for an operator.
    Kubernetes,
}

/// The schema of an object's `spec`. It holds only text, and clones share that.
#[derive(Clone, Debug, PartialEq)]
pub struct ValuesSchema {
    /// The schema as compact JSON, with its fields in the author's order.
    pub json: Arc<str>,
    pub dialect: Dialect,
}

impl ValuesSchema {
    /// Decodes the schema for evaluation. The result takes several times the memory of the text.
    pub fn decode(&self) -> JsonSchema {
        let document = stored_json(self.json.as_bytes()).unwrap_or_default();
        match self.dialect {
            Dialect::Draft7 => JsonSchema::draft7(document),
            Dialect::Kubernetes => JsonSchema::kubernetes(document),
        }
    }
}

/// All that is needed to merge and check the values of a package's instances. It holds none of the package's files.
#[derive(Clone, Debug)]
pub struct Values {
    pub schema: ValuesSchema,
    decoded_schema: JsonSchema,
    /// A chart's own defaults. An operator has none.
    chart: Defaults,
    /// The `spec` of the service entity's `defaultConfiguration`, which lies between the chart's values and the user's.
    configured: Map<String, Value>,
}

/// The result of checking a user's values.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The values that were checked: the user's over the defaults.
    pub merged: Value,
    /// What the schema refuses, and an operator's undeclared fields, which the cluster would drop.
    pub findings: Vec<Finding>,
    /// The fields that a chart neither declares nor forbids. Its templates may read them, so they must never refuse.
    pub advice: Vec<Finding>,
}

impl Values {
    pub(crate) fn new(schema: ValuesSchema, chart: Defaults, configured: Map<String, Value>) -> Values {
        Values { decoded_schema: schema.decode(), schema, chart, configured }
    }

    /// Returns the schema, ready for evaluation. [`Self::check`] also knows which findings count.
    pub fn json_schema(&self) -> &JsonSchema {
        &self.decoded_schema
    }

    /// Returns the values of an instance that sets none.
    pub fn defaults(&self) -> Value {
        self.merge(&Value::Null)
    }

    /// Returns a user's values over the package's `defaultConfiguration`, with their nulls. This is what to give Helm,
    /// which adds the chart's defaults itself.
    pub fn overrides(&self, user: &Value) -> Value {
        Value::Object(self.overrides_as_map(user))
    }

    fn overrides_as_map(&self, user: &Value) -> Map<String, Value> {
        let mut overrides = self.configured.clone();
        if let Value::Object(user) = user {
            overlay(&mut overrides, user, Nulls::Keep);
        }
        overrides
    }

    /// Merges a user's values over the defaults, as Helm does. Maps merge, anything else replaces, and null deletes.
    /// Each enabled subchart adds its defaults under its name, and gets `global`. For an operator, the result is the
    /// `spec` of the service entity.
    pub fn merge(&self, user: &Value) -> Value {
        Value::Object(self.chart.merge(&self.overrides_as_map(user)))
    }

    /// Merges a user's values and checks the result. `supplied` lists the paths that are filled in later, such as from
    /// a Secret, which neither count as missing nor have their defaults checked.
    pub fn check(&self, user: &Value, supplied: &[Vec<Step>], budget: &mut Budget) -> Result<Checked, Exhausted> {
        let merged = self.merge(user);
        let mut with_gaps = None;
        for path in supplied.iter().filter(|path| field_path::find(&merged, path).is_some()) {
            field_path::set(with_gaps.get_or_insert_with(|| merged.clone()), path, Value::Null);
        }
        let checked = with_gaps.as_ref().unwrap_or(&merged);
        let mut findings = self.decoded_schema.check(checked, supplied, budget)?;
        let is_chart = self.schema.dialect == Dialect::Draft7;
        let faults = |findings: &[Finding]| findings.iter().filter(|finding| !finding.flaw.is_undeclared()).count();
        // Helm 3 checks the defaults that are null, and Helm 4 drops them first. A chart may be written for either.
        if let Some(fields) = checked.as_object().filter(|_| is_chart && faults(&findings) > 0) {
            let mut without_nulls = Map::new();
            overlay(&mut without_nulls, fields, Nulls::Delete);
            let others = self.decoded_schema.check(&Value::Object(without_nulls), supplied, budget)?;
            if faults(&others) <= faults(&findings) {
                findings = others;
            }
        }
        // A user cannot mend a field that only the package's own defaults have.
        findings.retain(|finding| !finding.flaw.is_undeclared() || field_path::find(user, &finding.at).is_some());
        let (advice, findings) = findings.into_iter().partition(|finding| is_chart && finding.flaw.is_undeclared());
        Ok(Checked { merged, findings, advice })
    }
}
