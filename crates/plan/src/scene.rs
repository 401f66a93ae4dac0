//! From a question to the moment before placing: `-c` loaded, `-f` applied, the pods waiting.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    Claim, NAMESPACE_NAME_LABEL, Namespace, Node, Object, Pod, PodShape, Text, Workload,
    apply_defaults,
};

use crate::batch::Batch;
use crate::capacity::{Replicated, Scaler};
use crate::claims::note_refused_claim;
use crate::expand::{Existing, Expander, is_live};
use crate::inventory::Inventory;
use crate::notes::Notes;
use crate::owners::Owners;
use crate::preemption::nominated_node;
use crate::quotas::Quotas;
use crate::world::{World, zone_of};
use crate::{Error, NoteKind, Question, WorkloadId, node_patches};

pub(crate) struct Scene {
    pub world: World,
    pub existing: Existing,
    pub batch: Batch,
    /// CronJobs and Helm hooks of `-f`.
    pub occasional: Vec<Applied>,
    pub replicated: Replicated,
    pub inventory: Inventory,
    pub notes: Notes,
}

/// Something in `-f` that makes pods.
pub(crate) enum Applied {
    Workload(Box<Workload>),
    Pod(Pod),
}

impl Applied {
    pub fn id(&self) -> WorkloadId {
        match self {
            Self::Workload(workload) => WorkloadId::of(workload),
            Self::Pod(pod) => WorkloadId::of_pod(pod),
        }
    }

    /// What it is one of, if it is not steady state.
    pub fn occasion(&self) -> Option<&'static str> {
        let (hook, scheduled) = match self {
            Self::Workload(it) => (&it.hook, it.kind == kubefit_model::WorkloadKind::CronJob),
            Self::Pod(pod) => (&pod.shape.hook, false),
        };
        hook.as_ref().map(|_| "Helm hooks").or(scheduled.then_some("CronJobs"))
    }
}

impl Scene {
    pub fn set(question: Question) -> Result<Self, Error> {
        let mut notes = Notes::default();
        let inventory = Inventory::take(&question, &mut notes)?;
        let quotas = Quotas::take(&question, &mut notes);
        let scaler = Scaler::of(&question, &mut notes);
        let unreadable = crate::unreadable::take(&question, &mut notes);
        let config = question.config.unwrap_or_default();
        let mut world = World::new(config, question.seed, question.unlisted);
        (world.quotas, world.unreadable) = (quotas, unreadable);
        let mut owners = Owners::default();
        for object in question.cluster.iter().chain(&question.apply) {
            world.admission.learn(object);
            if let Object::Workload(workload) = object {
                owners.learn(workload);
            }
        }
        let (mut existing, unbound) = load(&mut world, question.cluster, owners);
        name_namespaces(&mut world, &inventory, &existing, &question.apply);
        hold_nominations(&mut world, &existing);
        existing.find_unexplained(&mut world);
        let patched = question.apply.iter().filter_map(|object| match object {
            Object::Node(node) => Some(world.cluster.node(&node.name)?.node.clone()),
            _ => None,
        });
        let patched: Vec<Node> = patched.collect();
        let (applied, new_nodes) = apply(&mut world, question.apply, unbound, &mut notes);
        crate::unreadable::avoid_nodes(&mut world);
        world.budgets.complete(&existing, &mut world.cluster);
        let running = existing.pods.iter().filter(|pod| !pod.is_finished() && !pod.terminating);
        let named = running.filter_map(|pod| pod.node.as_ref());
        world.missing_nodes =
            named.filter(|node| world.cluster.node(node).is_none()).cloned().collect();
        let zones = world.cluster.nodes().filter_map(|load| zone_of(load.node));
        world.volumes.zones = zones.map(|(key, zone)| (key, zone.clone())).collect();

        let (occasional, mut steady) = without_dependents(applied, &existing.owners)
            .partition::<Vec<_>, _>(|applied| applied.occasion().is_some());
        let replicated = scaler.apply(&existing, &mut steady, &mut notes)?;
        let expander = Expander::new(&mut world, &existing, &mut notes);
        expander.check_size(&steady)?;
        expander.check_size(&occasional)?;
        let mut batch = expander.steady_state(steady, &new_nodes);
        // Their strategies are unknown.
        for group in
            batch.groups.iter_mut().filter(|it| replicated.inferred.binary_search(&it.id).is_ok())
        {
            group.workload = None;
        }
        world.quotas.enforce(&world.cluster, &existing, &mut batch, &mut notes);
        node_patches::doubt_evictions(&world.cluster, &patched, &mut notes);
        Ok(Self { world, existing, batch, occasional, replicated, inventory, notes })
    }
}

