//! PodDisruptionBudgets.

use super::Options;
use super::envelope::envelope;
use super::fault::Read;
use super::reader::{Reader, fields};
use super::selector::selector;
use super::workload::share;
use crate::{Pdb, PdbLimit, StableSort};

pub(super) fn pdb(r: &mut Reader, options: &Options) -> Read<Pdb> {
    let (mut it, mut observed) = (Pdb::default(), None);
    let mut is_beta = options.api_version == Some("policy/v1beta1");
    let metadata = envelope!(r {
        "apiVersion" => is_beta = r.string()? == "policy/v1beta1",
        "spec" => spec(r, &mut it)?,
        "status" => observed = status(r, &mut it)?,
    });
    it.allowed.take_if(|_| observed.is_some_and(|observed| observed < metadata.generation));
    // The beta version gave an empty selector the opposite meaning.
    it.selector.take_if(|selector| is_beta && selector.selects_everything());
    let namespace = metadata.namespace(options);
    Ok(Pdb { namespace, name: metadata.name, version: metadata.version, ..it })
}

fn spec(r: &mut Reader, it: &mut Pdb) -> Read<()> {
    fields!(r {
        "selector" => it.selector = selector(r)?,
        "unhealthyPodEvictionPolicy" => it.lets_unready_go = r.string()? == "AlwaysAllow",
        "minAvailable" => it.limit = share(r)?.map(PdbLimit::MinAvailable).or(it.limit),
        "maxUnavailable" => it.limit = share(r)?.map(PdbLimit::MaxUnavailable).or(it.limit),
    });
    Ok(())
}

/// Gives its `observedGeneration`.
fn status(r: &mut Reader, it: &mut Pdb) -> Read<Option<i64>> {
    let mut observed = None;
    fields!(r {
        "observedGeneration" => observed = r.or_default(|r| r.optional(|r| r.integer(0..=i64::MAX)))?,
        "disruptionsAllowed" => it.allowed = r.optional(|r| r.integer(i32::MIN..=i32::MAX))?,
        "disruptedPods" => r.fields(|r, pod| {
            it.disrupted_pods.push(pod.into());
            r.skip()
        })?,
    });
    it.disrupted_pods.stable_sort();
    Ok(observed)
}
