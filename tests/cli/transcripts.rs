//! Holds the output that a page shows against the real one.

use crate::run::kubefit;

/// Runs each `$ command` of a `console` block, and returns how many there were.
/// A line of `...` stands for the rest of the output.
pub fn check_transcripts(page: &str) -> usize {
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
