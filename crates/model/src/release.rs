//! What each release of Kubernetes has. No other code compares versions: it asks for a [`Feature`].

use std::fmt;
use std::str::FromStr;

/// Each with its feature gate, if it has one.
macro_rules! features {
    ($($(#[$doc:meta])* $name:ident $(= $gate:literal)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Feature {
            $($(#[$doc])* $name,)*
        }

        const GATES: &[(Feature, &str)] = &[$((Feature::$name, concat!($($gate)?)),)*];
    };
}

features! {
    /// The balance score is the change that the pod makes.
    BalanceChange,
    BindMountOptions = "VolumeBindMountOptions",
    /// A pool of devices that lacks a slice serves no claim.
    CompletePools,
    ConsumableCapacity = "DRAConsumableCapacity",
    DeclaredFeatures = "NodeDeclaredFeatures",
    DeviceBindingConditions = "DRADeviceBindingConditions",
    DeviceClassResources = "DRAExtendedResource",
    DevicePartitions = "DRAPartitionableDevices",
    /// Nodes score by which of a request's alternatives they meet.
    DeviceScore,
    DeviceTaints = "DRADeviceTaints",
    /// An empty pod-level `resources` no longer makes a pod BestEffort.
    EmptyResourcesIgnored,
    HostNetworkUserNamespaces = "UserNamespacesHostNetworkSupport",
    ImageVolumes = "ImageVolume",
    /// ImageLocality adds up image volumes.
    ImageVolumeScore,
    /// They also raise the bytes for which it gives full marks.
    ImageVolumeThreshold,
    /// A resizing pod holds the largest of its totals, and not the total of its containers' largest.
    LargestTotal,
    LatePodLevelDefaults = "PodLevelResourcesFixDefaulting",
    /// A scheduler also nominates the node on which a pod waits for its volumes.
    NominationForBinding = "NominatedNodeNameForExpectation",
    NumericTolerations = "TaintTolerationComparisonOperators",
    /// Kubernetes' own PodGroups, and the field by which a pod joins one.
    PodGroups = "GenericWorkload",
    PodLevelResize = "InPlacePodLevelResourcesVerticalScaling",
    /// A pod's condition tells of a preemption that found victims.
    PreemptionMessage,
    ResizePreemption = "InPlacePodVerticalScalingSchedulerPreemption",
    RestartAllContainers = "RestartAllContainersOnContainerExits",
    RestartRules = "ContainerRestartRules",
    StatefulSetMaxUnavailable = "MaxUnavailableStatefulSet",
    StatefulSetRecreate = "StatefulSetRecreateStrategy",
    /// A parallel StatefulSet replaces the old pods that are down, whatever its `maxUnavailable`.
    StatefulSetUnreadyFirst,
    StorageCapacityScore = "StorageCapacityScoring",
}

/// What a release changes. The features of earlier rows carry over.
struct Row {
    since: Version,
    on: &'static [Feature],
    /// Off unless their gates are switched on.
    gated: &'static [Feature],
}

#[rustfmt::skip]
const RELEASES: [Row; 5] = {
    use Feature::*;
    [
        Row {
            since: Version::new(34, 0),
            on: &[],
            gated: &[
                ConsumableCapacity, DeviceBindingConditions, DevicePartitions, DeviceTaints,
                DeviceClassResources, ImageVolumes, NominationForBinding, RestartRules,
                StatefulSetMaxUnavailable, StorageCapacityScore,
            ],
        },
        Row {
            since: Version::new(35, 0),
            on: &[
                CompletePools, DeviceScore, ImageVolumes, NominationForBinding, RestartRules,
                StatefulSetMaxUnavailable,
            ],
            gated: &[
                DeclaredFeatures, HostNetworkUserNamespaces, NumericTolerations, PodLevelResize,
                RestartAllContainers,
            ],
        },
        Row { since: Version::new(35, 4), on: &[], gated: &[StatefulSetMaxUnavailable] },
        Row {
            since: Version::new(36, 0),
            on: &[
                ConsumableCapacity, DeviceBindingConditions, DevicePartitions, DeviceTaints,
                BalanceChange, DeclaredFeatures, DeviceClassResources, ImageVolumeScore,
                PodLevelResize, RestartAllContainers,
            ],
            gated: &[PodGroups],
        },
        Row {
            since: Version::new(37, 0),
            on: &[
                EmptyResourcesIgnored, ImageVolumeThreshold, LargestTotal, LatePodLevelDefaults,
                PreemptionMessage,
                StatefulSetMaxUnavailable, StatefulSetUnreadyFirst, StorageCapacityScore,
            ],
            gated: &[BindMountOptions, ResizePreemption, StatefulSetRecreate],
        },
    ]
};

/// Of Kubernetes 1.x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub minor: u32,
    patch: u32,
}

/// The features of one cluster. The default is the newest release, with its default gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    on: u64,
    /// Off by default, and nothing says how the cluster has set them.
    gated: u64,
}

/// What the user says of the cluster, which goes before what the cluster shows.
#[derive(Clone, Debug, Default)]
pub struct ReleaseOverrides {
    pub version: Option<Version>,
    pub gates: Vec<(Feature, bool)>,
}

#[derive(Debug, thiserror::Error)]
#[error("write it as 1.36 or v1.36.2")]
pub struct NotAVersion;

impl Feature {
    /// Empty if it has none.
    pub fn gate(self) -> &'static str {
        GATES[self as usize].1
    }

    pub fn of_gate(name: &str) -> Option<Self> {
        GATES.iter().find(|(_, gate)| *gate == name && !name.is_empty()).map(|row| row.0)
    }

    const fn bit(self) -> u64 {
        1 << self as u32
    }
}

