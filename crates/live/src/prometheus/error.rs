//! Why Prometheus gave no usage.

/// `url` never holds a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Start(#[from] crate::Error),

    #[error("cannot read usage from {url}: {cause}\n  help: {help}")]
    Server { url: String, cause: String, help: &'static str },

    #[error(
        "{url} refuses a query for as little as one minute: {cause}\n  \
         help: ask for one namespace at a time with -n, or raise the server's limit"
    )]
    TooMuch { url: String, cause: String },

    #[error(
        "{url} has no container_cpu_usage_seconds_total or container_memory_working_set_bytes \
         for {selection}\n  help: {help}"
    )]
    NoUsage { url: String, selection: String, help: &'static str },

    #[error("{cause}\n  help: choose one, as with --prometheus-label {choice}")]
    Clusters { cause: String, choice: String },
}