/// Also returns the claims that are not bound.
fn load(world: &mut World, objects: Vec<Object>, owners: Owners) -> (Existing, Vec<Claim>) {
    let (mut pods, mut workloads, mut unbound) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut reports = Vec::new();
    for object in objects {
        match &object {
            Object::Workload(it) => _ = workloads.insert(WorkloadId::of(it), (**it).clone()),
            Object::Claim(claim) if !claim.bind_completed => unbound.push((**claim).clone()),
            Object::Volume(volume) => world.volumes.learn(volume),
            Object::Budget(budget) => world.budgets.learn((**budget).clone()),
            _ => {}
        }
        match object {
            Object::Pod(pod) => pods.push(pod),
            Object::NodeTopology(_) => reports.push(object),
            object => _ = world.cluster.put(object),
        }
    }
    // Pods written by hand lack the defaults. The old shape is kept so that its address stays its own.
    let mut defaulted: HashMap<*const PodShape, [Arc<PodShape>; 2]> = HashMap::new();
    for pod in &mut pods {
        let [_, shape] = defaulted.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| {
            let mut shape = (*pod.shape).clone();
            apply_defaults(&mut shape);
            if shape.spec.priority.is_none() && shape.spec.priority_class.is_some() {
                // Only the priority is wanted, and it is set whatever else admission refuses.
                let mut admitted = shape.clone();
                _ = world.admission.admit(&mut admitted);
                shape.spec.priority = admitted.spec.priority;
                shape.spec.never_preempts = admitted.spec.never_preempts;
            }
            let same = shape == *pod.shape;
            [Arc::clone(&pod.shape), if same { Arc::clone(&pod.shape) } else { Arc::new(shape) }]
        });
        pod.shape = Arc::clone(shape);
        if pod.node.is_some() {
            world.cluster.put(pod.clone());
        }
    }
    // After the pods, so that a report can include those that were written by hand.
    reports.into_iter().for_each(|report| _ = world.cluster.put(report));
    (Existing::new(pods, workloads, owners), unbound)
}

fn hold_nominations(world: &mut World, existing: &Existing) {
    for pod in existing.pods.iter().filter(|pod| is_live(pod)) {
        if let Some(node) = nominated_node(pod).filter(|node| world.cluster.node(node).is_some()) {
            world.cluster.nominate(pod, Some(node));
        }
    }
}

/// Gives the namespaces that the input lacks the one label that is sure.
fn name_namespaces(
    world: &mut World,
    inventory: &Inventory,
    existing: &Existing,
    apply: &[Object],
) {
    let applied = apply.iter().filter_map(|object| match object {
        Object::Pod(pod) => Some(pod.namespace()),
        Object::Workload(workload) => Some(&workload.namespace),
        _ => None,
    });
    for name in existing.pods.iter().map(Pod::namespace).chain(applied) {
        if !inventory.namespaces.contains(name) && world.unknown_namespaces.insert(name.clone()) {
            let labels = [(NAMESPACE_NAME_LABEL, name.clone())].into_iter().collect();
            world.cluster.put(Object::Namespace(Namespace {
                name: name.clone(),
                labels,
                ..Namespace::default()
            }));
        }
    }
}

/// Applies all that makes no pods. Returns the rest, and the names of the nodes that are new,
/// or have new labels or taints.
fn apply(
    world: &mut World,
    objects: Vec<Object>,
    unbound: Vec<Claim>,
    notes: &mut Notes,
) -> (Vec<Applied>, HashSet<Text>) {
    let (mut applied, mut claims) = (Vec::new(), Vec::new());
    let (mut new_nodes, mut supplied) = (HashSet::new(), HashSet::new());
    let cluster = &mut world.cluster;
    for object in objects {
        match object {
            Object::Pod(pod) if pod.is_finished() || pod.terminating => {
                let cause = "Pods in -f that have finished or are being deleted are left out";
                notes.about(NoteKind::Assumed, cause, format!("{}/{}", pod.namespace(), pod.name));
            }
            Object::Pod(pod) => applied.push(Applied::Pod(pod)),
            Object::Workload(workload) => applied.push(Applied::Workload(workload)),
            Object::Node(node) => {
                let name = node.name.clone();
                if node_patches::apply(cluster, *node, notes) {
                    new_nodes.insert(name);
                }
            }
            Object::Budget(budget) => world.budgets.apply(*budget),
            // Applying a claim or a volume again does not undo its binding.
            Object::Claim(claim) if cluster.claim(&claim.namespace, &claim.name).is_some() => {}
            Object::Volume(volume) if cluster.volume(&volume.name).is_some() => {}
            Object::Claim(claim) => claims.push(*claim),
            Object::Volume(mut volume) => {
                volume.available |= volume.claim.is_none();
                supplied.insert(volume.class.clone());
                world.volumes.learn(&volume);
                cluster.put(*volume);
            }
            Object::StorageClass(class) => {
                if cluster.storage_class(&class.name).is_none() {
                    supplied.insert(class.name.clone());
                }
                cluster.put(Object::StorageClass(class));
            }
            object => _ = cluster.put(object),
        }
    }
    // A claim that the controller has left unbound stays so, unless -f brings what it lacked.
    for mut claim in unbound {
        let admitted = world.admission.admit_claim(&claim.namespace, &mut claim.spec).is_ok();
        if admitted && supplied.contains(claim.class()) {
            world.volumes.create(cluster, claim);
        }
    }
    for mut claim in claims {
        match world.admission.admit_claim(&claim.namespace, &mut claim.spec) {
            Ok(()) => world.volumes.create(cluster, claim),
            Err(rejection) => note_refused_claim(&claim, &rejection, notes),
        }
    }
    (applied, new_nodes)
}

/// Leaves out what a controller in the same list makes, as `kubectl get all` prints both.
fn without_dependents(applied: Vec<Applied>, owners: &Owners) -> impl Iterator<Item = Applied> {
    let controllers = applied.iter().filter(|it| matches!(it, Applied::Workload(_)));
    let controllers: HashSet<WorkloadId> = controllers.map(Applied::id).collect();
    applied.into_iter().filter(move |applied| match applied {
        Applied::Pod(pod) => !owners.chain(&pod.shape).any(|id| controllers.contains(&id)),
        Applied::Workload(it) => !it.owner.as_ref().is_some_and(|owner| {
            let owner = WorkloadId::of_owner(owner, &it.namespace);
            owner.kind != it.kind.name() && controllers.contains(&owner)
        }),
    })
}
