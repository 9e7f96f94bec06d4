//! Decides whether a store lacks objects that the cluster has known. This module does no I/O.

use apiserver::storage::Identity;
use serde::{Deserialize, Serialize};

use super::token;

/// The store that the cluster knows, with its last recorded counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Known {
    pub id: String,
    pub writes: u64,
    /// The number of objects, without the built-ins.
    pub objects: u64,
    /// The key of an object that a replica saw being deleted by hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_key: Option<String>,
    /// The store whose loss was accepted in favour of this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
}

/// The current state of the store that was loaded.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub identity: Option<Identity>,
    pub is_importing: bool,
    /// The number of objects, without the built-ins.
    pub objects: u64,
    /// Whether the object with [`Known::deleted_key`] is still missing.
    pub lacks_deleted_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    #[error("an import into the store has begun and has not finished")]
    UnfinishedImport,
    #[error("the store is empty, but the cluster knew one with {known} objects")]
    Empty { known: u64 },
    #[error("the store is not the one that the cluster knew, which had {known} objects")]
    Different { known: u64 },
    #[error("the store is older than the cluster knew it: it has had {found} of {known} writes")]
    Older { found: u64, known: u64 },
    #[error("objects were deleted from the store by hand; it has {found} of {known}")]
    Deleted { found: u64, known: u64 },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing is lost.
    Intact,
    /// The store has the identity that it was given when its loss was accepted.
    Replacement,
    /// An operator has accepted the loss, and the store is to get this identity.
    Accepted { new_id: String },
    /// An operator can accept this loss, and no other, with the token.
    Lost { loss: Loss, token: String },
}

impl Loss {
    /// The value of the metric's `reason` label.
    pub fn reason(self) -> &'static str {
        match self {
            Loss::UnfinishedImport => "unfinished-import",
            Loss::Empty { .. } => "empty",
            Loss::Different { .. } => "different",
            Loss::Older { .. } => "older",
            Loss::Deleted { .. } => "deleted",
        }
    }
}

impl Known {
    /// Combines the record with what a replica was serving when its cache was emptied.
    pub fn joined(recorded: Option<&Known>, served: Option<&Known>) -> Option<Known> {
        let Some((recorded, served)) = recorded.zip(served) else { return recorded.or(served).cloned() };
        if recorded.id == served.id {
            let later = std::cmp::max_by_key(recorded, served, |known| (known.writes, known.objects));
            let deleted_key = recorded.deleted_key.clone().or_else(|| served.deleted_key.clone());
            return Some(Known { deleted_key, replaces: recorded.replaces.clone(), ..later.clone() });
        }
        // A replica that knew of no objects may have recorded an empty store in place of the one that was served.
        let is_accepted = recorded.replaces.as_ref() == Some(&served.id);
        let served_counts = recorded.objects == 0 && served.objects > 0 && !is_accepted;
        Some(if served_counts { served.clone() } else { recorded.clone() })
    }
}

/// Compares a store with the record. `known` must have been read before `found`, or another replica's writes would look
/// like a loss. `accepted` is the token that an operator has given.
pub fn assess(known: &Known, found: &Found, accepted: Option<&str>) -> Verdict {
    // The new identity follows from the token, so that all replicas choose the same. It also sets the store
    // apart from the data that was given up, whose count of writes it would otherwise repeat.
    let new_id = accepted.map(|accepted| token([accepted, known.id.as_str()]));
    if found.identity.as_ref().is_some_and(|identity| Some(&identity.id) == new_id.as_ref()) {
        return Verdict::Replacement;
    }
    let Some(loss) = loss(known, found) else { return Verdict::Intact };
    let (found_id, found_writes) = found.identity.as_ref().map_or(("", 0), |identity| (&identity.id, identity.writes));
    let counts = format!("{} {} {found_writes} {}", known.writes, known.objects, found.objects);
    let token = token([loss.reason(), &known.id, found_id, &counts]);
    match new_id.filter(|_| accepted == Some(&token)) {
        Some(new_id) => Verdict::Accepted { new_id },
        None => Verdict::Lost { loss, token },
    }
}

