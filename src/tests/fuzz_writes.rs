//! A whole write of each kind: pruning, defaults, checks, conversion, references and field ownership.

use std::sync::LazyLock;

use apiserver::offline::Rules;
use apiserver::{FieldValidation, Write};
use fuzz::{Fuzzer, objects};
use jiff::Timestamp;
use machinery::budget::Budget;
use machinery::decode;
use machinery::encoded::Encoded;
use machinery::kinds::KnownKinds;
use machinery::ownership::{self, ApplyInput, Writer};
use oam::built_in;
use oam::resolve::{self, Capability, FixedLibrary, MENTIONING_FIELDS, Strictness, mentions, own_kinds};
use serde_json::Value;

const TOKENS: &str = "name value default type required properties parameterValues parameters fromParam from traits trait \
    instanceName componentName revisionName scopes dependencies dataInputs fieldPaths workloadSettings apiVersion kind \
    metadata spec status annotations labels string integer object []string first reviews storefront tree reviews-v1 \
    [fromVariable(tree)] [fromVariable( [fromParam( )] . [0] [ ] / * 128Mi core.oam.dev/v1alpha1 core.oam.dev/v1alpha2 \
    core.oam.dev/v1.Worker $ref # allOf not items f:a k:{} v:1 i:0";
/// A path has up to 100 keys, of which a message shows 200 characters each, and a message may hold several paths.
const MAX_DIAGNOSTIC_BYTES: usize = 512 << 10;

static RULES: LazyLock<Vec<Rules>> =
    LazyLock::new(|| oam::resources().unwrap().iter().flat_map(|resource| Rules::of(resource).unwrap()).collect());

fn rules_of(object: &Value) -> Option<&'static Rules> {
    RULES.iter().find(|rules| object["kind"] == rules.resource.kind && object["apiVersion"] == rules.api_version)
}

fn write(field_validation: FieldValidation) -> Write {
    Write { namespace: "team".to_owned(), field_validation, ..Write::for_manager(machinery::program::NAME) }
}

struct Cluster {
    library: FixedLibrary,
    kinds: KnownKinds,
}

impl Cluster {
    fn of_seeds() -> Self {
        let stored = objects().into_iter().map(|text| {
            let body = decode::json(text.as_bytes()).unwrap();
            rules_of(&body.value).unwrap().create_offline(write(FieldValidation::Strict), body).stored()
        });
        let installed = built_in::definitions("oam-system").unwrap().into_iter().chain(stored);
        Cluster { library: FixedLibrary::new(vec!["oam-system".to_owned()], installed), kinds: own_kinds() }
    }

    /// Returns what would be stored, or the first fault.
    fn create(&self, object: Value, validation: FieldValidation) -> Result<Value, String> {
        let rules = rules_of(&object).ok_or("no such kind")?;
        let create = rules.create_offline(write(validation), object.into());
        let stored = create.stored();
        let verdict = create.validate(|object, faults| {
            let cluster =
                oam::review::Cluster { library: &self.library, kinds: &self.kinds, version: &Default::default() };
            oam::review::review(object, None, cluster).problems.into_faults(Strictness::Usual, faults);
        });
        for diagnostic in verdict.faults.iter().chain(&verdict.warnings) {
            assert!(diagnostic.to_string().len() <= MAX_DIAGNOSTIC_BYTES, "{:.300}", diagnostic.message);
        }
        verdict.faults.first().map_or(Ok(stored), |fault| Err(format!("{fault:?}")))
    }
}

#[test]
fn every_kind_has_a_valid_seed() {
    let cluster = Cluster::of_seeds();
    let seeds: Vec<Value> = objects().iter().map(|text| serde_json::from_str(text).unwrap()).collect();
    for seed in &seeds {
        assert_eq!(cluster.create(seed.clone(), FieldValidation::Strict).err(), None, "{}", seed["metadata"]);
    }
    for rules in RULES.iter() {
        let is_seeded = seeds.iter().any(|seed| rules_of(seed).is_some_and(|own| std::ptr::eq(own, rules)));
        assert!(is_seeded, "{} {}", rules.api_version, rules.resource.kind);
    }
}

fn fuzz_creates(is_wanted: fn(&str) -> bool) {
    let cluster = Cluster::of_seeds();
    let seeds = objects().into_iter().filter(|text| is_wanted(text));
    Fuzzer::new(seeds, TOKENS).short_run(200).json(move |object| {
        let is_v1beta1 = object["apiVersion"] == "core.oam.dev/v1beta1";
        let Ok(stored) = cluster.create(object, FieldValidation::Warn) else { return false };
        let resource = rules_of(&stored).unwrap().resource;
        let (_, excerpt) =
            Encoded::with_excerpt("".into(), 0, stored.to_string().as_bytes(), MENTIONING_FIELDS).unwrap();
        assert!(mentions(&excerpt) == mentions(&stored));
        // What is read in any version can be written back, and changes nothing.
        for version in &resource.versions {
            let view = resource.convert(stored.clone(), version.name);
            version.columns.iter().for_each(|column| drop(column.cell.of(&view)));
            match cluster.create(view, FieldValidation::Warn) {
                Ok(again) => assert!(again == stored, "through {}: {again:.3000}", version.name),
                // A definition that KubeVela accepts may break a rule that only v1alpha2 has for a create.
                Err(_) if is_v1beta1 && version.name == "v1alpha2" => {}
                Err(fault) => assert!(fault.contains("too large"), "through {}: {fault}", version.name),
            }
        }
        resolve::impact(
            (None, Some(&stored)),
            &cluster.library,
            &cluster.kinds,
            &mut Budget::new(resolve::FULL_BUDGET),
        );
        drop(Capability::read(&stored).and_then(|capability| capability.schema(&cluster.kinds)));
        true
    });
}

const CONFIGURATION: &str = r#""kind":"ApplicationConfiguration""#;

#[test]
fn fuzz_writes_of_configurations() {
    fuzz_creates(|text| text.contains(CONFIGURATION));
}

#[test]
fn fuzz_writes_of_other_kinds() {
    fuzz_creates(|text| !text.contains(CONFIGURATION));
}

#[test]
fn fuzz_managed_fields_and_apply() {
    let owned = objects().into_iter().filter(|text| text.contains("managedFields"));
    let seeds: Vec<String> = owned.cycle().take(8).chain(objects()).collect();
    Fuzzer::new(seeds, TOKENS).short_run(200).json(|mut object| {
        let Some(rules) = rules_of(&object).filter(|_| object["metadata"].is_object()) else { return false };
        let schema = &rules.version.schema;
        let writer = |manager| Writer {
            schema,
            manager,
            api_version: "g/v1",
            subresource: "",
            has_status: true,
            now: Timestamp::MIN,
        };
        let mut live = object.clone();
        live["metadata"]["managedFields"] = writer("creator").update(None, &object).into();
        assert_eq!(ownership::malformed(&live), None);
        object["metadata"].as_object_mut().unwrap().remove("managedFields");
        object["metadata"]["labels"] = serde_json::json!({"tier": "other"});
        let apply = |live: &Value, force| {
            writer("applier").apply(&ApplyInput { config: (&object, &object), live: Some((live, live)), force })
        };
        assert!(apply(&live, false).err().is_none_or(|error| error.message.len() <= 4 * MAX_DIAGNOSTIC_BYTES));
        let applied = apply(&live, true).unwrap();
        // The server refuses a configuration with type errors before it merges.
        if ownership::type_errors(schema, &object).is_empty() {
            assert!(apply(&applied, false).unwrap() == applied, "a second apply changes it");
        }
        true
    });
}
