//! The flags that say which Prometheus to read usage from.

use std::path::PathBuf;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use kubefit_live::prometheus::{Label, Source, Token};

use crate::failure::Failure;

const TOKEN_VARIABLE: &str = "KUBEFIT_PROMETHEUS_TOKEN";
const TWO_WEEKS: Moment = Moment::Earlier(SignedDuration::from_hours(14 * 24));

#[derive(clap::Args)]
pub struct PrometheusFlags {
    /// Read usage from this Prometheus, such as http://localhost:9090
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,

    /// Where its range starts: a length such as 36h or 4w, or a time [default: 2w]
    #[arg(long, value_name = "WHEN", value_parser = moment, requires = "prometheus")]
    since: Option<Moment>,

    /// Where its range ends: how long ago, or a time [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment, requires = "prometheus")]
    until: Option<Moment>,

    /// Read only series with this label, such as cluster=prod; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "prometheus")]
    prometheus_label: Vec<Label>,

    /// A file with a bearer token, in place of $KUBEFIT_PROMETHEUS_TOKEN
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_token_file: Option<PathBuf>,

    /// A header to send, such as X-Scope-OrgID=team-a for a tenant; may be repeated
    // Parsed later, since clap would print a value that it refuses.
    #[arg(long, value_name = "NAME=VALUE", requires = "prometheus")]
    prometheus_header: Vec<String>,

    /// The authorities to trust in place of the system's, or the server's own certificate
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum Moment {
    At(Timestamp),
    Earlier(SignedDuration),
}

impl PrometheusFlags {
    /// `None` without `--prometheus`. Without a namespace, all are read.
    pub fn source(&self, namespace: Option<&str>) -> Result<Option<Source>, Failure> {
        let Some(url) = self.prometheus.clone() else { return Ok(None) };
        let now = Timestamp::now();
        let until = self.until.map_or(now, |until| until.counted_from(now)).min(now);
        let since = self.since.unwrap_or(TWO_WEEKS).counted_from(until);
        if since >= until {
            return Err(Failure::Usage {
                cause: format!("the range from {since:.0} to {until:.0} is empty"),
                help: "give a --since that is in the past, and before --until",
            });
        }
        let variable = || std::env::var(TOKEN_VARIABLE).ok().filter(|it| !it.trim().is_empty());
        let file = self.prometheus_token_file.clone().map(Token::File);
        Ok(Some(Source {
            url,
            token: file.or_else(|| variable().map(Token::Text)),
            headers: self.prometheus_header.clone(),
            ca_file: self.prometheus_ca_file.clone(),
            namespace: namespace.map(str::to_owned),
            labels: self.prometheus_label.clone(),
            since,
            until,
        }))
    }
}

impl Moment {
    fn counted_from(self, end: Timestamp) -> Timestamp {
        let time = match self {
            Self::At(time) => time,
            Self::Earlier(length) => end.checked_sub(length).unwrap_or_default(),
        };
        time.max(Timestamp::UNIX_EPOCH)
    }
}

fn moment(text: &str) -> Result<Moment, &'static str> {
    let length =
        || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let midnight = || format!("{text}T00:00:00Z").parse().ok();
    let time = text.parse().ok().or_else(midnight).map(Moment::At);
    time.or_else(|| length().map(|length| Moment::Earlier(length.abs()))).ok_or(
        "write a length such as 36h, 10d or 4w, a date, or a time such as 2026-03-01T08:00:00Z",
    )
}
