//! A seeded mutation fuzzer. Each target is a test named `fuzz_*`, in the crate that it tests.
//!
//! A target runs a fixed number of inputs, or for `FUZZ_SECONDS` if that is set. `FUZZ_SEED` sets the seed. A timed run
//! keeps its current and its slowest input in `target/fuzz`, because a stack overflow or a hang prints nothing.

mod mutator;

use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use machinery::decode::{self, MAX_BODY_BYTES};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use mutator::Mutator;

/// Targets run with the stack size that tokio gives its threads.
const STACK_BYTES: usize = 2 << 20;
const USUAL_BYTES: usize = 4 << 10;
/// One input in this many may be large: up to the target's bound, or in a short run up to `SHORT_RUN_BYTES`.
const LARGE_EVERY: usize = 50;
const SHORT_RUN_BYTES: usize = 32 << 10;
/// At most this many accepted inputs are kept to be mutated further.
const MAX_KEPT: usize = 256;
const MAX_PRINTED_BYTES: usize = 8 << 10;

/// The seeds and the settings of one fuzz target.
pub struct Fuzzer {
    seeds: Vec<Vec<u8>>,
    tokens: Vec<&'static str>,
    max_bytes: usize,
    short_run: usize,
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

impl Fuzzer {
    /// Makes a fuzzer that mutates `seeds` and inserts `tokens`, which are separated by white space.
    pub fn new(seeds: impl IntoIterator<Item: AsRef<[u8]>>, tokens: &'static str) -> Self {
        let seeds = seeds.into_iter().map(|seed| seed.as_ref().to_vec()).collect();
        Fuzzer { seeds, tokens: tokens.split_whitespace().collect(), max_bytes: MAX_BODY_BYTES, short_run: 1000 }
    }

    /// Sets the size limit of an input.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Fuzzer { max_bytes, ..self }
    }

    /// Sets the number of inputs that run when `FUZZ_SECONDS` is not set.
    pub fn short_run(self, short_run: usize) -> Self {
        Fuzzer { short_run, ..self }
    }

    /// Runs the target. `check` panics on a fault, and otherwise says whether the parser accepted the input.
    pub fn bytes(self, check: impl Fn(&[u8]) -> bool + Send) {
        let name = thread::current().name().unwrap_or("fuzz").replace("::", "-");
        thread::scope(|scope| {
            let builder = thread::Builder::new().name(name.clone()).stack_size(STACK_BYTES);
            let run = builder.spawn_scoped(scope, move || self.run(&name, check)).unwrap();
            run.join().unwrap_or_else(|panic| resume_unwind(panic));
        });
    }

    /// Runs the target on inputs that are converted to text.
    pub fn text(self, check: impl Fn(&str) -> bool + Send) {
        self.bytes(move |input| check(&String::from_utf8_lossy(input)));
    }

    /// Runs the target on the inputs that decode as the JSON body of a request.
    pub fn json(self, check: impl Fn(Value) -> bool + Send) {
        self.bytes(move |input| decode::json(input).is_ok_and(|decoded| check(decoded.value)));
    }

    fn run(&self, name: &str, check: impl Fn(&[u8]) -> bool) {
        let time_limit = setting("FUZZ_SECONDS").map(Duration::from_secs);
        let seed = setting("FUZZ_SEED").unwrap_or(1);
        let file = |ending: &str| files().join(format!("{name}.{ending}"));
        let current = time_limit.map(|_| fs::File::create(file("current")).unwrap());
        let mut mutator = Mutator { rng: SmallRng::seed_from_u64(seed), fuzzer: self, spare_bytes: 0 };
        let mut kept = Vec::<Vec<u8>>::new();
        let start = Instant::now();
        let mut count = 0;
        let mut accepted = 0;
        let mut slowest_time = Duration::ZERO;
        let mut slowest_bytes = 0;
        while time_limit.map_or(count < self.short_run, |time_limit| start.elapsed() < time_limit) {
            count += 1;
            let large = if time_limit.is_some() { usize::MAX } else { SHORT_RUN_BYTES };
            mutator.spare_bytes = if count % LARGE_EVERY == 0 { large } else { USUAL_BYTES }.min(self.max_bytes);
            let parents = if kept.is_empty() || mutator.rng.random() { &self.seeds } else { &kept };
            let parent = mutator.pick(parents);
            let mut input = mutator.mutate(parent);
            input.truncate(self.max_bytes);
            if let Some(current) = &current {
                current.write_all_at(&input, 0).and_then(|()| current.set_len(input.len() as u64)).unwrap();
            }
            let began = Instant::now();
            let is_accepted = catch_unwind(AssertUnwindSafe(|| check(&input))).unwrap_or_else(|_| {
                fs::write(file("failed"), &input).unwrap();
                let shown = input[..input.len().min(MAX_PRINTED_BYTES)].escape_ascii();
                panic!("input {count} of seed {seed} fails, and is in {}:\n{shown}", file("failed").display())
            });
            if time_limit.is_some() && began.elapsed() > slowest_time {
                slowest_time = began.elapsed();
                slowest_bytes = input.len();
                fs::write(file("slowest"), &input).unwrap();
            }
            if is_accepted && !self.seeds.contains(&input) {
                accepted += 1;
                if input.len() <= USUAL_BYTES / 2 {
                    kept.push(input);
                }
                if kept.len() > MAX_KEPT {
                    kept.swap_remove(mutator.rng.random_range(0..MAX_KEPT));
                }
            }
        }
        if time_limit.is_some() {
            println!(
                "{name}: {count} inputs, {accepted} accepted, the slowest {:.1?} for {} bytes",
                slowest_time, slowest_bytes
            );
        }
        assert!(accepted > 0, "no input was accepted, so no property was checked");
    }
}

fn files() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/fuzz");
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Returns the YAML documents of `examples/`, and some more that use the remaining fields.
pub fn documents() -> Vec<String> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    let files = paths.iter().map(|path| fs::read_to_string(path).unwrap()).chain([include_str!("seeds.yaml").into()]);
    files.flat_map(|file| file.split("\n---\n").map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// Returns [`documents`] as JSON.
pub fn objects() -> Vec<String> {
    documents().iter().map(|text| decode::yaml(text.as_bytes()).unwrap().value.to_string()).collect()
}

/// Asserts that an error message repeats little of the input, however large that was.
#[track_caller]
pub fn assert_brief(message: &str) {
    assert!(message.len() <= 8 << 10, "a message of {} bytes", message.len());
}

#[test]
#[should_panic(expected = "of seed")]
fn the_fuzzer_finds_a_fault_that_needs_a_token_and_a_long_input() {
    Fuzzer::new(["abc"], "needle").short_run(10_000).text(|text| {
        assert!(text.len() < 1000 || !text.contains("needle"));
        true
    });
}
