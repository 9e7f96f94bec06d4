//! Decides which hidden CRDs are harmless after an upgrade from a release that kept no record of the store. This module
//! does no I/O.
//!
//! The earlier release did not record which CRDs it hid. The upgrade's manifests may also add an APIService that was
//! left out before, so a store that has been served does not make every CRD harmless.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::migrate::StayingCrd;

/// An APIService that routed to the server this long before the process started is not from the same rollout.
const LONGEST_ROLLOUT: SignedDuration = SignedDuration::from_hours(1);

/// What a store without an identity shows of the release that served it.
pub struct EarlierRelease {
    /// The plurals of which the store has objects other than built-ins.
    pub used_plurals: BTreeSet<String>,
    /// When this process started.
    pub replaced_at: Timestamp,
}

/// How one APIService hides one CRD.
pub struct Hiding<'a> {
    pub crd: &'a StayingCrd,
    /// The APIService has routed to the server since this time, or for longer.
    pub since: Option<Timestamp>,
    /// Whether no replica has checked this APIService before. A CRD that one has refused must not become exempt just
    /// because time passes.
    pub is_first_check: bool,
    /// Whether the server has the plural in no other version, through which the stored objects could have come.
    pub is_only_version: bool,
}

impl EarlierRelease {
    pub fn exempts(&self, hiding: &Hiding) -> bool {
        let was_never_reachable = hiding.since.zip(hiding.crd.created).is_some_and(|(since, created)| created > since);
        let was_served = hiding.is_only_version && self.used_plurals.contains(&hiding.crd.plural);
        let is_old = hiding.since.is_some_and(|since| self.replaced_at.duration_since(since) > LONGEST_ROLLOUT);
        let was_long_hidden = is_old && hiding.is_first_check && !self.used_plurals.is_empty();
        was_never_reachable || was_served || was_long_hidden
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    #[test]
    fn a_crd_is_exempt_only_if_the_upgrade_is_not_what_hides_it() {
        let crd = StayingCrd { plural: "a".into(), uid: "1".into(), versions: Vec::new(), created: Some(minute(100)) };
        let since = |at| Hiding { crd: &crd, since: Some(minute(at)), is_first_check: true, is_only_version: true };
        for (case, used, hiding, expected) in [
            ("a new APIService, only built-ins", None, since(999), false),
            ("a new APIService, other objects", Some("b"), since(999), false),
            ("a new APIService, objects of the resource", Some("a"), since(999), true),
            ("objects from another version", Some("a"), Hiding { is_only_version: false, ..since(999) }, false),
            ("an old APIService, other objects", Some("b"), since(200), true),
            ("an old APIService, only built-ins", None, since(200), false),
            ("refused before", Some("b"), Hiding { is_first_check: false, ..since(200) }, false),
            ("an APIService of unknown age", Some("b"), Hiding { since: None, ..since(200) }, false),
            ("a younger CRD", None, since(99), true),
            ("a CRD of the same second", None, since(100), false),
        ] {
            let used_plurals = used.into_iter().map(str::to_owned).collect();
            let earlier = EarlierRelease { used_plurals, replaced_at: minute(1000) };
            assert_eq!(earlier.exempts(&hiding), expected, "{case}");
        }
    }
}
