//! `node pin`: keeps a connection to the container runtime, and an eye on the machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kubefit_model::printable;
use kubefit_pin::nri::Session;
use kubefit_pin::pinning::{Notice, Pinner, StateDir};
use kubefit_pin::{
    CpuSet, PolicyOptions, Reservation, StaticPolicy, Topology, TopologyManager, root_folder,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::Error;
use crate::operations::until_stopped;

/// Between tries to connect, and between looks at the machine.
const PAUSE: Duration = Duration::from_secs(1);
const USE_NO_POLICY: &str = "set the kubelet's cpuManagerPolicy to none and its \
    memoryManagerPolicy to None, or leave the pinning to it";

pub struct PinOptions {
    pub socket: PathBuf,
    pub state_dir: PathBuf,
    pub kubelet_root: PathBuf,
    pub sysfs: PathBuf,
    /// With none, one CPU is chosen as the kubelet would.
    pub reserved: CpuSet,
    pub policy: PolicyOptions,
    pub manager: TopologyManager,
}

struct Plugin {
    options: PinOptions,
    state: StateDir,
    pinner: Pinner,
    /// The kernel's list, as it was when the topology was read.
    online: Option<Vec<u8>>,
    is_stored: bool,
}

/// Works until SIGTERM or SIGINT, or until the kubelet takes over the pinning.
pub fn run_pin(options: PinOptions) -> Result<(), Error> {
    root_folder::refuse_beside_a_kubelet(&options.kubelet_root, USE_NO_POLICY)?;
    options.refuse_a_static_policy()?;
    let (online, policy) = (options.online(), options.policy()?);
    if !options.reserved.is_empty() && options.reserved.is_disjoint(policy.topology().online()) {
        let cause = format!("none of the reserved CPUs {} is online", options.reserved);
        return Err(Error::Setting { cause, help: "correct --reserved-cpus" });
    }
    let (state, damage) = StateDir::open(&options.state_dir)?;
    if let Some(damage) = damage {
        tracing::warn!("{}; the pins are rebuilt from the runtime", printable(&damage));
    }
    state.save_settings(&policy)?;
    tracing::info!(
        "CPUs {} are online, and {} reserved",
        policy.topology().online(),
        policy.reserved()
    );
    let pinner = Pinner::new(policy, &state.record());
    until_stopped(Plugin { options, state, pinner, online, is_stored: true }.work())
}

impl PinOptions {
    fn refuse_a_static_policy(&self) -> Result<(), Error> {
        root_folder::static_policy_in(&self.kubelet_root).map_or(Ok(()), |evidence| {
            let cause = format!("the kubelet pins this machine's containers: {evidence}");
            Err(Error::Setting { cause, help: USE_NO_POLICY })
        })
    }

    fn online(&self) -> Option<Vec<u8>> {
        std::fs::read(self.sysfs.join("devices/system/cpu/online")).ok()
    }

    fn policy(&self) -> Result<StaticPolicy, Error> {
        let unusable =
            |cause: String| Error::Setting { cause, help: "pinning needs the machine's /sys" };
        let topology = Topology::from_sysfs(&self.sysfs).map_err(|it| unusable(it.to_string()))?;
        let reservation = match self.reserved.intersection(topology.online()) {
            online if online.is_empty() => Reservation::Count(1),
            online => Reservation::Cpus(online),
        };
        StaticPolicy::new(topology, reservation, self.policy, self.manager)
            .map_err(|it| unusable(it.to_string()))
    }
}

impl Plugin {
    async fn work(mut self) -> Error {
        let mut told = None;
        loop {
            let cause = match UnixStream::connect(&self.options.socket).await {
                Ok(socket) => match self.serve(socket).await {
                    Ok(cause) => cause,
                    Err(error) => return error,
                },
                Err(cause) => format!("{cause}; is NRI switched on in the runtime?"),
            };
            if told.as_ref() != Some(&cause) {
                warn_of_absence(&self.options.socket, &cause);
                told = Some(cause);
            }
            sleep(PAUSE).await;
            if let Err(error) = self.look_at_the_machine() {
                return error;
            }
        }
    }

    /// Returns why the connection ended.
    async fn serve(&mut self, mut socket: UnixStream) -> Result<String, Error> {
        let (mut session, mut buffer, mut looks) =
            (Session::open(), vec![0; 1 << 16], interval(PAUSE));
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let outgoing = session.outgoing(&mut self.pinner);
            if session.is_synchronized && !(outgoing.is_empty() && self.is_stored) {
                self.store();
            }
            if let Err(cause) = socket.write_all(&outgoing).await {
                return Ok(cause.to_string());
            }
            self.pinner.take_notices().into_iter().for_each(log);
            let length = tokio::select! {
                read = socket.read(&mut buffer) => read,
                _ = looks.tick() => {
                    self.look_at_the_machine()?;
                    continue;
                }
            };
            let was_synchronized = session.is_synchronized;
            match length
                .map(|length| (length, session.receive(&buffer[..length], &mut self.pinner)))
            {
                Ok((0, _)) => return Ok("it closed the connection".into()),
                Ok((_, Err(cause))) => return Ok(cause.to_string()),
                Err(cause) => return Ok(cause.to_string()),
                Ok(_) => {}
            }
            if let Some(runtime) =
                session.runtime.as_ref().filter(|_| session.is_synchronized && !was_synchronized)
            {
                tracing::info!("pinning the containers of {}", printable(runtime));
            }
        }
    }

    /// A full disk must not keep a container from its CPUs, and the runtime remembers the pins too.
    fn store(&mut self) {
        let saved = self.state.save(self.pinner.record());
        if let (Err(cause), true) = (&saved, self.is_stored) {
            tracing::warn!("{cause}; pinning goes on");
        }
        self.is_stored = saved.is_ok();
    }

    fn look_at_the_machine(&mut self) -> Result<(), Error> {
        self.options.refuse_a_static_policy()?;
        let online = self.options.online();
        // While a CPU comes or goes its files may be missing, and the next look finds them.
        if online != self.online
            && let Ok(policy) = self.options.policy()
        {
            tracing::info!("CPUs {} are online now", policy.topology().online());
            if let Err(cause) = self.state.save_settings(&policy) {
                tracing::warn!("{cause}");
            }
            self.online = online;
            self.pinner.set_policy(policy);
        }
        Ok(())
    }
}

fn warn_of_absence(socket: &Path, cause: &str) {
    let (socket, cause) = (socket.display(), printable(cause));
    tracing::warn!(
        "waiting for the runtime at {socket}, and new containers run unpinned until then: {cause}"
    );
}

fn log(notice: Notice) {
    match notice {
        Notice::Pinned { container, cpus } => {
            tracing::info!("{} has CPUs {cpus}", printable(&container))
        }
        Notice::Unpinned { container, why } => {
            tracing::warn!("{} runs in the shared pool: it {why}", printable(&container));
        }
        Notice::MemoryUnbound { container } => tracing::warn!(
            "the memory of {} is not bound to its NUMA nodes, which might not hold it",
            printable(&container)
        ),
    }
}
