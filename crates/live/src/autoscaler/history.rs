//! Past usage from Prometheus, handed over as it is read.

use std::sync::Arc;
use std::time::Duration;

use kubefit_model::{ContainerId, Sample, Text};
use kubefit_resize::Event;
use tokio::sync::mpsc::{self, error::TrySendError};

use super::driver::News;
use crate::prometheus::{self, Error, Source};

const SAMPLES_AT_ONCE: usize = 128;

/// Gives the source of a namespace's usage. A range such as "the last week" moves with the clock.
pub type HistorySource = Arc<dyn Fn(&str) -> Result<Source, String> + Send + Sync>;

/// Loads the namespaces that it is sent, one at a time. It has a thread of its own, since reading
/// the replies would hold up the webhook.
pub fn start(source: HistorySource, news: News) -> mpsc::UnboundedSender<Text> {
    let (sender, mut namespaces) = mpsc::unbounded_channel::<Text>();
    std::thread::spawn(move || {
        let tell = |event| tell(&news, event);
        while let Some(namespace) = namespaces.blocking_recv() {
            let result = source(&namespace).and_then(|source| load(&source, &tell));
            tell(Event::HistoryLoaded(namespace, result));
        }
    });
    sender
}

/// It is called from within the reader's runtime, where `blocking_send` would panic.
fn tell(news: &News, event: Event) {
    let mut events = vec![event];
    while let Err(TrySendError::Full(unsent)) = news.try_send(events) {
        events = unsent;
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn load(source: &Source, tell: &impl Fn(Event)) -> Result<(), String> {
    let add = |(id, samples): &mut (ContainerId, Vec<Sample>), sample: &Sample| {
        samples.push(*sample);
        if samples.len() == SAMPLES_AT_ONCE {
            tell(Event::History(id.clone(), std::mem::take(samples)));
        }
    };
    let namespace = source.namespace.as_deref();
    match prometheus::read(source, |id| (id.clone(), Vec::new()), add) {
        // What is missing may hold the peaks. The engine drops what it was sent before a failure.
        Ok(usage) if usage.is_partial => return Err(usage.notes.join("; ")),
        Ok(usage) => {
            let containers = usage.containers.len();
            tracing::info!(namespace, containers, "read the history in Prometheus");
            usage.notes.iter().for_each(|note| tracing::warn!(namespace, "{note}"));
            usage.containers.into_values().for_each(|(id, rest)| tell(Event::History(id, rest)));
        }
        Err(Error::NoUsage { .. }) => tracing::info!(namespace, "Prometheus has no history"),
        Err(error) => return Err(crate::error::describe(&error)),
    }
    Ok(())
}
