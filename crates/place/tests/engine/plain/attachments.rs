//! How many volumes a node can attach.

use std::collections::BTreeSet;

use kubefit_model::{Kind, Object, Pod, PodVolume};

use super::{Filter, Question, refuse_if};

/// A driver, and what tells the volume from that driver's others.
type Attached<'a> = (&'a str, String);

fn needs<'a>(question: &Question<'a>, pod: &Pod) -> BTreeSet<Attached<'a>> {
    let identify = |volume: &PodVolume| {
        if let PodVolume::Disk(disk) = volume {
            return Some((disk.kind.csi_driver()?, kubefit_model::masked(&disk.id).to_string()));
        }
        let claim = question.claim(pod, &volume.claim_name(&pod.name)?)?;
        match claim.spec.volume.as_ref().and_then(|name| question.volume(name)) {
            Some(volume) => volume.handle.as_ref().map(|it| (&*it.driver, it.id.to_string())),
            None => {
                let future = format!("claim {}/{}", claim.namespace, claim.name);
                Some((question.class(claim)?.driver(), future))
            }
        }
    };
    pod.spec().volumes.iter().filter_map(identify).collect()
}

/// What VolumeAttachments hold on the node, whether or not a pod still uses it.
fn recorded<'a>(question: &Question<'a>, node: &str) -> BTreeSet<Attached<'a>> {
    let identify = |object: &'a Object| match object {
        Object::Attachment(attachment) if attachment.node == node => {
            let handle = question.volume(attachment.volume.as_ref()?)?.handle.as_ref()?;
            Some((&*attachment.driver, handle.id.to_string()))
        }
        _ => None,
    };
    question.all(Kind::Attachment).filter_map(identify).collect()
}

pub fn filter<'a>(question: &'a Question) -> Filter<'a> {
    let wanted = needs(question, question.pod);
    let is_strict = |driver: &&str| matches!(question.find(Kind::CsiDriver, "", driver), Some(Object::CsiDriver(it)) if it.must_be_installed);
    let required = Vec::from_iter(wanted.iter().map(|it| it.0).filter(is_strict));
    let within_limits = refuse_if("node(s) exceed max volume count", move |host| {
        let name = &host.node.name;
        let Some(Object::CsiNode(node)) = question.find(Kind::CsiNode, "", name) else {
            return false;
        };
        let in_use: BTreeSet<_> = host.pods.iter().flat_map(|pod| needs(question, pod)).collect();
        node.limits.iter().any(|(driver, limit)| {
            let its_own = |volume: &&Attached| volume.0 == driver;
            let more = wanted.difference(&in_use).filter(its_own).count();
            more > 0
                && more + in_use.union(&recorded(question, name)).filter(its_own).count()
                    > *limit as usize
        })
    });
    Box::new(move |host| {
        let node = question.find(Kind::CsiNode, "", &host.node.name);
        let is_installed = |driver: &str| matches!(node, Some(Object::CsiNode(it)) if it.drivers.iter().any(|it| it == driver));
        match required.iter().find(|driver| !is_installed(driver)) {
            Some(driver) => vec![format!("{driver} CSI driver is not installed on the node")],
            None => within_limits(host),
        }
    })
}
