//! The programs that tests run, and their versions.

/// What is installed. Any patch release of the same minor version is accepted.
pub(crate) const KUBERNETES_VERSION: &str = "1.34.3";
pub(crate) const PROMETHEUS_VERSION: &str = "3.5.0";
pub(crate) const HELM_VERSION: &str = "4.2.0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Etcd,
    ApiServer,
    Scheduler,
    ControllerManager,
    Prometheus,
    Promtool,
}

impl Program {
    pub(crate) const MONITORING: [Self; 2] = [Self::Prometheus, Self::Promtool];
    pub(crate) const CONTROL_PLANE: [Self; 4] =
        [Self::Etcd, Self::ApiServer, Self::Scheduler, Self::ControllerManager];

    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::Scheduler => "kube-scheduler",
            Self::ControllerManager => "kube-controller-manager",
            Self::Prometheus => "prometheus",
            Self::Promtool => "promtool",
        }
    }
}
