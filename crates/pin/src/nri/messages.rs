//! The few fields of NRI's `v1alpha1` messages that pinning reads and writes.

use std::collections::BTreeMap;

use kubefit_model::protobuf::{self, Value, field, number};

use crate::pinning::{Container, Placement, Resources, Sandbox};

const STOPPED: u64 = 4;
const SHARES_PER_CPU: u64 = 1024;
/// They stand for no request. A kubelet sends them with an update of memory alone.
const LEAST_SHARES: u64 = 2;
/// The kernel allows no more, so the shares of a container with 256 CPUs or more do not tell.
const MOST_SHARES: u64 = 1 << 18;

/// As in protobuf itself, a field that is absent has its zero value.
#[derive(Clone, Copy)]
pub(super) struct Message<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    fn values(mut self, wanted: u32) -> impl Iterator<Item = Value<'a>> {
        let fields = std::iter::from_fn(move || protobuf::next_field(&mut self.0));
        fields.filter(move |(own, _)| *own == wanted).map(|(_, value)| value)
    }

    pub fn all(self, wanted: u32) -> impl Iterator<Item = Self> {
        self.values(wanted).filter_map(|value| match value {
            Value::Bytes(bytes) => Some(Self(bytes)),
            Value::Number(_) => None,
        })
    }

    pub fn inner(self, wanted: u32) -> Self {
        self.all(wanted).next().unwrap_or(Self(&[]))
    }

    pub fn text(self, wanted: u32) -> String {
        String::from_utf8_lossy(self.inner(wanted).0).into_owned()
    }

    pub fn number(self, wanted: u32) -> u64 {
        match self.values(wanted).next() {
            Some(Value::Number(number)) => number,
            _ => 0,
        }
    }

    /// Of a wrapped number. Negative ones stand for no limit.
    fn positive(self, wanted: u32) -> Option<u64> {
        Some(self.inner(wanted).number(1)).filter(|it| it.cast_signed() > 0)
    }
}

pub(super) fn sandbox(message: Message) -> Sandbox {
    // The kubelet puts Guaranteed pods right under its root cgroup, and the others under their class.
    let cgroup = message.inner(8).text(3);
    let has_class = cgroup.split(['/', '-', '.']).any(|it| it == "burstable" || it == "besteffort");
    Sandbox {
        id: message.text(1),
        name: format!("{}/{}", message.text(4), message.text(2)),
        uid: message.text(3),
        is_guaranteed: cgroup.contains("kubepods") && !has_class,
        is_running: message.number(9) != 0,
    }
}

pub(super) fn container(message: Message) -> Container {
    Container {
        id: message.text(1),
        sandbox: message.text(2),
        name: message.text(3),
        resources: resources(message.inner(11).inner(3)),
    }
}

pub(super) fn unless_stopped(message: Message) -> Option<Container> {
    (message.number(4) != STOPPED).then(|| container(message))
}

pub(super) fn resources(message: Message) -> Resources {
    let cpu = message.inner(2);
    let whole =
        |amount: u64, unit: u64| if amount.is_multiple_of(unit) { amount / unit } else { 0 };
    let shares = cpu.positive(1).filter(|shares| *shares > LEAST_SHARES);
    let whole_cpus = shares.map(|shares| match cpu.positive(2).zip(cpu.positive(3)) {
        Some((quota, period)) if shares >= MOST_SHARES => whole(quota, period),
        _ => whole(shares, SHARES_PER_CPU),
    });
    Resources {
        whole_cpus: whole_cpus.and_then(|count| count.try_into().ok()),
        memory_limit: message.inner(1).positive(1),
        has_huge_pages: message.all(3).any(|limit| limit.number(2) > 0),
        placement: Placement {
            cpus: cpu.text(6).parse().unwrap_or_default(),
            memory_nodes: cpu.text(7).parse().unwrap_or_default(),
        },
    }
}

fn linux_resources(Placement { cpus, memory_nodes }: &Placement) -> Vec<u8> {
    field(2, [field(6, cpus.to_string()), field(7, memory_nodes.to_string())].concat())
}

pub(super) fn adjustment(placement: &Placement) -> Vec<u8> {
    field(1, field(6, field(2, linux_resources(placement))))
}

/// As the repeated field `list`. One that fails, as for a container that has just ended, fails nothing else.
pub(super) fn updates(list: u32, updates: &BTreeMap<String, Placement>) -> Vec<u8> {
    let update = |(id, placement): (&String, &Placement)| {
        let linux = field(1, linux_resources(placement));
        field(list, [field(1, id), field(2, linux), number(3, 1)].concat())
    };
    updates.iter().flat_map(update).collect()
}
