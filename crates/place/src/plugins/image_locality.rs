//! A node scores higher for holding the pod's images, the more so if they are large and common.

use kubefit_model::{Feature, Text};
use smallvec::{SmallVec, smallvec};

use crate::search::{NodeScore, Setup};
use crate::state::{Holders, State};

/// Fewer bytes than this are not worth a point.
const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_A_CONTAINER: i64 = 1000 << 20;

struct ImagesPresent {
    /// For each of the pod's images that some node has: who has it, and how many bytes it counts for.
    images: Vec<(Holders, i64)>,
    most_bytes: i64,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if !setup.scores() {
        return;
    }
    let (spec, nodes, release) = (setup.pod.spec(), &setup.state.nodes, setup.state.release);
    let containers = || spec.init_containers.iter().chain(&spec.containers);
    let volumes = |feature| spec.image_volumes.iter().filter(move |_| release.has(feature));
    let images =
        containers().map(|container| &container.image).chain(volumes(Feature::ImageVolumeScore));
    let held = images.filter_map(|image| {
        let image = with_tag(image);
        let holders = nodes.images.holders(&image)?;
        // Nodes may disagree on the size; kube-scheduler keeps the first that it lists.
        let all_agree = holders.iter().all(|(_, bytes)| *bytes == holders[0].1);
        let (_, bytes) = *if all_agree {
            holders.first()
        } else {
            holders.iter().min_by_key(|(id, _)| &nodes.node(*id).name)
        }?;
        let spread = holders.len() as f64 / nodes.count() as f64;
        Some((Holders::clone(holders), (bytes as f64 * spread) as i64))
    });
    let images: Vec<(Holders, i64)> = held.collect();
    if !images.is_empty() {
        let count = containers().count() + volumes(Feature::ImageVolumeThreshold).count();
        let most_bytes = MOST_BYTES_A_CONTAINER * count as i64;
        setup.add_node_score(ImagesPresent { images, most_bytes });
    }
}

fn with_tag(image: &Text) -> Text {
    if image.rfind(':') > image.rfind('/') {
        image.clone()
    } else {
        format!("{image}:latest").into()
    }
}

impl NodeScore for ImagesPresent {
    fn add(&self, _: &State, first: usize, weight: f64, totals: &mut [f64]) {
        let mut held: SmallVec<[i64; 1]> = smallvec![0; totals.len()];
        for (holders, bytes) in &self.images {
            for (node, _) in &holders[holders.partition_point(|(node, _)| node.index() < first)..] {
                let Some(sum) = held.get_mut(node.index() - first) else { break };
                *sum = sum.saturating_add(*bytes);
            }
        }
        // Most nodes have as much as the one before, and dividing is slow.
        let (mut last, mut score) = (0, 0.0);
        for (total, bytes) in totals.iter_mut().zip(held).filter(|(_, bytes)| *bytes > LEAST_BYTES)
        {
            if std::mem::replace(&mut last, bytes) != bytes {
                let above_least = bytes.min(self.most_bytes) - LEAST_BYTES;
                score = weight * (100 * above_least / (self.most_bytes - LEAST_BYTES)) as f64;
            }
            *total += score;
        }
    }
}
