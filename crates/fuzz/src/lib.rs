//! A seeded mutation fuzzer. Each target is a test named `fuzz_*`, in the crate that it tests.
//!
//! Each runs a fixed few inputs, or for `FUZZ_SECONDS`, from `FUZZ_SEED`. A run of that kind keeps its
//! current and its slowest input in `target/fuzz`, because a stack overflow or a hang prints nothing.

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

/// What tokio gives a thread.
const STACK_BYTES: usize = 2 << 20;
const USUAL_BYTES: usize = 4 << 10;
/// One input in this many may be large: up to the target's bound, or in a short run up to `SHORT_RUN_BYTES`.
const LARGE_EVERY: usize = 50;
const SHORT_RUN_BYTES: usize = 32 << 10;
/// Accepted inputs that are kept to be mutated further.
const MAX_KEPT: usize = 256;
const MAX_PRINTED_BYTES: usize = 8 << 10;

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
    /// `tokens` are separated by white space.
    pub fn new(seeds: impl IntoIterator<Item: AsRef<[u8]>>, tokens: &'static str) -> Self {
        let seeds = seeds.into_iter().map(|seed| seed.as_ref().to_vec()).collect();
        Fuzzer { seeds, tokens: tokens.split_whitespace().collect(), max_bytes: MAX_BODY_BYTES, short_run: 1000 }
    }

    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Fuzzer { max_bytes, ..self }
    }

    /// The number of inputs without `FUZZ_SECONDS`.
    pub fn short_run(self, short_run: usize) -> Self {
        Fuzzer { short_run, ..self }
    }

    /// `check` panics on a fault, and otherwise says whether the parser accepted the input.
    pub fn bytes(self, check: impl Fn(&[u8]) -> bool + Send) {
        let name = thread::current().name().unwrap_or("fuzz").replace("::", "-");
        thread::scope(|scope| {
            let builder = thread::Builder::new().name(name.clone()).stack_size(STACK_BYTES);
            let run = builder.spawn_scoped(scope, move || self.run(&name, check)).unwrap();
            run.join().unwrap_or_else(|panic| resume_unwind(panic));
        });
    }

    pub fn text(self, check: impl Fn(&str) -> bool + Send) {
        self.bytes(move |input| check(&String::from_utf8_lossy(input)));
    }

    /// Whatever a request's body can decode to.
    pub fn json(self, check: impl Fn(Value) -> bool + Send) {
        self.bytes(move |input| decode::json(input).is_ok_and(|decoded| check(decoded.value)));
    }

    fn run(&self, name: &str, check: impl Fn(&[u8]) -> bool) {
        let (length, seed) = (setting("FUZZ_SECONDS").map(Duration::from_secs), setting("FUZZ_SEED").unwrap_or(1));
        let file = |ending: &str| files().join(format!("{name}.{ending}"));
        let current = length.map(|_| fs::File::create(file("current")).unwrap());
        let mut mutator = Mutator { rng: SmallRng::seed_from_u64(seed), fuzzer: self, room: 0 };
        let (mut kept, start) = (Vec::<Vec<u8>>::new(), Instant::now());
        let (mut count, mut accepted, mut slowest) = (0, 0, (Duration::ZERO, 0));
        while length.map_or(count < self.short_run, |length| start.elapsed() < length) {
            count += 1;
            let large = if length.is_some() { usize::MAX } else { SHORT_RUN_BYTES };
            mutator.room = if count % LARGE_EVERY == 0 { large } else { USUAL_BYTES }.min(self.max_bytes);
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
            if length.is_some() && began.elapsed() > slowest.0 {
                slowest = (began.elapsed(), input.len());
                fs::write(file("slowest"), &input).unwrap();
            }
            if is_accepted && !self.seeds.contains(&input) {
                accepted += 1;
                kept.extend((input.len() <= USUAL_BYTES / 2).then_some(input));
                if kept.len() > MAX_KEPT {
                    kept.swap_remove(mutator.rng.random_range(0..MAX_KEPT));
                }
            }
        }
        if length.is_some() {
            println!(
                "{name}: {count} inputs, {accepted} accepted, the slowest {:.1?} for {} bytes",
                slowest.0, slowest.1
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

/// The documents of `examples/`, and some that use the fields which those do not.
pub fn documents() -> Vec<String> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    let files = paths.iter().map(|path| fs::read_to_string(path).unwrap()).chain([include_str!("seeds.yaml").into()]);
    files.flat_map(|file| file.split("\n---\n").map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// The same as JSON.
pub fn objects() -> Vec<String> {
    documents().iter().map(|text| decode::yaml(text.as_bytes()).unwrap().value.to_string()).collect()
}

/// A refusal repeats little of what was sent, however much that was.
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
