//! Recommended sizes, from the result to the notes.

use kubefit_plan::Verdict;

use super::grounds::{self, bytes, cores, duration};
use super::page::{FAINT, Page};
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};
use super::words::count;
use super::{notes, replay};
use crate::{Advice, ContainerAdvice};

const MOST_CONTAINERS: usize = 40;

pub fn advice(advice: &Advice) -> String {
    let (containers, policy) = (count(advice.containers.len(), "container"), advice.policy.name());
    let mut page = Page::headed(&format!("Sized {containers} by the {policy} policy."));
    requests(&mut page, &advice.containers);
    if let Some(replay) = &advice.replay {
        replay::print(&mut page, replay, advice.policy);
    }
    notes::closing(&mut page, Verdict::Fits, &advice.notes);
    page.finish()
}

fn requests(page: &mut Page, containers: &[ContainerAdvice]) {
    page.heading("Requests");
    let mut table = Table::new([
        ("Workload", Left),
        ("Container", Left),
        ("CPU", Right),
        ("Memory", Right),
        ("History", Right),
        ("Rests on", Left),
    ]);
    for container in containers.iter().take(MOST_CONTAINERS) {
        let [cpu, memory] = container.known(container.recommendation.target);
        table.row([
            Cell::new(&container.id.workload),
            Cell::new(&container.id.container),
            Cell::new(cpu.map_or("unknown".into(), cores)),
            Cell::new(memory.map_or("unknown".into(), bytes)),
            Cell::new(duration(container.grounds.basis.seconds())),
            Cell::lines(grounds::measures(&container.grounds)).styled(FAINT),
        ]);
    }
    table.print(page);
    page.left_out(containers.len(), MOST_CONTAINERS, "containers");
}
