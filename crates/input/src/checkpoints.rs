//! VerticalPodAutoscalerCheckpoints, from files of any form.

use std::path::PathBuf;

use kubefit_model::Text;

use crate::collect::CheckpointSink;
use crate::source::Loader;
use crate::{Error, Loaded, Options};

/// Gives every record of a checkpoint to `take`, and returns the other objects, with
/// VerticalPodAutoscalers decoded. An object that names no namespace is left without one.
pub fn read_checkpoints(paths: &[PathBuf], take: &mut CheckpointSink) -> Result<Loaded, Error> {
    let options = Options { default_namespace: Text::default(), ..Options::default() };
    let mut loader = Loader::new(&options);
    let mut take = |checkpoint| take(checkpoint);
    loader.checkpoints = Some(&mut take);
    paths.iter().try_for_each(|path| loader.named(path))?;
    Ok(loader.finish())
}
