//! The resource and the kind that stand for each capability, and the names of their objects.

use std::collections::HashMap;

const MAX_NAME_BYTES: usize = 63;
const SUFFIX_BYTES: usize = 4;
/// Every kind has this suffix, so that none is another's list kind and the trait `definition` is not `TraitDefinition`.
const KIND_ENDING: &str = "Use";
/// A kind leaves room for its suffix and for `List`, because a list's kind has the same limit.
const MAX_KIND_STEM_BYTES: usize = MAX_NAME_BYTES - KIND_ENDING.len() - "List".len();

/// A capability that needs names.
pub struct Claim<'a> {
    /// The prefix of the names, such as `trait` or `workload`.
    pub prefix: &'static str,
    pub name: &'a str,
    /// The identity tells this capability from any other, and never changes.
    pub identity: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names {
    /// The plural also serves as the singular, so that a capability claims no word without a prefix.
    pub plural: String,
    pub kind: String,
}

impl Claim<'_> {
    fn plain_plural(&self) -> String {
        format!("{}-{}", self.prefix, slug(self.name))
    }
}

/// The names that are in use.
pub struct Register {
    plurals: Pool,
    kind_stems: Pool,
}

impl Default for Register {
    fn default() -> Self {
        Register { plurals: Pool::new(MAX_NAME_BYTES, "-"), kind_stems: Pool::new(MAX_KIND_STEM_BYTES, "") }
    }
}

impl Register {
    /// Assigns names to each claim. If two claims want the same name, the earlier one gets it.
    pub fn assign(&mut self, claims: &[Claim<'_>]) -> Vec<Names> {
        let plurals = self.plurals.share_out(claims.iter().map(Claim::plain_plural).collect(), claims);
        let stems = self.kind_stems.share_out(plurals.iter().map(|plural| camel_case(plural)).collect(), claims);
        plurals.into_iter().zip(stems).map(|(plural, stem)| Names { plural, kind: stem + KIND_ENDING }).collect()
    }

    /// Returns `None` if another claim wants the same name. All names must then be assigned in a new register.
    pub fn add(&mut self, claim: &Claim<'_>) -> Option<Names> {
        let plural = self.plurals.take_first_choice(claim.plain_plural(), claim)?;
        Some(Names { kind: self.kind_stems.take_first_choice(camel_case(&plural), claim)? + KIND_ENDING, plural })
    }

    /// Returns false if another claim wanted these names. All names must then be assigned in a new register.
    pub fn remove(&mut self, names: &Names) -> bool {
        self.plurals.release(&names.plural)
            && names.kind.strip_suffix(KIND_ENDING).is_some_and(|stem| self.kind_stems.release(stem))
    }
}

/// Names that are unique in any letter case, because kubectl matches kinds that way.
struct Pool {
    max_bytes: usize,
    separator: &'static str,
    /// Each taken name in lower case, and whether a second claim has asked for it.
    taken: HashMap<String, bool>,
}

impl Pool {
    fn new(max_bytes: usize, separator: &'static str) -> Self {
        Pool { max_bytes, separator, taken: HashMap::new() }
    }

    fn share_out(&mut self, wanted: Vec<String>, claims: &[Claim<'_>]) -> Vec<String> {
        // All plain names go first, so that a name with a suffix never displaces one.
        let is_kept: Vec<bool> = wanted.iter().map(|name| name.len() <= self.max_bytes && self.take(name)).collect();
        let names = wanted.into_iter().zip(is_kept).zip(claims).map(|((name, is_kept), claim)| {
            if is_kept {
                return name;
            }
            let mut attempts = 0..=claims.len();
            let free =
                attempts.find_map(|attempt| Some(self.variant(&name, claim, attempt)).filter(|it| self.take(it)));
            free.unwrap_or_default()
        });
        names.collect()
    }

    fn take_first_choice(&mut self, wanted: String, claim: &Claim<'_>) -> Option<String> {
        let name = if wanted.len() <= self.max_bytes { wanted } else { self.variant(&wanted, claim, 0) };
        self.take(&name).then_some(name)
    }

    fn variant(&self, name: &str, claim: &Claim<'_>, attempt: usize) -> String {
        with_suffix(name, self.separator, &format!("{}#{attempt}", claim.identity), self.max_bytes)
    }

    fn take(&mut self, name: &str) -> bool {
        !*self.taken.entry(name.to_ascii_lowercase()).and_modify(|has_rival| *has_rival = true).or_default()
    }

    fn release(&mut self, name: &str) -> bool {
        self.taken.remove(&name.to_ascii_lowercase()) == Some(false)
    }
}

/// Returns a valid name that starts like `readable` and is as unique as `identity`.
pub fn object_name(readable: &str, identity: &str) -> String {
    with_suffix(&slug(readable), "-", identity, MAX_NAME_BYTES)
}

/// Returns `name`, cut to leave room, and then a digest of `identity`.
fn with_suffix(name: &str, separator: &str, identity: &str, max_bytes: usize) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, identity.as_bytes());
    let suffix: String = digest.as_ref().iter().take(SUFFIX_BYTES).map(|byte| format!("{byte:02x}")).collect();
    let start: String = name.chars().take(max_bytes - separator.len() - suffix.len()).collect();
    format!("{}{separator}{suffix}", start.trim_end_matches('-'))
}

/// Keeps lower-case letters and digits, with `-` for anything else between them.
pub fn slug(name: &str) -> String {
    let letters = name.chars().map(|each| if each.is_ascii_alphanumeric() { each.to_ascii_lowercase() } else { '-' });
    match letters.collect::<String>().trim_matches('-') {
        "" => "unnamed".to_owned(),
        slug => slug.to_owned(),
    }
}

fn camel_case(plural: &str) -> String {
    let words = plural.split('-').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use machinery::names::dns_label;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn named(names: &[&str]) -> Vec<Names> {
        let claims = names.iter().map(|name| Claim { prefix: "trait", name, identity: (*name).to_owned() });
        Register::default().assign(&claims.collect::<Vec<_>>())
    }

    #[test]
    fn the_first_claim_keeps_a_name_and_the_others_suffix_is_stable() {
        let names = named(&["Auto_Scaler", "auto.scaler", "autoscaler"]);
        assert_eq!(names[0], Names { plural: "trait-auto-scaler".into(), kind: "TraitAutoScalerUse".into() });
        assert!(names[1].plural.starts_with("trait-auto-scaler-"));
        assert_eq!(names[1], named(&["auto-scaler", "Auto-scaler", "auto.scaler"])[2]);
        assert_eq!(names[2].plural, "trait-autoscaler");
        assert!(!names[2].kind.eq_ignore_ascii_case(&names[0].kind));

        let squatter = names[1].plural.strip_prefix("trait-").unwrap();
        let crowded = named(&["Auto_Scaler", "auto.scaler", squatter]);
        assert_eq!(crowded[2].plural, names[1].plural);
        assert_ne!(crowded[1].plural, names[1].plural);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn names_are_valid_and_unique(given in prop::collection::hash_set("(x{45,60})?[aA1._-]{0,4}(list|use)?", 0..30)) {
            let mut seen = HashSet::new();
            for Names { plural, kind } in named(&given.iter().map(String::as_str).collect::<Vec<_>>()) {
                for name in [plural, kind.to_lowercase(), format!("{kind}List").to_lowercase()] {
                    prop_assert_eq!(dns_label(&name), None, "{}", name);
                    prop_assert!(seen.insert(name));
                }
            }
        }
    }
}
