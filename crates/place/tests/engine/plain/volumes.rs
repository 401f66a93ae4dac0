//! Volumes that cannot be shared, and volumes labelled with a zone.

use kubefit_model::{
    AccessMode, DiskKind, InlineDisk, Kind, OLD_REGION_LABEL, OLD_ZONE_LABEL, Object, Pod,
    PodVolume, Pvc, REGION_LABEL, StorageClass, Text, Volume, ZONE_LABEL,
};

use super::{Filter, Question, first_of, refuse_if};

/// Each label that places a volume, with the name that it has today.
const PLACES: [(&str, &str); 4] = [
    (ZONE_LABEL, ZONE_LABEL),
    (REGION_LABEL, REGION_LABEL),
    (OLD_ZONE_LABEL, ZONE_LABEL),
    (OLD_REGION_LABEL, REGION_LABEL),
];

impl<'a> Question<'a> {
    pub fn claim(&self, pod: &Pod, name: &str) -> Option<&'a Pvc> {
        let Object::Pvc(claim) = self.find(Kind::Pvc, pod.namespace(), name)? else {
            return None;
        };
        Some(claim)
    }

    pub fn volume(&self, name: &str) -> Option<&'a Volume> {
        let Object::Volume(volume) = self.find(Kind::Volume, "", name)? else { return None };
        Some(volume)
    }

    pub fn class(&self, claim: &Pvc) -> Option<&'a StorageClass> {
        let Object::StorageClass(class) = self.find(Kind::StorageClass, "", claim.class())? else {
            return None;
        };
        Some(class)
    }

    /// The pod's claims that exist, ephemeral ones aside.
    fn named_claims(&self) -> impl Iterator<Item = &'a Pvc> {
        claim_names(self.pod).filter_map(|name| self.claim(self.pod, name))
    }
}

fn claim_names(pod: &Pod) -> impl Iterator<Item = &Text> {
    pod.spec().volumes.iter().filter_map(|volume| match volume {
        PodVolume::Pvc(name) => Some(name),
        _ => None,
    })
}

fn disks(pod: &Pod) -> impl Iterator<Item = &InlineDisk> {
    pod.spec().volumes.iter().filter_map(|volume| match volume {
        PodVolume::Disk(disk) => Some(disk),
        _ => None,
    })
}

pub fn missing_claim(question: &Question) -> Option<String> {
    let name = claim_names(question.pod).find(|it| question.claim(question.pod, it).is_none())?;
    Some(format!("persistentvolumeclaim \"{name}\" not found"))
}

fn clash(a: &InlineDisk, b: &InlineDisk) -> bool {
    let written = !(a.read_only && b.read_only);
    (a.kind, &a.id) == (b.kind, &b.id)
        && match a.kind {
            DiskKind::AwsEbs => true,
            DiskKind::GcePd | DiskKind::Iscsi => written,
            DiskKind::Rbd => written && a.monitors.iter().any(|it| b.monitors.contains(it)),
            _ => false,
        }
}

pub fn restrictions<'a>(question: &'a Question) -> Filter<'a> {
    let taken = question.named_claims().any(|claim| {
        claim.spec.access_modes.contains(&AccessMode::ReadWriteOncePod)
            && question.all(Kind::Pod).any(|object| {
                let Object::Pod(other) = object else { return false };
                !other.is_finished()
                    && *other.namespace() == claim.namespace
                    && claim_names(other).any(|name| *name == claim.name)
            })
    });
    first_of(move |host| {
        let mut held = host.pods.iter().flat_map(|pod| disks(pod));
        if held.any(|held| disks(question.pod).any(|wanted| clash(held, wanted))) {
            return Some("node(s) had no available disk");
        }
        taken.then_some(
            "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode \
             already in-use by another pod",
        )
    })
}

pub fn missing_volume(question: &Question) -> Option<String> {
    let mut names = question.named_claims().filter_map(|claim| claim.spec.volume.as_ref());
    let name = names.find(|name| question.volume(name).is_none())?;
    Some(format!("persistentvolume \"{name}\" not found"))
}

pub fn zones<'a>(question: &'a Question) -> Filter<'a> {
    refuse_if("node(s) had no available volume zone", |host| {
        let labels = &host.node.labels;
        let elsewhere = |volume: &Volume| {
            PLACES.iter().any(|(key, today)| {
                let here = labels.get(key).or(labels.get(today)).map(Text::as_str);
                let places = volume.labels.get(key);
                places.is_some_and(|places| places.split("__").all(|place| Some(place) != here))
            })
        };
        let claims = question.named_claims();
        PLACES.iter().any(|(key, _)| labels.get(key).is_some())
            && claims.filter_map(|it| question.volume(it.spec.volume.as_ref()?)).any(elsewhere)
    })
}
