//! Which options of the static CPU policy and of the topology manager a release accepts.

use std::collections::BTreeMap;

use kubefit_model::{KubeletConfig, Text};

use super::KubeletVersion;
use super::findings::Findings;
use crate::policy::boolean;
use crate::{OptionError, PolicyOptions};

const NOT_YET: u32 = u32::MAX;

const CLOSEST: &str = "prefer-closest-numa-nodes";
const MOST_NODES: &str = "max-allowable-numa-nodes";
const USUAL_MOST_NODES: usize = 8;

/// An option, and the releases in which it came, became beta, and became stable.
type Maturity = (&'static str, u32, u32, u32);

const OF_TOPOLOGY: [Maturity; 2] = [(CLOSEST, 26, 28, 32), (MOST_NODES, 31, 31, 35)];
const OF_CPU: [Maturity; 6] = [
    ("full-pcpus-only", 22, 22, 33),
    ("distribute-cpus-across-numa", 23, 33, NOT_YET),
    ("align-by-socket", 25, NOT_YET, NOT_YET),
    ("distribute-cpus-across-cores", 31, NOT_YET, NOT_YET),
    ("strict-cpu-reservation", 32, 33, 35),
    ("prefer-align-cpus-by-uncorecache", 32, 34, NOT_YET),
];

fn check_maturity(
    (manager, table, given): (&str, &[Maturity], &BTreeMap<Text, Text>),
    config: &KubeletConfig,
    version: Option<KubeletVersion>,
    findings: &mut Findings,
) {
    let gate = |name: &str| config.feature_gates.get(name).copied();
    let [alpha, beta] = &["Alpha", "Beta"].map(|it| format!("{manager}ManagerPolicy{it}Options"));
    let known = table.iter().filter(|(name, ..)| given.contains_key(*name));
    for &(name, since, beta_since, stable_since) in known {
        let Some(KubeletVersion(minor)) = version else {
            if gate(beta) == Some(false) {
                findings.doubt(format!(
                    "{name} needs {beta} in some releases: give --kubelet-version."
                ));
            }
            continue;
        };
        if minor < since {
            findings.fatal(format!("the option {name} does not exist before 1.{since}."));
        } else if minor < beta_since
            && gate(alpha) != Some(true)
            && (beta_since != NOT_YET || minor <= 35)
        {
            findings
                .fatal(format!("in 1.{minor} the option {name} needs the feature gate {alpha}."));
        } else if (beta_since..stable_since).contains(&minor) && gate(beta) == Some(false) {
            findings
                .fatal(format!("in 1.{minor} the option {name} needs the feature gate {beta}."));
        }
    }
}

fn knows_all_options(version: Option<KubeletVersion>) -> bool {
    version.is_some_and(|release| release.0 <= 35)
}

/// Checks the topology manager's options, and returns how many NUMA nodes they allow.
pub(super) fn most_numa_nodes(
    config: &KubeletConfig,
    version: Option<KubeletVersion>,
    findings: &mut Findings,
) -> usize {
    check_maturity(("Topology", &OF_TOPOLOGY, &config.topology_options), config, version, findings);
    let mut most = USUAL_MOST_NODES;
    for (name, value) in &config.topology_options {
        match (name.as_str(), value.parse()) {
            (MOST_NODES, Ok(count @ USUAL_MOST_NODES..)) => most = count,
            (MOST_NODES, _) => {
                findings.fatal(format!("{name} must be {USUAL_MOST_NODES} or more, not {value:?}."))
            }
            (CLOSEST, _) if boolean(value).is_some() => {}
            (CLOSEST, _) => findings.fatal(format!("{name} must be true or false, not {value:?}.")),
            _ if knows_all_options(version) => {
                findings.fatal(format!("the topology manager has no option {name:?}."));
            }
            _ => findings.doubt(format!("kubefit knows no topology manager option {name:?}.")),
        }
    }
    most
}

/// The CPU policy's options, unless they are refused or kubefit cannot follow them.
pub(super) fn check(
    config: &KubeletConfig,
    version: Option<KubeletVersion>,
    findings: &mut Findings,
) -> Option<PolicyOptions> {
    check_maturity(("CPU", &OF_CPU, &config.cpu_options), config, version, findings);
    let pairs = config.cpu_options.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    match PolicyOptions::parse(pairs) {
        Ok(options) => return Some(options),
        Err(error @ OptionError::Unknown(_)) if !knows_all_options(version) => {
            findings.doubt(format!("{error}."))
        }
        Err(error @ OptionError::Alpha(_)) => findings.doubt(format!("{error}.")),
        Err(error) => findings.fatal(format!("{error}.")),
    }
    None
}
