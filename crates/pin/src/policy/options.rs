//! `cpuManagerPolicyOptions`.

const ACROSS_NUMA: &str = "distribute-cpus-across-numa";
const UNCORE_CACHE: &str = "prefer-align-cpus-by-uncorecache";

/// The beta and stable options, each named as in the kubelet's configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PolicyOptions {
    pub full_pcpus_only: bool,
    pub strict_cpu_reservation: bool,
    pub distribute_cpus_across_numa: bool,
    pub prefer_align_cpus_by_uncorecache: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    /// The kubelet takes it behind a feature gate, so this says nothing of whether it starts.
    #[error("the CPU policy option {0:?} is alpha, and kubefit follows only beta and stable ones")]
    Alpha(String),
    #[error("{0:?} is not a CPU policy option that kubefit knows")]
    Unknown(String),
    #[error("the CPU policy option {name} must be true or false, not {value:?}")]
    Value { name: String, value: String },
    #[error("the CPU policy options {ACROSS_NUMA} and {UNCORE_CACHE} cannot be used together")]
    Conflict,
}

impl PolicyOptions {
    pub fn parse<'a>(
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, OptionError> {
        let mut options = Self::default();
        for (name, value) in pairs {
            let option = match name {
                "full-pcpus-only" => &mut options.full_pcpus_only,
                "strict-cpu-reservation" => &mut options.strict_cpu_reservation,
                ACROSS_NUMA => &mut options.distribute_cpus_across_numa,
                UNCORE_CACHE => &mut options.prefer_align_cpus_by_uncorecache,
                "align-by-socket" | "distribute-cpus-across-cores" => {
                    return Err(OptionError::Alpha(name.into()));
                }
                _ => return Err(OptionError::Unknown(name.into())),
            };
            *option = boolean(value)
                .ok_or_else(|| OptionError::Value { name: name.into(), value: value.into() })?;
        }
        if options.distribute_cpus_across_numa && options.prefer_align_cpus_by_uncorecache {
            return Err(OptionError::Conflict);
        }
        Ok(options)
    }
}

/// In the spellings that Go accepts.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}
