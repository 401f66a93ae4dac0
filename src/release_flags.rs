//! The flags that say which release of Kubernetes to follow.

use kubefit_model::{Feature, ReleaseOverrides, Version};

use crate::flag_values::boolean;

#[derive(clap::Args)]
pub struct ReleaseFlags {
    /// Follow this release, such as 1.36, in place of the cluster's
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Version>,

    /// The cluster's gates that are not at their default
    #[arg(long, value_name = "NAME=BOOL,...", value_parser = gates)]
    feature_gates: Vec<Gates>,
}

#[derive(Clone)]
struct Gates(Vec<(String, bool)>);

impl ReleaseFlags {
    /// Also returns the gates that guard nothing that is modelled.
    pub fn read(&self) -> (ReleaseOverrides, Vec<String>) {
        let (mut gates, mut others) = (Vec::new(), Vec::new());
        for (name, is_on) in self.feature_gates.iter().flat_map(|gates| &gates.0) {
            match Feature::of_gate(name) {
                Some(feature) => gates.push((feature, *is_on)),
                None => others.push(format!("--feature-gates={name}={is_on}")),
            }
        }
        (ReleaseOverrides { version: self.kubernetes_version, gates }, others)
    }
}

fn gates(given: &str) -> Result<Gates, &'static str> {
    let gate = |pair: &str| {
        let (name, value) = pair
            .split_once('=')
            .ok_or("write each as a name and true or false, as in ImageVolume=true")?;
        Ok((name.trim().trim_start_matches("kube:").into(), boolean(value.trim())?))
    };
    given
        .split(',')
        .filter(|pair| !pair.trim().is_empty())
        .map(gate)
        .collect::<Result<_, _>>()
        .map(Gates)
}
