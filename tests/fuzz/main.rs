//! The fuzzer's targets, on its first inputs, on all that it has found, and on seeded mutations.

#[path = "../../fuzz/src/targets.rs"]
mod targets;

use std::fs;

use fastrand::Rng;
use kubefit_testkit::for_seeds;

const MUTANTS: usize = 50;
const SPLICES: [&str; 10] =
    ["-", "0", "99999999999999999999", "4294967295", "e308", "\"", ",", "\n", "{}", "\u{1F980}"];

#[test]
fn no_input_breaks_a_parser() {
    for (name, target) in targets::ALL {
        let folder = format!("{}/fuzz/inputs/{name}", env!("CARGO_MANIFEST_DIR"));
        let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
        paths.sort();
        assert!(!paths.is_empty(), "{name} has no inputs");
        for path in paths {
            println!("{}", path.display());
            let input = fs::read(path).unwrap();
            target(&input);
            for_seeds(0..2, |seed| {
                let random = &mut Rng::with_seed(seed);
                (0..MUTANTS).for_each(|_| target(&mutated(&input, random)));
            });
        }
    }
}

fn mutated(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let start = random.usize(..=input.len());
    let end = (start + random.usize(..4)).min(input.len());
    [&input[..start], random.choice(SPLICES).unwrap().as_bytes(), &input[end..]].concat()
}
