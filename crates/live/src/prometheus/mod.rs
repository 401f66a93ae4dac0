//! Usage from Prometheus, or from a server with its API.

mod error;
mod kills;
mod owners;
mod piece;
mod queries;
mod server;
mod source;
mod trust;

use std::collections::BTreeMap;

use kubefit_model::Usage;
use kubefit_model::{ContainerId, Sample};
use tokio::runtime::Builder;

pub use self::error::Error;
use self::kills::Kills;
use self::owners::Owners;
use self::piece::Piece;
use self::queries::{Queries, STEP};
use self::server::Server;
pub use self::source::{Label, Source, Token};
use kubefit_model::printable;

/// The length of a piece, in steps. Prometheus allows 11,000.
const FIRST_STEPS: i64 = 60;
const MOST_STEPS: i64 = 1440;
/// Pieces grow until a reply has about this many points.
const WANTED_POINTS: usize = 500_000;

/// [`fetch`], for callers without a runtime.
pub fn read<S>(
    source: &Source,
    open: impl FnMut(&ContainerId) -> S,
    add: impl FnMut(&mut S, &Sample),
) -> Result<Usage<S>, Error> {
    let runtime = Builder::new_current_thread().enable_all().build().map_err(crate::Error::from)?;
    runtime.block_on(fetch(source, open, add))
}

/// Opens each container once, and adds its samples in the order of time, at whole minutes.
pub async fn fetch<S>(
    source: &Source,
    mut open: impl FnMut(&ContainerId) -> S,
    mut add: impl FnMut(&mut S, &Sample),
) -> Result<Usage<S>, Error> {
    let mut server = Server::connect(source).await?;
    let queries = Queries::new(source);
    let (mut owners, mut kills) = (Owners::default(), Kills::default());
    let (mut containers, mut sources) = (BTreeMap::new(), BTreeMap::new());

    let mut first = (source.since.as_second() + STEP - 1).div_euclid(STEP) * STEP;
    let end = source.until.as_second().div_euclid(STEP) * STEP;
    let (mut steps, mut most_steps) = (FIRST_STEPS, MOST_STEPS);
    while first <= end {
        steps = steps.min(most_steps).min((end - first) / STEP + 1);
        let last = first + (steps - 1) * STEP;
        let piece = match Piece::fetch(&mut server, &queries, (first, last)).await {
            Err(Error::TooMuch { .. }) if steps > 1 => {
                most_steps = steps / 2;
                continue;
            }
            piece => piece?,
        };
        let fitting = WANTED_POINTS as i64 * steps / piece.points().max(1) as i64;
        steps = fitting.clamp(1, 4 * steps);
        for (id, samples) in piece.into_samples(&mut owners, &mut kills, &mut sources) {
            let state = containers.entry(id).or_insert_with_key(&mut open);
            samples.iter().for_each(|sample| add(state, sample));
        }
        first = last + STEP;
        kills.forget_before(first);
    }

    if containers.is_empty() {
        return Err(no_usage(source, &server, &queries));
    }
    for (id, (origins, agreement)) in &sources {
        if let Some(clusters) = origins.several(*agreement) {
            let choice = printable(&format!("{}={}", clusters.label, clusters.values[0]));
            return Err(Error::Clusters { cause: printable(&clusters.cause(id)), choice });
        }
    }
    let notes = server.notes().chain(owners.notes()).collect();
    Ok(Usage { containers, notes, is_partial: server.is_partial() })
}

fn no_usage(source: &Source, server: &Server, queries: &Queries) -> Error {
    let (scope, help) = match queries.scope() {
        Some(scope) => (scope, "check -n, --prometheus-label, --since and --until"),
        None => (
            "any container",
            "check --since and --until, and that it scrapes the kubelets' /metrics/cadvisor",
        ),
    };
    let selection = format!("{} from {:.0} to {:.0}", printable(scope), source.since, source.until);
    let warnings = server.notes().map(|note| format!("\n  note: {note}"));
    let selection = std::iter::once(selection).chain(warnings).collect();
    Error::NoUsage { url: server.url().into(), selection, help }
}
