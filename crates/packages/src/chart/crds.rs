//! The CRDs in the `crds/` folders of a chart and its subcharts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Chart;
use super::load::MAX_NESTING;
use crate::archive::{self, Folder, below};
use crate::crd;
use crate::document::{Reader, text};
use crate::finding::Finding;

impl Chart {
    /// Returns the CRDs in v1, by the order of their names. They are incomplete if a finding is an error.
    ///
    /// Every subchart counts, because any instance may enable it. Of two CRDs of one name, the outer chart's is taken.
    pub fn crds(&self) -> (Vec<Value>, Vec<Finding>) {
        let (mut reader, mut crds) = (Reader::default(), BTreeMap::new());
        collect(&mut reader, &self.files.root(), "", 0, &mut crds);
        (crds.into_values().collect(), reader.findings.into_vec())
    }
}

fn collect(reader: &mut Reader, chart: &Folder<'_>, prefix: &str, nesting: usize, crds: &mut BTreeMap<String, Value>) {
    let is_manifest = |path: &str| [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end));
    for (path, bytes) in below(chart, "crds/").into_iter().filter(|(path, _)| is_manifest(path)) {
        for document in reader.documents(&format!("{prefix}crds/{path}"), bytes).unwrap_or_default() {
            let object = match (text(&document.value, "/kind"), text(&document.value, "/apiVersion")) {
                (crd::KIND, crd::V1) => Some(document.value),
                (crd::KIND, _) => crd::read(reader, &document).map(|(crd, _)| crd.object),
                _ => {
                    reader.warn(&document, "kind", "this is not a CRD, so it is left out");
                    None
                }
            };
            if let Some(object) = object {
                crds.entry(text(&object, "/metadata/name").to_owned()).or_insert(object);
            }
        }
    }
    if nesting >= MAX_NESTING {
        return;
    }
    let charts = below(chart, "charts/");
    let names: BTreeSet<&str> = charts.keys().filter_map(|path| path.split('/').next()).collect();
    for name in names.into_iter().filter(|name| !name.starts_with(['_', '.'])) {
        let prefix = format!("{prefix}charts/{name}/");
        match charts.get(name) {
            None => collect(reader, &below(&charts, &format!("{name}/")), &prefix, nesting + 1, crds),
            Some(bytes) if name.ends_with(".tgz") => match archive::unpack_within(bytes, &mut reader.room_to_unpack) {
                Ok(files) => collect(reader, &files.root(), &prefix, nesting + 1, crds),
                Err(error) => reader.findings.error(&prefix, error),
            },
            Some(_) => {}
        }
    }
}
