//! Marks the objects that may hold a password.
//!
//! A live object may be from any release, even from one of an instance that is gone. The mark comes and goes in the
//! same write as the password, so it tells what no release can. Its value is random, which keeps the digests in the
//! instance's status from confirming a guess of the password.

use std::collections::HashMap;

use machinery::metadata::annotation;
use machinery::uid::random_uuid;
use oam::render::{Reference, mark};
use serde_json::Value;

use crate::instance_releases::Rendering;

const ANNOTATION: &str = "runtime.oam.dev/private";

pub fn is_marked(object: &Value) -> bool {
    annotation(object, ANNOTATION).is_some()
}

/// Marks the objects of a rendering that has its spec. Each keeps its mark from `previous`, so that a mark is no change.
pub fn mark_objects(rendering: &mut Rendering, previous: Option<&Rendering>) {
    let earlier: HashMap<_, _> = previous
        .into_iter()
        .flat_map(|previous| &previous.objects)
        .filter_map(|object| Some((Reference::to(object).identity(), annotation(object, ANNOTATION)?)))
        .collect();
    let mut objects = std::mem::take(&mut rendering.objects);
    for object in &mut objects {
        let reference = Reference::to(object);
        if rendering.may_hold_password(&reference) {
            let salt = earlier.get(&reference.identity()).map_or_else(random_uuid, |salt| (*salt).to_owned());
            mark(object, "annotations", ANNOTATION, &salt);
        }
    }
    rendering.objects = objects;
}

#[cfg(test)]
mod tests {
    use oam::render::{digest, object};
    use serde_json::json;

    use super::*;

    fn marked(spec: Value, previous: Option<&Rendering>) -> Rendering {
        let objects = vec![object("batch/v1", "Job", "a", json!({}))];
        let mut rendering = Rendering { spec, objects, ..Rendering::default() };
        mark_objects(&mut rendering, previous);
        rendering
    }

    #[test]
    fn a_mark_salts_the_digest_and_lasts_as_long_as_the_password() {
        let with_secret = || json!({"valuesFrom": [{}]});
        let first = marked(with_secret(), None);
        assert!(is_marked(&first.objects[0]));
        assert_ne!(digest(&marked(with_secret(), None).objects[0]), digest(&first.objects[0]));
        assert_eq!(marked(with_secret(), Some(&first)).objects, first.objects);
        assert!(!is_marked(&marked(json!({}), Some(&first)).objects[0]));
    }
}
