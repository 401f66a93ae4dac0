//! StatefulSets: pods with fixed names, each with its own claims.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Pod, PodVolume, Text, Workload};

use super::update::Revision;
use super::{Expander, Mould, create_claim, is_live};
use crate::batch::Hindrance;

impl Expander<'_> {
    pub(super) fn stateful_set(&mut self, set: &Workload, revision: Revision) {
        self.group().ordered = !set.parallel;
        let mut current: HashMap<&Text, &Pod> =
            revision.current.iter().map(|pod| (&pod.name, *pod)).collect();
        let first = set.first_ordinal as usize;
        for ordinal in first..first + self.wanted(set) {
            let name = smol_str::format_smolstr!("{}-{ordinal}", set.name);
            match current.remove(&name) {
                Some(pod) => self.keep(pod),
                None => self.stateful_pod(set, name, ordinal, revision.mould.clone()),
            }
        }
        for pod in revision.current.iter().filter(|pod| current.contains_key(&pod.name)) {
            self.remove(pod);
        }
    }

    pub(super) fn stateful_pod(
        &mut self,
        set: &Workload,
        name: Text,
        ordinal: usize,
        mut mould: Mould,
    ) {
        let key = (set.namespace.clone(), name.clone());
        let mut taken = !self.fixed_names.insert(key.clone());
        if let Some(namesake) = self.existing.pod(&set.namespace, &name)
            && !self.settled.contains(&key)
        {
            let selected =
                set.selector.as_ref().is_some_and(|it| it.matches(&namesake.shape.labels));
            // The controller waits for a pod that is leaving, and adopts an orphan.
            match !is_live(namesake) || (selected && namesake.shape.owner.is_none()) {
                true => self.remove(namesake),
                false => taken = true,
            }
        }
        let shape = Arc::make_mut(&mut mould.shape);
        shape.labels.set("statefulset.kubernetes.io/pod-name", name.clone());
        shape.labels.set("apps.kubernetes.io/pod-index", ordinal.to_string());
        for (volume, template) in &set.claim_templates {
            let claim = smol_str::format_smolstr!("{volume}-{name}");
            shape.spec.volumes.push(PodVolume::Claim(claim.clone()));
            if self.world.cluster.claim(&set.namespace, &claim).is_none()
                && let Err(hindrance) =
                    create_claim(self.world, &set.namespace, claim, template, None)
            {
                mould.hindrance = Some(hindrance);
            }
        }
        if taken {
            let message = format!("Another pod is already named {name}.");
            mould.hindrance = Some(Arc::new(Hindrance::Forbidden(message)));
        }
        self.create(name, mould);
    }
}
