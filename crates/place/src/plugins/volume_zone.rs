//! A volume that is labelled with zones or regions is used only there.

use std::borrow::Cow;

use kubefit_model::{
    OLD_REGION_LABEL, OLD_ZONE_LABEL, Plugin, PodVolume, REGION_LABEL, Text, ZONE_LABEL,
};

use crate::plugins::VolumeBindingReason;
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::{NodeId, Trait};
use crate::{Changes, Reason};

/// Each label of a volume, and the node's label that stands in where the node lacks it.
const LABELS: [(&str, &str); 4] = [
    (OLD_ZONE_LABEL, ZONE_LABEL),
    (OLD_REGION_LABEL, REGION_LABEL),
    (ZONE_LABEL, ZONE_LABEL),
    (REGION_LABEL, REGION_LABEL),
];

struct Confinement {
    volume: Text,
    key: &'static str,
    stand_in: &'static str,
    places: Vec<Text>,
}

struct InZones(Vec<Confinement>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let mut confinements = Vec::new();
    for volume in &setup.pod.spec().volumes {
        let (PodVolume::Pvc(name), storage) = (volume, &setup.state.storage) else { continue };
        let Some(claim) = storage.claim(setup.pod.namespace(), name) else {
            setup.block(
                Reason::VolumeBinding(VolumeBindingReason::PvcMissing(name.clone())),
                Changes::STORAGE,
            );
            continue;
        };
        let Some(bound_to) = &claim.spec.volume else {
            if !storage.class(claim.class()).is_some_and(|class| class.waits_for_consumer) {
                setup.block(
                    Reason::VolumeBinding(VolumeBindingReason::PvcUnbound(name.clone())),
                    Changes::STORAGE,
                );
            }
            continue;
        };
        let Some(volume) = storage.volume(bound_to) else {
            setup.block(
                Reason::VolumeZone(VolumeZoneReason::VolumeMissing(bound_to.clone())),
                Changes::STORAGE,
            );
            continue;
        };
        confinements.extend(LABELS.into_iter().filter_map(|(key, stand_in)| {
            let places: Vec<Text> =
                volume.labels.get(key)?.split("__").map(|place| place.trim().into()).collect();
            let well_formed = places.iter().all(|place| !place.is_empty());
            well_formed.then(|| Confinement { volume: volume.name.clone(), key, stand_in, places })
        }));
    }
    if setup.filters() && !confinements.is_empty() {
        setup.reads(LABELS.map(|(key, _)| Trait::Label(Text::new_static(key))));
        setup.add_filter(InZones(confinements));
    }
}

impl Filter for InZones {
    fn scope(&self) -> Scope {
        Scope::Traits
    }

    fn queueing_hint(&self) -> Changes {
        Changes::NODE_TRAITS | Changes::STORAGE
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        let labels = &view.node(node).labels;
        // A node with none of the labels is taken to be in a cluster of one zone.
        if LABELS.iter().all(|(key, _)| labels.get(key).is_none()) {
            return;
        }
        for Confinement { volume, key, stand_in, places } in &self.0 {
            let place = labels.get(key).or_else(|| labels.get(stand_in));
            if !place.is_some_and(|place| places.contains(place)) {
                objections.raise(|| {
                    Reason::VolumeZone(VolumeZoneReason::OtherZone {
                        volume: volume.clone(),
                        key: (*key).into(),
                    })
                });
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VolumeZoneReason {
    VolumeMissing(Text),
    OtherZone { volume: Text, key: Text },
}

impl PluginReason for VolumeZoneReason {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::VolumeZone)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Storage
    }

    fn message(&self) -> Cow<'static, str> {
        match self {
            Self::VolumeMissing(volume) => {
                format!("persistentvolume \"{volume}\" not found").into()
            }
            Self::OtherZone { .. } => "node(s) had no available volume zone".into(),
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::VolumeMissing(volume) => format!("the volume {volume} does not exist"),
            Self::OtherZone { volume, key } => format!("the volume {volume} is in another {key}"),
        }
    }
}
