//! The flags of a backtest.

use std::path::PathBuf;

use jiff::{Span, SpanRelativeTo};

#[derive(clap::Args)]
pub struct ReplayFlags {
    /// Replay the usage, and show how each policy would have gone
    #[arg(long, requires = "samples")]
    pub backtest: bool,

    /// The time between decisions, such as 1h [default: 7d for steady and krr, else 5m]
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "backtest")]
    pub every: Option<i64>,

    /// Write the requests that the policy would have set, as CSV
    #[arg(long, value_name = "FILE", requires = "backtest")]
    pub timeline: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<i64, &'static str> {
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
    match text.parse().and_then(exact) {
        Ok(time) if time.as_secs() > 0 && time.subsec_nanos() == 0 => Ok(time.as_secs()),
        _ => Err("write a time of a second or more with its unit, such as 5m, 12h or 7d"),
    }
}
