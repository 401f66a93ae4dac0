//! Flags of Kubernetes' components that have nothing to act on here. They are accepted, so that a
//! command line works as it is, and named in the log.

use clap::{Arg, ArgMatches, Command};

const SWITCHES: [&str; 7] = [
    "authentication-tolerate-lookup-failure",
    "contention-profiling",
    "disable-http2-serving",
    "log-json-split-stream",
    "log-text-split-stream",
    "permit-address-sharing",
    "profiling",
];

const WITH_VALUES: [&str; 17] = [
    "allow-metric-labels",
    "allow-metric-labels-manifest",
    "disabled-metrics",
    "http2-max-streams-per-connection",
    "kube-api-content-type",
    "log-flush-frequency",
    "log-json-info-buffer-size",
    "log-text-info-buffer-size",
    "pod-max-in-unschedulable-pods-duration",
    "requestheader-allowed-names",
    "requestheader-client-ca-file",
    "requestheader-extra-headers-prefix",
    "requestheader-group-headers",
    "requestheader-uid-headers",
    "requestheader-username-headers",
    "show-hidden-metrics-for-version",
    "vmodule",
];

/// Those that were given, each with its value.
pub struct InertFlags(pub Vec<String>);

impl clap::Args for InertFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name| Arg::new(name).long(name).hide(true).action(clap::ArgAction::Append);
        let switch =
            |name| flag(name).num_args(0..=1).require_equals(true).default_missing_value("true");
        command.args(SWITCHES.map(switch)).args(WITH_VALUES.map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for InertFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = SWITCHES.iter().chain(&WITH_VALUES).flat_map(|name| {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            values.map(move |value| format!("--{name}={value}"))
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
