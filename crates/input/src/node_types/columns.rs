//! What each column of a table of node types holds, by the names that people and clouds give them.

use kubefit_model::{CPU, EPHEMERAL_STORAGE, MEMORY, PODS, is_extended_resource, is_huge_pages};

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Name,
    /// With the unit of a bare number.
    Amount(String, &'static str),
    Price,
    SpotPrice,
    Accelerator,
    AcceleratorCount,
    Architecture,
    Region,
    Zone,
    Labels,
    Taints,
}

impl Column {
    pub fn named(title: &str) -> Option<Self> {
        let amount = |resource: &str, unit| Self::Amount(resource.into(), unit);
        let word = title.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "");
        let has = |parts: &[&str]| parts.iter().any(|part| word.contains(part));
        let unit = ["instancememory", "memory", "mem", "ram"]
            .iter()
            .find_map(|start| word.strip_prefix(start));
        Some(match (word.as_str(), unit) {
            (
                "name" | "type" | "instance" | "instancetype" | "machinetype" | "nodetype"
                | "vmsize" | "sku" | "apiname",
                _,
            ) => Self::Name,
            ("cpu" | "cpus" | "vcpu" | "vcpus" | "cores" | "cpucores" | "vcpucount", _) => {
                amount(CPU, "")
            }
            (_, Some("")) => amount(MEMORY, ""),
            (_, Some("gib" | "gb" | "gi" | "ingb" | "ingib")) => amount(MEMORY, "Gi"),
            (_, Some("mib" | "mb" | "mi" | "inmb" | "inmib")) => amount(MEMORY, "Mi"),
            ("pods" | "maxpods", _) => amount(PODS, ""),
            ("ephemeralstorage", _) => amount(EPHEMERAL_STORAGE, ""),
            ("acceleratorname" | "gpuname" | "gpumodel" | "gputype", _) => Self::Accelerator,
            ("acceleratorcount" | "gpu" | "gpus" | "gpucount", _) => Self::AcceleratorCount,
            ("arch" | "architecture", _) => Self::Architecture,
            ("region" | "regioncode", _) => Self::Region,
            ("zone" | "availabilityzone" | "az", _) => Self::Zone,
            ("labels", _) => Self::Labels,
            ("taints", _) => Self::Taints,
            _ if has(&["price", "cost", "hourly", "perhour", "ondemand"])
                && !has(&["month", "year", "reserved", "windows"]) =>
            {
                if has(&["spot"]) {
                    Self::SpotPrice
                } else {
                    Self::Price
                }
            }
            _ if is_extended_resource(title) || is_huge_pages(title) => amount(title, ""),
            _ => return None,
        })
    }

    pub fn is_amount_of(&self, resource: &str) -> bool {
        matches!(self, Self::Amount(own, _) if own == resource)
    }

    /// Only Kubernetes' own two words mean allocatable. A cloud lists whole machines, under its own titles.
    pub fn means_capacity(&self, title: &str) -> bool {
        [CPU, MEMORY].iter().any(|it| self.is_amount_of(it) && !title.eq_ignore_ascii_case(it))
            || *self == Self::Name && title.contains(' ')
    }
}

/// The resource by which pods ask for it.
pub fn accelerator_resource(model: &str) -> &'static str {
    let model = model.to_lowercase();
    let others = [
        ("inferentia", "aws.amazon.com/neuron"),
        ("trainium", "aws.amazon.com/neuron"),
        ("gaudi", "habana.ai/gaudi"),
        ("tpu", "google.com/tpu"),
        ("radeon", "amd.com/gpu"),
        ("amd", "amd.com/gpu"),
        ("mi", "amd.com/gpu"),
    ];
    others.iter().find(|(start, _)| model.starts_with(start)).map_or("nvidia.com/gpu", |it| it.1)
}

/// By the clouds' rules for names: `m7g.large`, `t2a-standard-4`, `Standard_D4ps_v5`.
pub fn is_named_as_arm(name: &str) -> bool {
    let after_number = |family: &'_ str| {
        family
            .rfind(|it: char| it.is_ascii_digit())
            .map_or(String::new(), |at| family[at + 1..].into())
    };
    match (name.strip_prefix("Standard_"), name.split_once('.')) {
        (Some(size), _) => {
            after_number(size.split('_').next().unwrap_or_default()).starts_with('p')
        }
        (_, Some((family, _))) => family == "a1" || after_number(family).starts_with('g'),
        _ => ["t2a-", "c4a-", "n4a-", "a4x-"].iter().any(|start| name.starts_with(start)),
    }
}
