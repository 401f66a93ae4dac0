//! A node scores higher for holding the pod's images, the more so if they are large and common.

use kubefit_model::{Feature, Text};

use crate::search::{NodeScore, Setup};
use crate::state::{NodeId, State};

/// Fewer bytes than this are not worth a point.
const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_A_CONTAINER: i64 = 1000 << 20;

struct ImagesPresent {
    /// Each of the pod's images that some node has, and how many bytes it counts for.
    images: Vec<(Text, i64)>,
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
        let (_, &bytes) = holders.iter().min_by_key(|&(&id, _)| &nodes.node(id).name)?;
        let spread = holders.len() as f64 / nodes.count() as f64;
        Some((image, (bytes as f64 * spread) as i64))
    });
    let images: Vec<(Text, i64)> = held.collect();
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
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        let find =
            |(image, bytes): &(Text, i64)| Some((state.nodes.images.holders(image)?, *bytes));
        let images: smallvec::SmallVec<[_; 4]> = self.images.iter().filter_map(find).collect();
        for (node, total) in (first as u32..).zip(totals) {
            let held = images.iter().filter(|(holders, _)| holders.contains_key(&NodeId(node)));
            let bytes = held.fold(0, |sum: i64, (_, bytes)| sum.saturating_add(*bytes));
            let above_least = bytes.clamp(LEAST_BYTES, self.most_bytes) - LEAST_BYTES;
            *total += weight * (100 * above_least / (self.most_bytes - LEAST_BYTES)) as f64;
        }
    }
}
