//! The state as lines of text, to hold a process that has run for long against a fresh one.

use kubefit_place::fingerprint;

use crate::Autoscaler;

impl Autoscaler {
    /// The cluster, the VPA that sizes each pod, and each container's history.
    pub fn digest(&mut self) -> Vec<String> {
        let state = &mut self.state;
        let mut lines = state.cluster.digest(&state.profile, Vec::new());
        for (_, known) in &state.pods {
            let sized_by = known.sized_by.and_then(|at| state.verticals.get(at));
            let (pod, sized_by) = (&known.pod, sized_by.map_or("none", |vpa| &vpa.id.name));
            lines.push(format!("pod {}/{} is sized by {sized_by}", pod.namespace(), pod.name));
        }
        for (_, vertical) in &state.verticals {
            let name = format!("{}/{}", vertical.id.namespace, vertical.id.name);
            lines.push(format!("vpa {name}"));
            for it in &vertical.histories {
                let history = fingerprint(&it.history.store(0));
                lines.push(format!("history {name}/{} {history}", it.name));
            }
        }
        lines
    }
}
