//! What containers have used, from tables and from Prometheus' saved replies.
//!
//! `files` hands each file to `table`, `top` or `saved`, which give samples to `order`. Those that
//! come in the order of time go straight on. For the other containers, the files are read again.

mod amount;
mod bare;
mod clusters;
mod files;
mod habit;
mod header;
mod measure;
mod notes;
mod order;
mod pod_name;
mod reply;
mod saved;
mod series;
mod signal;
mod table;
mod throttling;
mod time;
mod top;
mod words;

use std::path::PathBuf;

use kubefit_model::{Batches, CollectSorted, ContainerId, Sample, Usage};

use crate::Error;
pub use clusters::{Agreement, Clusters, Origins};
use files::Files;
use notes::Notes;
use order::Order;
pub use pod_name::workload_of_pod;
pub use reply::{Reply, Series, parse_query_range};
pub use throttling::{NOTABLE_THROTTLING, PERIODS_A_SECOND};

/// Reads files, folders and archives; `-` is standard input.
///
/// Each container gets its samples in the order of time, without duplicates, whatever the order
/// of rows and files. To start a container afresh, `open` is called again.
///
/// `agent-2-x2x4z` is a pod of `agent-2` if that `is_workload`, and else of an Indexed Job `agent`.
pub fn read_usage<S>(
    paths: &[PathBuf],
    is_workload: &dyn Fn(&str) -> bool,
    mut open: impl FnMut(&ContainerId) -> S,
    add: impl FnMut(&mut S, &Sample),
) -> Result<Usage<S>, Error> {
    let mut files = Files::open(paths)?;
    let mut batches = Batches::new(add);
    let mut deliver = |index: usize, opening: Option<&ContainerId>, sample: &Sample| {
        if let Some(id) = opening {
            batches.open(index, open(id));
        }
        batches.push(index, *sample);
    };
    let (mut order, mut notes) = (Order::new(&mut deliver, is_workload), Notes::default());
    files.read(&mut order, &mut notes)?;
    while order.wants_another_pass() {
        files.read(&mut order, &mut Notes::default())?;
    }
    let kept = order.finish(&mut notes)?.into_iter();
    let mut states = batches.finish();
    let containers = kept.filter_map(|(index, id)| Some((id, states.get_mut(index)?.take()?)));
    Ok(Usage {
        containers: containers.collect_sorted(),
        notes: notes.sentences().collect(),
        is_partial: notes.has(notes::Remark::Partial),
    })
}