fn loss(known: &Known, found: &Found) -> Option<Loss> {
    if found.is_importing {
        return Some(Loss::UnfinishedImport);
    }
    if known.objects == 0 {
        return None;
    }
    let Some(identity) = found.identity.as_ref().filter(|identity| identity.id == known.id) else {
        return Some(match found.objects {
            0 => Loss::Empty { known: known.objects },
            _ => Loss::Different { known: known.objects },
        });
    };
    let Some(later_writes) = identity.writes.checked_sub(known.writes) else {
        return Some(Loss::Older { found: identity.writes, known: known.writes });
    };
    // One write deletes at most one object.
    let has_too_few = found.objects.saturating_add(later_writes) < known.objects;
    (has_too_few || found.lacks_deleted_key).then_some(Loss::Deleted { found: found.objects, known: known.objects })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(id: &str, writes: u64, objects: u64) -> Known {
        Known { id: id.to_owned(), writes, objects, ..Known::default() }
    }

    fn found(id: &str, writes: u64, objects: u64) -> Found {
        Found { identity: Some(Identity { id: id.to_owned(), writes }), objects, ..Found::default() }
    }

    fn token_of(known: &Known, found: &Found) -> String {
        let Verdict::Lost { token, .. } = assess(known, found, None) else { panic!("nothing is lost") };
        token
    }

    #[test]
    fn a_store_is_intact_only_if_its_own_writes_explain_it() {
        for (found, expected) in [
            (found("a", 100, 10), None),
            (found("a", 110, 0), None),
            (found("a", 100, 11), None),
            (found("a", 103, 6), Some(Loss::Deleted { found: 6, known: 10 })),
            (Found { lacks_deleted_key: true, ..found("a", 101, 10) }, Some(Loss::Deleted { found: 10, known: 10 })),
            (found("a", 99, 10), Some(Loss::Older { found: 99, known: 100 })),
            (found("b", 500, 50), Some(Loss::Different { known: 10 })),
            (found("b", 500, 0), Some(Loss::Empty { known: 10 })),
            (Found::default(), Some(Loss::Empty { known: 10 })),
            (Found { objects: 10, ..Found::default() }, Some(Loss::Different { known: 10 })),
        ] {
            assert_eq!(loss(&known("a", 100, 10), &found), expected, "{found:?}");
        }
    }

    #[test]
    fn where_no_objects_were_known_only_an_unfinished_import_is_refused() {
        for known in [Known::default(), known("a", 100, 0)] {
            for found in [Found::default(), found("a", 1, 0), found("b", 1, 5)] {
                assert_eq!(assess(&known, &found, None), Verdict::Intact);
            }
            let importing = Found { is_importing: true, ..Found::default() };
            assert_eq!(loss(&known, &importing), Some(Loss::UnfinishedImport));
        }
    }

    #[test]
    fn a_token_accepts_one_loss_once() {
        let first = known("a", 100, 10);
        let token = token_of(&first, &found("a", 90, 9));
        let is_lost = |known: &Known, found: &Found| matches!(assess(known, found, Some(&token)), Verdict::Lost { .. });
        assert!(is_lost(&first, &found("a", 80, 9)));
        assert!(is_lost(&first, &Found::default()));
        assert!(is_lost(&known("a", 101, 11), &found("a", 90, 9)));

        let Verdict::Accepted { new_id } = assess(&first, &found("a", 90, 9), Some(&token)) else { panic!("refused") };
        assert_eq!(assess(&first, &found(&new_id, 91, 9), Some(&token)), Verdict::Replacement);
        for later in [known(&new_id, 100, 10), known("c", 100, 10)] {
            assert!(is_lost(&later, &found(&new_id, 91, 9)));
            assert!(is_lost(&later, &found("a", 90, 9)));
        }
    }

    #[test]
    fn what_a_replica_served_counts_until_its_loss_is_accepted() {
        let served = known("a", 105, 3);
        let joined = |recorded: Option<Known>| Known::joined(recorded.as_ref(), Some(&served)).unwrap();
        assert_eq!(joined(None), served);
        assert_eq!(joined(Some(known("a", 100, 0))), served);
        assert_eq!(joined(Some(known("a", 108, 0))), known("a", 108, 0));
        assert_eq!(joined(Some(known("b", 2, 0))), served);
        assert_eq!(joined(Some(known("b", 2, 1))).id, "b");
        assert_eq!(joined(Some(Known { replaces: Some("a".into()), ..known("b", 2, 0) })).id, "b");
    }
}