impl Version {
    pub const NEWEST: Self = RELEASES[RELEASES.len() - 1].since.without_patch();
    const OLDEST: Self = RELEASES[0].since;
    /// A version that names no patch stands for its last.
    const LAST_PATCH: u32 = u32::MAX;

    pub const fn new(minor: u32, patch: u32) -> Self {
        Self { minor, patch }
    }

    pub const fn without_patch(self) -> Self {
        Self::new(self.minor, Self::LAST_PATCH)
    }

    /// The first of each that differs from the one before.
    pub fn known() -> impl ExactSizeIterator<Item = Self> {
        RELEASES.iter().map(|row| row.since)
    }

    /// The nearest that is known, whose rules stand in for those of an older or a newer one.
    pub fn nearest_known(self) -> Self {
        self.clamp(Self::OLDEST, Self::NEWEST)
    }
}

/// Also takes what `kubelet --version` prints, and a vendor's suffix.
impl FromStr for Version {
    type Err = NotAVersion;

    fn from_str(text: &str) -> Result<Self, NotAVersion> {
        let text = text.trim().trim_start_matches("Kubernetes ").trim_start_matches(['v', 'V']);
        let numbers = text.strip_prefix("1.").and_then(|rest| rest.split(['-', '+']).next());
        let mut numbers = numbers.ok_or(NotAVersion)?.split('.').map(str::parse);
        let minor = numbers.next().and_then(Result::ok).ok_or(NotAVersion)?;
        Ok(Self::new(minor, numbers.next().and_then(Result::ok).unwrap_or(Self::LAST_PATCH)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.patch {
            Self::LAST_PATCH => write!(f, "1.{}", self.minor),
            patch => write!(f, "1.{}.{patch}", self.minor),
        }
    }
}

impl Release {
    pub fn of(version: Version) -> Self {
        let mut release = Self { on: 0, gated: 0 };
        for row in RELEASES.iter().filter(|row| row.since <= version.nearest_known()) {
            row.on.iter().for_each(|&feature| release.set(feature, true));
            for feature in row.gated {
                release.on &= !feature.bit();
                release.gated |= feature.bit();
            }
        }
        release
    }

    pub fn has(self, feature: Feature) -> bool {
        self.on & feature.bit() != 0
    }

    /// It has the feature, or has a gate for it that may be on.
    pub fn may_have(self, feature: Feature) -> bool {
        (self.on | self.gated) & feature.bit() != 0
    }

    pub fn set(&mut self, feature: Feature, is_on: bool) {
        self.gated &= !feature.bit();
        self.on = if is_on { self.on | feature.bit() } else { self.on & !feature.bit() };
    }
}

impl Default for Release {
    fn default() -> Self {
        Self::of(Version::NEWEST)
    }
}

impl ReleaseOverrides {
    /// For a cluster that shows this version, and these features in use.
    pub fn release(&self, shown: Version, in_use: impl IntoIterator<Item = Feature>) -> Release {
        let (own, mut release) = (Release::of(shown), Release::of(self.version.unwrap_or(shown)));
        // The use of a default feature says nothing about its gate in another release.
        let switched_on = in_use.into_iter().filter(|&feature| !own.has(feature));
        let switched_on = switched_on.filter(|&it| self.version.is_none() || release.may_have(it));
        let gates = Vec::from_iter(switched_on.map(|feature| (feature, true)));
        gates.iter().chain(&self.gates).for_each(|&(feature, is_on)| release.set(feature, is_on));
        release
    }
}
