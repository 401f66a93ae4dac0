//! Runs Pod Security's checks while a pod's spec is read. A damaged setting counts as absent.

use super::fault::Read;
use super::reader::{Reader, loose_fields};
use crate::{Check, PodSpec, Security, Text};

#[rustfmt::skip]
const DEFAULT_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
    "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
];
const SELINUX_TYPES: &[&str] =
    &["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
/// The kubelet and the baseline level allow the same ones.
const SAFE_SYSCTLS: &[&str] = &[
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

/// What has been seen of one spec.
#[derive(Default)]
pub(super) struct Audit {
    baseline: Option<Check>,
    restricted: Option<Check>,
    pub pod: Context,
    lacks: Lacks,
    unsafe_sysctls: Vec<Text>,
    pub has_user_namespace: bool,
    has_root_user: bool,
    has_proc_mount: bool,
    has_host_path: bool,
    /// A snapshot's verdict, which stands for the settings that it left out.
    recorded: Option<Security>,
}

/// What the restricted level wants a `securityContext` to state.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    non_root: Option<bool>,
    has_seccomp: bool,
    bars_escalation: bool,
    drops_capabilities: bool,
}

/// What some container does not state.
#[derive(Default)]
struct Lacks {
    non_root: bool,
    refuses_non_root: bool,
    seccomp: bool,
    escalation: bool,
    capabilities: bool,
}

impl Audit {
    /// The baseline level refuses the pod if `is_failed`.
    pub fn forbid(&mut self, check: Check, is_failed: bool) {
        if is_failed {
            self.baseline = Some(self.baseline.map_or(check, |it| it.min(check)));
        }
        self.restrict(check, is_failed);
    }

    fn restrict(&mut self, check: Check, is_failed: bool) {
        if is_failed {
            self.restricted = Some(self.restricted.map_or(check, |it| it.min(check)));
        }
    }

    pub fn add_container(&mut self, context: Context) {
        self.lacks.non_root |= context.non_root.is_none();
        self.lacks.refuses_non_root |= context.non_root == Some(false);
        self.lacks.seccomp |= !context.has_seccomp;
        self.lacks.escalation |= !context.bars_escalation;
        self.lacks.capabilities |= !context.drops_capabilities;
    }

    /// `source` is a field of a volume.
    pub fn add_volume(&mut self, source: &str) {
        match source {
            "configMap"
            | "csi"
            | "downwardAPI"
            | "emptyDir"
            | "ephemeral"
            | "image"
            | "persistentVolumeClaim"
            | "projected"
            | "secret" => {}
            "hostPath" => self.has_host_path = true,
            _ => self.restrict(Check::VolumeTypes, true),
        }
    }

    /// Of a pod or of a container.
    pub fn context(&mut self, r: &mut Reader) -> Read<Context> {
        let mut it = Context::default();
        loose_fields!(r {
            "runAsNonRoot" => it.non_root = r.flag()?,
            "runAsUser" if r.peek() == b'0' => self.has_root_user |= r.bare()? == "0",
            "allowPrivilegeEscalation" => it.bars_escalation = r.flag()? == Some(false),
            "privileged" => self.forbid(Check::Privileged, r.flag()? == Some(true)),
            "procMount" => self.has_proc_mount |= !matches!(&*r.string_or_skip()?, "" | "Default"),
            "capabilities" => it.drops_capabilities = self.capabilities(r)?,
            "seccompProfile" => {
                let profile = r.loose_field("type")?;
                it.has_seccomp = !profile.is_empty();
                self.forbid(Check::Seccomp, profile == "Unconfined");
            },
            "appArmorProfile" => self.forbid(Check::AppArmor, r.loose_field("type")? == "Unconfined"),
            "seLinuxOptions" => loose_fields!(r {
                "type" => self.forbid(Check::SeLinux, !SELINUX_TYPES.contains(&&*r.string_or_skip()?)),
                "user" | "role" => self.forbid(Check::SeLinux, !r.string_or_skip()?.is_empty()),
            }),
            "windowsOptions" => loose_fields!(r {
                "hostProcess" => self.forbid(Check::HostProcess, r.flag()? == Some(true)),
            }),
            "sysctls" => r.loose_items(|r| self.sysctl(r))?,
        });
        Ok(it)
    }

    /// Whether they are as few as the restricted level wants.
    fn capabilities(&mut self, r: &mut Reader) -> Read<bool> {
        let (mut drops_all, mut adds) = (false, false);
        loose_fields!(r {
            "drop" => r.loose_items(|r| r.string_or_skip().map(|name| drops_all |= name == "ALL"))?,
            "add" => r.loose_items(|r| {
                let name = r.string_or_skip()?;
                adds |= name != "NET_BIND_SERVICE";
                self.forbid(Check::Capabilities, !DEFAULT_CAPABILITIES.contains(&&*name));
                Ok(())
            })?,
        });
        Ok(drops_all && !adds)
    }

    fn sysctl(&mut self, r: &mut Reader) -> Read<()> {
        let name = r.loose_field("name")?;
        if !name.is_empty() {
            self.forbid(Check::Sysctls, !SAFE_SYSCTLS.contains(&&*name));
            // Only the kubelet takes slashes for dots.
            if !SAFE_SYSCTLS.contains(&&*name.replace('/', ".")) {
                self.unsafe_sysctls.push(name.into());
            }
        }
        Ok(())
    }

    /// A probe, or a lifecycle hook.
    pub fn handler(&mut self, r: &mut Reader) -> Read<()> {
        loose_fields!(r {
            "httpGet" | "tcpSocket" => {
                self.forbid(Check::ProbeHost, !r.loose_field("host")?.is_empty())
            },
        });
        Ok(())
    }

    pub fn take_recorded(&mut self, r: &mut Reader) -> Read<()> {
        let it = self.recorded.insert(Security::default());
        let check = |r: &mut Reader| Ok(Check::named(&r.string_or_skip()?).map(Check::words));
        loose_fields!(r {
            "notBaseline" => it.not_baseline = check(r)?,
            "notRestricted" => it.not_restricted = check(r)?,
            "unsafeSysctls" => r.loose_items(|r| {
                r.string_or_skip().map(|name| it.unsafe_sysctls.push(name.into()))
            })?,
        });
        Ok(())
    }

    pub fn verdict(mut self, spec: &PodSpec) -> Security {
        if let Some(recorded) = self.recorded {
            return Security { has_host_path: self.has_host_path, ..recorded };
        }
        self.forbid(Check::HostPath, self.has_host_path);
        let mut containers = spec.containers.iter().chain(&spec.init_containers);
        self.forbid(Check::HostNamespaces, spec.host_network);
        self.forbid(Check::HostPort, containers.any(|it| !it.host_ports.is_empty()));
        self.restrict(Check::ProcMount, self.has_proc_mount);
        if !self.has_user_namespace {
            let may_be_root = self.pod.non_root.map_or(self.lacks.non_root, |it| !it);
            self.forbid(Check::ProcMount, self.has_proc_mount);
            self.restrict(Check::NonRoot, may_be_root || self.lacks.refuses_non_root);
            self.restrict(Check::RootUser, self.has_root_user);
        }
        if spec.os.as_deref() != Some("windows") {
            self.restrict(Check::Escalation, self.lacks.escalation);
            self.restrict(Check::Seccomp, self.lacks.seccomp && !self.pod.has_seccomp);
            self.restrict(Check::DroppedCapabilities, self.lacks.capabilities);
        }
        Security {
            not_baseline: self.baseline.map(Check::words),
            not_restricted: self.restricted.map(Check::words),
            unsafe_sysctls: self.unsafe_sysctls,
            has_host_path: self.has_host_path,
        }
    }
}
