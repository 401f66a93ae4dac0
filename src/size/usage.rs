//! The flags that say where usage comes from, and the histories that it makes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kubefit_model::{ContainerId, Sample};
use kubefit_size::{Backtest, History, Policy};

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct UsageFlags {
    /// Usage as CSV, a Grafana export or a saved Prometheus reply. Repeatable
    #[arg(long, value_name = "PATH", required = true)]
    usage: Vec<PathBuf>,

    /// How to size [default: steady]
    #[arg(long, value_name = "NAME", value_parser = policy_name())]
    policy: Option<Policy>,
}

pub struct Track {
    pub history: History,
    pub backtest: Option<Box<Backtest>>,
}

impl UsageFlags {
    pub fn policy(&self) -> Policy {
        self.policy.unwrap_or_default()
    }

    pub fn read(
        &self,
        backtest: impl Fn(&ContainerId) -> Option<Backtest>,
    ) -> Result<(BTreeMap<ContainerId, Track>, Vec<String>), Failure> {
        let open = |id: &ContainerId| Track {
            history: History::default(),
            backtest: backtest(id).map(Box::new),
        };
        let usage = kubefit_input::read_usage(&self.usage, open, Track::add)?;
        Ok((usage.containers, usage.notes))
    }
}

impl Track {
    fn add(&mut self, sample: &Sample) {
        match &mut self.backtest {
            Some(backtest) => backtest.add(&mut self.history, sample),
            None => _ = self.history.add(sample),
        }
    }
}

fn policy_name() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(Policy::ALL.map(Policy::name))
        .map(|name| Policy::ALL.into_iter().find(|it| it.name() == name).unwrap_or_default())
}
