//! The log on standard error, as text or as one JSON object a line.

use std::fmt;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use kubefit_model::printable;

/// The verbosity from which Kubernetes' components log a line for each object.
const DETAILED: u8 = 2;
/// The verbosity from which a process logs its whole state as it stops.
const EXHAUSTIVE: u8 = 9;

#[derive(Clone, Copy, Debug, Default)]
pub struct Logging {
    pub is_json: bool,
    pub verbosity: u8,
}

impl Logging {
    pub fn start(self) {
        let ours = match self.verbosity {
            ..DETAILED => Level::INFO,
            DETAILED..EXHAUSTIVE => Level::DEBUG,
            _ => Level::TRACE,
        };
        // Libraries' details could hold credentials.
        let filter = Targets::new().with_default(Level::WARN).with_target("kubefit", ours);
        // A log that is closed or full is no reason to stop.
        let lines = layer().with_writer(std::io::stderr).log_internal_errors(false);
        let lines = match self.is_json {
            true => lines.event_format(Json).boxed(),
            false => lines.with_target(false).boxed(),
        };
        // Fails only if the caller has set a logger of its own, which is as good.
        let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
    }
}

/// `digest` is called only if its lines would be shown.
pub fn log_state(digest: impl FnOnce() -> Vec<String>) {
    if tracing::enabled!(Level::TRACE) {
        digest().iter().for_each(|fact| tracing::trace!("state: {}", printable(fact)));
    }
}

/// With the keys of Kubernetes' JSON format, where an error is a line without `v`.
struct Json;

impl<S, N> FormatEvent<S, N> for Json
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let (mut line, level) = (Line::default(), *event.metadata().level());
        event.record(&mut line);
        line.set("ts", Timestamp::now().as_microsecond() as f64 / 1000.0);
        line.set("level", level.as_str().to_lowercase());
        if level != Level::ERROR {
            line.set(
                "v",
                match level {
                    Level::TRACE => EXHAUSTIVE,
                    Level::DEBUG => DETAILED,
                    _ => 0,
                },
            );
        }
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

#[derive(Default)]
struct Line(Map<String, Value>);

impl Line {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(if key == "message" { "msg" } else { key }.to_owned(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }
}
