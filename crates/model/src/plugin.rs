//! kube-scheduler's plugins that filter or score, and where each runs by default.

/// Each row is a plugin, the first point at which it filters, its default weight if it scores, and
/// the pairs of points at which it relies on its own earlier work.
macro_rules! plugins {
    ($($name:ident: $filters:ident, $weight:expr, [$($point:ident needs $needed:ident),*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Plugin {
            $($name,)*
        }

        const ROWS: &[Row] = &[$(Row {
            name: stringify!($name),
            filters: Filters::$filters,
            weight: $weight,
            reliances: &[$((stringify!($point), stringify!($needed))),*],
        },)*];

        impl Plugin {
            /// In kube-scheduler's default order.
            pub const ALL: [Self; ROWS.len()] = [$(Self::$name,)*];
        }
    };
}

plugins! {
    NodeUnschedulable: AtFilter, None, [];
    NodeName: AtFilter, None, [];
    TaintToleration: AtFilter, Some(3), [score needs preScore];
    NodeAffinity: AtPreFilter, Some(2), [];
    NodePorts: AtPreFilter, None, [filter needs preFilter];
    NodeResourcesFit: AtPreFilter, Some(1), [filter needs preFilter];
    VolumeRestrictions: AtPreFilter, None, [filter needs preFilter];
    NodeVolumeLimits: AtPreFilter, None, [];
    VolumeBinding: AtPreFilter, Some(1), [
        filter needs preFilter, filter needs reserve, filter needs preBind,
        reserve needs preFilter, preBind needs preFilter
    ];
    VolumeZone: AtPreFilter, None, [];
    PodTopologySpread: AtPreFilter, Some(2), [filter needs preFilter, score needs preScore];
    InterPodAffinity: AtPreFilter, Some(2), [filter needs preFilter, score needs preScore];
    DynamicResources: AtPreFilter, Some(2), [
        filter needs preFilter, filter needs reserve, filter needs preBind
    ];
    NodeResourcesBalancedAllocation: Never, Some(1), [];
    ImageLocality: Never, Some(1), [];
    NodeDeclaredFeatures: AtPreFilter, None, [];
    Fragmentation: Never, Some(1), [];
}

struct Row {
    name: &'static str,
    filters: Filters,
    weight: Option<i64>,
    reliances: &'static [(&'static str, &'static str)],
}

#[derive(PartialEq)]
enum Filters {
    Never,
    AtFilter,
    AtPreFilter,
}

impl Plugin {
    pub fn name(self) -> &'static str {
        ROWS[self as usize].name
    }

    /// Whether a profile has it without naming it.
    pub fn is_default(self) -> bool {
        self != Self::Fragmentation
    }

    pub fn filters(self) -> bool {
        ROWS[self as usize].filters != Filters::Never
    }

    pub fn pre_filters(self) -> bool {
        ROWS[self as usize].filters == Filters::AtPreFilter
    }

    /// `None` for a plugin that does not score.
    pub fn default_weight(self) -> Option<i64> {
        ROWS[self as usize].weight
    }

    /// Pairs of extension points: it works at the first only if it also runs at the second.
    pub(crate) fn reliances(self) -> &'static [(&'static str, &'static str)] {
        ROWS[self as usize].reliances
    }
}
