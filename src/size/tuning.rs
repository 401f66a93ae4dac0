//! The flags that tune every workload's size. An annotation of the same name comes before each.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kubefit_model::Tuning;
use kubefit_size::Policy;

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(
    next_help_heading = "Tuning (an annotation kubefit/<flag> does the same for one workload)"
)]
pub struct TuningFlags {
    /// The percentile of CPU usage to request [default: 95 for steady, 90 for vpa]
    #[arg(long, value_name = "N")]
    cpu_percentile: Option<String>,

    /// What to add to the CPU usage, in place of the policy's margin
    #[arg(long, value_name = "PERCENT")]
    cpu_margin: Option<String>,

    /// What to add to the memory usage, in place of the policy's margin
    #[arg(long, value_name = "PERCENT")]
    memory_margin: Option<String>,

    /// The least CPU request of a container, such as 50m
    #[arg(long, value_name = "AMOUNT")]
    min_cpu: Option<String>,

    /// The least memory request of a container, such as 128Mi
    #[arg(long, value_name = "AMOUNT")]
    min_memory: Option<String>,

    /// `keep` never changes a limit [default: adjust]
    #[arg(long, value_name = "keep|adjust")]
    limits: Option<String>,
}

impl TuningFlags {
    /// `policy` is the one that was asked for, if any.
    pub fn read(&self, policy: Option<Policy>) -> Result<Tuning, Failure> {
        let mut tuning = Tuning::default();
        for (name, value) in [
            ("cpu-percentile", &self.cpu_percentile),
            ("cpu-margin", &self.cpu_margin),
            ("memory-margin", &self.memory_margin),
            ("min-cpu", &self.min_cpu),
            ("min-memory", &self.min_memory),
            ("limits", &self.limits),
        ] {
            let Some(value) = value else { continue };
            let refuse =
                |help| Failure::Usage { cause: format!("--{name} cannot be {value:?}"), help };
            tuning.set(name, value).map_err(refuse)?;
        }
        if policy == Some(Policy::Follow) && tuning.cpu_percentile.is_some() {
            return Err(Failure::Usage {
                cause: "the follow policy requests the last hour's peak, not a percentile".into(),
                help: "pass --cpu-margin, or another --policy",
            });
        }
        Ok(tuning)
    }
}

pub fn policy_name() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(Policy::ALL.map(Policy::name)).map(|name| {
        Policy::ALL.into_iter().find(|policy| policy.name() == name).unwrap_or_default()
    })
}
