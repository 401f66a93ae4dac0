//! The files of `--checkpoints` and `--write-checkpoints`.

use std::path::{Path, PathBuf};

use kubefit_model::Usage;
use kubefit_plan::Track;
use kubefit_size::{Checkpoints, Restored};

use crate::failure::Failure;
use crate::replacement;

pub fn read(paths: &[PathBuf]) -> Result<Checkpoints, Failure> {
    let mut all = Vec::new();
    let mut loaded = kubefit_input::read_checkpoints(paths, &mut |checkpoint| {
        all.push(Restored::new(checkpoint).map_err(|damage| damage.to_string())?);
        Ok(())
    })?;
    if all.is_empty() && !paths.is_empty() {
        loaded.notes.push("--checkpoints holds no VerticalPodAutoscalerCheckpoint.".to_owned());
    }
    Ok(Checkpoints::new(all, &loaded.objects, loaded.notes))
}

/// Refuses to write back to a file that holds more than would be written.
pub fn check_rewrite(stored: &Checkpoints, path: &Path) -> Result<(), Failure> {
    let (kept, mut unused) = (stored.names(), 0);
    let loaded = kubefit_input::read_checkpoints(&[path.into()], &mut |checkpoint| {
        unused += usize::from(!kept.contains(&(checkpoint.namespace, checkpoint.name)));
        Ok(())
    })?;
    match unused + loaded.objects.len() {
        0 => Ok(()),
        lost => Err(Failure::Usage {
            cause: format!(
                "--write-checkpoints would overwrite {}, and lose {lost} of its objects",
                path.display()
            ),
            help: "name another file: only one checkpoint of each container is written",
        }),
    }
}

pub fn write(stored: &Checkpoints, path: &Path, usage: &Usage<Track>) -> Result<(), Failure> {
    if usage.is_partial {
        return Err(Failure::Usage {
            cause: "the server marked the usage as partial, and a checkpoint would pass for whole"
                .into(),
            help: "read it again once the server has all its data, or leave out --write-checkpoints",
        });
    }
    let histories = usage.containers.iter().map(|(id, track)| (id, &track.history));
    replacement::write(path, |file| stored.write(file, histories))
}
