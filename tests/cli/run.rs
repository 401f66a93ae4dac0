//! Runs the binary from the root of the repository.

use std::process::{Command, Output};

use serde_json::Value;

pub const SHOP: &str = "-c examples/cluster.yaml -f examples/shop.yaml";
pub const SEARCH: &str = "-c examples/cluster.yaml -f examples/search.yaml";

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// `arguments` are split at spaces.
pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_clear().args(arguments.split_whitespace());
    command
}

pub fn kubefit(arguments: &str) -> Run {
    run(command(arguments), "")
}

pub fn kubefit_reading(arguments: &str, stdin: &str) -> Run {
    run(command(arguments), stdin)
}

pub fn run(command: Command, stdin: &str) -> Run {
    assert_cmd::Command::from_std(command).write_stdin(stdin).output().unwrap().into()
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().expect("kubefit was ended by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    /// Standard output, once the exit code is as expected and nothing else was said.
    #[track_caller]
    pub fn answer(self, code: i32) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (code, ""), "{}", self.stdout);
        self.stdout
    }

    #[track_caller]
    pub fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.answer(code)).unwrap()
    }

    /// Standard error, once the exit code is that of bad input and no answer was given.
    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        self.stderr
    }
}
