//! Where usage comes from: files, or a Prometheus.

use std::path::PathBuf;

use kubefit_live::prometheus;
use kubefit_model::Usage;
use kubefit_plan::{Open, Track, Workloads};

use crate::failure::Failure;
use crate::inputs::is_standard_input;
use crate::progress::Progress;

pub struct UsageReader<'a> {
    pub files: &'a [PathBuf],
    pub prometheus: Option<prometheus::Source>,
}

impl UsageReader<'_> {
    pub fn read(&self, workloads: &Workloads, open: Open) -> Result<Usage<Track>, Failure> {
        let _progress = Progress::start("Reading usage");
        let is_workload = |name: &str| workloads.has_name(name);
        Ok(match &self.prometheus {
            Some(source) => prometheus::read(source, open, Track::add)?,
            None if self.files.is_empty() => {
                Usage { containers: [].into(), notes: vec![], is_partial: false }
            }
            None => kubefit_input::read_usage(self.files, &is_workload, open, Track::add)?,
        })
    }

    pub fn can_be_read_again(&self) -> bool {
        self.files.iter().all(|path| !is_standard_input(path) && (path.is_file() || path.is_dir()))
    }
}
