//! Why a kubelet's topology manager would reject a pod, with the numbers.

use std::fmt;

use kubefit_model::{Quantity, Text};
use kubefit_pin::NumaRefusal;

use super::needs::Machine;

/// The one that is nearest to a fit sorts first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Misalignment {
    /// If not, the pod may fit, depending on what the node's next report would tell.
    pub is_sure: bool,
    /// The node would reject the pod even if it were empty.
    pub is_hopeless: bool,
    /// Absent if there were too many orders to try.
    shortage: Option<Shortage>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Shortage {
    /// Otherwise the pod would take the room of one that the kubelet has yet to report.
    is_own: bool,
    resource: Text,
    lacks: u64,
    needs: u64,
    /// Zero where any will do.
    zones: u32,
    free: Vec<u64>,
    room_elsewhere: bool,
    is_grouped: bool,
}

impl Misalignment {
    pub(super) fn new(
        machine: &Machine,
        refusal: &NumaRefusal,
        is_own: bool,
        is_sure: bool,
        is_hopeless: bool,
    ) -> Self {
        let shortage = Shortage {
            is_own,
            resource: machine.resources[refusal.resource].clone(),
            lacks: refusal.amount.saturating_sub(refusal.free.iter().copied().max().unwrap_or(0)),
            needs: refusal.amount,
            zones: if machine.is_whole { 0 } else { refusal.width },
            free: refusal.free.to_vec(),
            room_elsewhere: refusal.room_elsewhere,
            is_grouped: refusal.is_grouped,
        };
        Self { is_sure, is_hopeless, shortage: Some(shortage) }
    }

    pub(super) fn too_many_orders() -> Self {
        Self::default()
    }

    /// What is left when the numbers that belong to one node are taken out.
    pub fn likeness(&self) -> Self {
        let blank = |it: &Shortage| Shortage { lacks: 0, free: Vec::new(), ..it.clone() };
        Self { shortage: self.shortage.as_ref().map(blank), ..*self }
    }
}

impl fmt::Display for Misalignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(it) = &self.shortage else {
            return f.write_str("too many of its pods are not yet in its NUMA report");
        };
        let show = |units: &u64| Quantity::from_units((*units).into()).show(&it.resource);
        if !it.is_own {
            f.write_str("if it comes first, another pod ")?;
        }
        write!(f, "needs {} {} ", show(&it.needs), it.resource)?;
        match it.zones {
            0 => f.write_str("of its own")?,
            1 => f.write_str("in one NUMA node")?,
            zones => write!(f, "in {zones} NUMA nodes")?,
        }
        if it.is_grouped {
            f.write_str(", which other pods' memory has grouped otherwise")?;
        }
        if it.room_elsewhere {
            f.write_str(", together with the rest of what it asks for")?;
        }
        let free: Vec<String> = it.free.iter().map(show).collect();
        match free.split_last() {
            Some((last, [])) => write!(f, "; {last} free")?,
            Some((last, others)) => write!(f, "; {} and {last} are free", others.join(", "))?,
            None => {}
        }
        if self.is_sure { Ok(()) } else { f.write_str(" at worst") }
    }
}
