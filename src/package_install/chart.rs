//! What `package install` takes from a chart: the CRDs in its `crds/` folders.

use packages::Chart;

use super::record::Details;
use super::{Error, Installation, Result, Wanted};

pub fn installation(chart: &Chart, details: Details) -> Result<Installation> {
    let (crds, findings) = chart.crds();
    if let Some(error) = findings.iter().find(|finding| finding.is_error()) {
        return Err(Error::BadPackage(error.to_string()));
    }
    let mut notes: Vec<String> = findings.iter().map(ToString::to_string).collect();
    if crds.is_empty() {
        notes.push("the chart has no CRDs in crds/".to_owned());
    }
    // Helm never changes such a CRD either, because several charts often bring the same one.
    let objects = crds.into_iter().map(|crd| Wanted { only_if_absent: true, ..crd.into() }).collect();
    Ok(Installation { objects, notes, details: Some(details), ..Installation::default() })
}
