//! The output that the README and the manual show is the real one.

use crate::run::kubefit;

/// Runs each `$ command` of a `console` block, and returns how many there were.
/// A line of `...` stands for the rest of the output.
fn check_transcripts(page: &str) -> usize {
    let page = page.replace("\r\n", "\n");
    let blocks = page.split("```console\n$ ").skip(1);
    let check = |block: &str| {
        let (command, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
        let arguments = ["cargo run --release -- ", "kubefit "]
            .iter()
            .find_map(|program| command.strip_prefix(program))
            .unwrap();
        let real = kubefit(arguments).stdout;
        match shown.strip_suffix("...\n") {
            Some(start) => assert_eq!(real.get(..start.len()).unwrap_or(&real), start, "{command}"),
            None => assert_eq!(real, shown, "{command}"),
        }
    };
    blocks.map(check).count()
}

#[test]
fn the_readme_shows_real_output() {
    assert_eq!(check_transcripts(include_str!("../../README.md")), 1);
}

#[test]
fn the_manual_shows_real_output() {
    assert_eq!(check_transcripts(include_str!("../../docs/plan.md")), 3);
}
