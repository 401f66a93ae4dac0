//! Which options of the static CPU policy a release accepts.

use kubefit_model::KubeletConfig;

use super::KubeletVersion;
use super::findings::Findings;
use crate::{OptionError, PolicyOptions};

const NOT_YET: u32 = u32::MAX;

/// The releases in which each option came, became beta, and became stable.
const MATURITY: [(&str, u32, u32, u32); 6] = [
    ("full-pcpus-only", 22, 22, 33),
    ("distribute-cpus-across-numa", 23, 33, NOT_YET),
    ("align-by-socket", 25, NOT_YET, NOT_YET),
    ("distribute-cpus-across-cores", 31, NOT_YET, NOT_YET),
    ("strict-cpu-reservation", 32, 33, 35),
    ("prefer-align-cpus-by-uncorecache", 32, 34, NOT_YET),
];

/// The options, unless they are refused or kubefit cannot follow them.
pub(super) fn check(
    config: &KubeletConfig,
    version: Option<KubeletVersion>,
    findings: &mut Findings,
) -> Option<PolicyOptions> {
    let gate = |name: &str| config.feature_gates.get(name).copied();
    let (alpha, beta) = ("CPUManagerPolicyAlphaOptions", "CPUManagerPolicyBetaOptions");
    let known = MATURITY.iter().filter(|(name, ..)| config.cpu_options.contains_key(*name));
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
    let pairs = config.cpu_options.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let knows_all_options = version.is_some_and(|it| it.0 <= 35);
    match PolicyOptions::parse(pairs) {
        Ok(options) => return Some(options),
        Err(error @ OptionError::Unknown(_)) if !knows_all_options => {
            findings.doubt(format!("{error}."))
        }
        Err(error @ OptionError::Alpha(_)) => findings.doubt(format!("{error}.")),
        Err(error) => findings.fatal(format!("{error}.")),
    }
    None
}
