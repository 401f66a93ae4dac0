//! `kubefit node agent`

use std::process::ExitCode;
use std::time::Duration;

use kubefit_live::AgentOptions;
use kubefit_pin::checkup::{Kubelet, Root, zone_report};

use super::machine::{MachineFlags, require_topology};
use crate::answer::deliver_text;
use crate::failure::Failure;
use crate::flag_values::interval;
use crate::operations::OperationFlags;
use crate::serving_flags::Component;

const COMPONENT: Component = Component { name: "kubefit-agent", port: 10261 };

const AFTER_HELP: &str = "\
It needs --kubelet-config, and --topology too outside the default root. The port is 10261.

Examples:
  kubefit node agent --print-crds | kubectl apply -f -
  kubefit node agent --node-name worker-1 --kubelet-config /var/lib/kubelet/config.yaml

Exit codes: 0 stopped by a signal, 2 cannot start.";

/// Publish what is free in each NUMA node, for placement to read
#[derive(clap::Args)]
#[command(next_line_help = true, after_help = AFTER_HELP, args_override_self = true)]
pub struct Arguments {
    /// The Node that this machine is
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    #[arg(required_unless_present = "print_crds")]
    node_name: Option<String>,

    /// How often to read the machine
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = interval)]
    interval: Duration,

    /// Print the CustomResourceDefinition, for a cluster that lacks it
    #[arg(long)]
    print_crds: bool,

    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    operations: OperationFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { node_name, interval, print_crds, machine, operations } = arguments;
    let Some(node_name) = node_name.filter(|_| !print_crds) else {
        return deliver_text(include_str!("../../charts/kubefit/definitions/agent.json"));
    };
    operations.run(COMPONENT, |operations| {
        // A wrong flag ends the agent. State files come and go with the kubelet, so they do not.
        read(&machine)?;
        let report = || {
            let (root, kubelet) = read(&machine).map_err(|failure| failure.to_string())?;
            zone_report(&root, &kubelet)
        };
        Ok(kubefit_live::run_agent(AgentOptions { node_name, interval }, operations, report)?)
    })
}

fn read(machine: &MachineFlags) -> Result<(Root, Kubelet), Failure> {
    let kubelet = machine.kubelet(None)?;
    if kubelet.config.is_none() {
        return Err(Failure::Usage {
            cause: "only the kubelet's configuration tells its policies and reserved CPUs".into(),
            help: "give --kubelet-config the file that the kubelet's --config names",
        });
    }
    let root = machine.root()?;
    require_topology(&kubelet)?;
    Ok((root, kubelet))
}

fn node_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    let is_name = text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed);
    is_name.then(|| text.into()).ok_or("write it as `kubectl get nodes` shows it")
}
