//! What Pod Security admission and the kubelet make of a pod's security settings.

use crate::Text;

/// Where a snapshot keeps a pod spec's [`Security`], in place of the settings themselves.
pub const SECURITY_FIELD: &str = "kubefit/security";

/// A failed check is named in Pod Security's words. Of several, it is the oldest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Security {
    pub not_baseline: Option<&'static str>,
    /// Also set where `not_baseline` is.
    pub not_restricted: Option<&'static str>,
    /// Those that a kubelet refuses unless it is told to allow them.
    pub unsafe_sysctls: Vec<Text>,
    pub has_host_path: bool,
}

/// The checks of both levels, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Check {
    AppArmor,
    Capabilities,
    HostNamespaces,
    HostPath,
    HostPort,
    Privileged,
    ProcMount,
    SeLinux,
    Sysctls,
    HostProcess,
    VolumeTypes,
    NonRoot,
    Escalation,
    Seccomp,
    DroppedCapabilities,
    RootUser,
    ProbeHost,
}

/// Each with its words, and the minor version that added it.
const CHECKS: [(Check, &str, u32); 17] = [
    (Check::AppArmor, "forbidden AppArmor profile", 0),
    (Check::Capabilities, "non-default capabilities", 0),
    (Check::HostNamespaces, "host namespaces", 0),
    (Check::HostPath, "hostPath volumes", 0),
    (Check::HostPort, "hostPort", 0),
    (Check::Privileged, "privileged", 0),
    (Check::ProcMount, "procMount", 0),
    (Check::SeLinux, "seLinuxOptions", 0),
    (Check::Sysctls, "forbidden sysctls", 0),
    (Check::HostProcess, "hostProcess", 0),
    (Check::VolumeTypes, "restricted volume types", 0),
    (Check::NonRoot, "runAsNonRoot != true", 0),
    (Check::Escalation, "allowPrivilegeEscalation != false", 8),
    (Check::Seccomp, "seccompProfile", 19),
    (Check::DroppedCapabilities, "unrestricted capabilities", 22),
    (Check::RootUser, "runAsUser=0", 23),
    (Check::ProbeHost, "probe or lifecycle host", 34),
];

impl Check {
    pub fn words(self) -> &'static str {
        CHECKS[self as usize].1
    }

    pub fn named(words: &str) -> Option<Self> {
        CHECKS.iter().find(|it| it.1 == words).map(|it| it.0)
    }
}

impl Security {
    /// The minor version of Kubernetes since which the check exists.
    pub fn added_in(check: &str) -> u32 {
        Check::named(check).map_or(0, |check| CHECKS[check as usize].2)
    }
}
