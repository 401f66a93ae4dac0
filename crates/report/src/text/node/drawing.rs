//! Who holds which CPU: a block for each NUMA node, a column for each core, a row for each thread.

use kubefit_pin::checkup::Holdings;

use crate::text::page::Page;
use crate::text::style::{FAINT, PLAIN, WIDTH};
use crate::text::table::{Align, Cell, Table};

const LABEL_WIDTH: usize = "    thread 0 ".len();
const KEY: &str = "R reserved   . shared   ! claimed twice   ? in no set";

pub fn draw(page: &mut Page, holdings: &Holdings) {
    page.heading("CPUs");
    for (node, cores) in &holdings.cores {
        page.paragraph("  ", PLAIN, &format!("NUMA node {node}"));
        draw_cores(page, holdings, cores);
    }
    if !holdings.cores.is_empty() {
        page.paragraph("  ", FAINT, KEY);
        page.finished_line("");
    }
    let mut table = Table::new(["", "CPUS", "HELD BY"].map(|it| (it, Align::Left)));
    for (index, (holder, cpus)) in holdings.held.iter().enumerate() {
        table.row([letters(index), cpus.to_string(), holder.to_string()].map(Cell::new));
    }
    for (mark, cpus, name) in
        [("R", &holdings.reserved, "the system"), (".", &holdings.shared, "the shared pool")]
    {
        if !cpus.is_empty() {
            table.row([mark, &cpus.to_string(), name].map(Cell::new));
        }
    }
    page.table(table);
}

fn draw_cores(page: &mut Page, holdings: &Holdings, cores: &[Vec<u32>]) {
    let highest = holdings.cores.values().flatten().flatten().max().copied().unwrap_or(0);
    let cell = highest.to_string().len().max(letters(holdings.held.len()).len()) + 1;
    let most = ((WIDTH - LABEL_WIDTH) / cell).min(16);
    for cores in cores.chunks(most) {
        let mut row = |label: &str, style, text: &dyn Fn(&[u32]) -> Option<String>| {
            let cells =
                cores.iter().map(|core| format!("{:>cell$}", text(core).unwrap_or_default()));
            let cells: String = cells.collect();
            page.finished_line(&format!(
                "{style}{label:LABEL_WIDTH$}{}{style:#}",
                cells.trim_end()
            ));
        };
        row("    core", FAINT, &|core| core.first().map(u32::to_string));
        for thread in 0..cores.iter().map(Vec::len).max().unwrap_or(0) {
            let label = format!("    thread {thread}");
            row(&label, PLAIN, &|core| core.get(thread).map(|&cpu| mark(holdings, cpu)));
        }
    }
}

fn mark(holdings: &Holdings, cpu: u32) -> String {
    let (is_reserved, is_shared) = (holdings.reserved.contains(cpu), holdings.shared.contains(cpu));
    let mut holders = holdings.held.iter().enumerate().filter(|(_, (_, it))| it.contains(cpu));
    match holders.next() {
        Some((index, (first, _))) => {
            // Containers of one pod take turns on a CPU.
            let has_rival = holders.any(|(_, (other, _))| !other.is_of_same_pod(first));
            if has_rival || is_reserved || is_shared { "!".into() } else { letters(index) }
        }
        None if is_reserved => "R".into(),
        None if is_shared => ".".into(),
        None => "?".into(),
    }
}

/// a to z, then aa, ab...
fn letters(index: usize) -> String {
    let before = if index < 26 { String::new() } else { letters(index / 26 - 1) };
    format!("{before}{}", char::from(b'a' + (index % 26) as u8))
}
