//! Containers: their resources and their ports.

use super::fault::{Fault, Read, excerpt, require};
use super::reader::{Reader, fields, loose_fields};
use super::repeats::unless_repeated;
use super::security::{Audit, Context};
use crate::{
    CPU, Container, EPHEMERAL_STORAGE, EVERY_ADDRESS, Feature, HEAP_FIELD, Heap, HostPort, MEMORY,
    Protocol, Resources, is_huge_pages, masked,
};

/// How a container's ports come to be on the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Network {
    Pod,
    Host,
    /// The API server compares `hostPort` with `containerPort` only outside init containers.
    HostInInit,
}

/// Adds to `features` what its node must declare.
pub(super) fn container(
    r: &mut Reader,
    network: Network,
    audit: &mut Audit,
    features: &mut Vec<Feature>,
) -> Read<Container> {
    let (mut it, mut context) = (Container::default(), Context::default());
    fields!(r {
        "name" => it.name = r.text()?,
        "image" => it.image = r.text()?,
        "resources" => {
            (it.requests, it.limits) = unless_repeated!(r, (Resources, Resources), requests_and_limits)?
        },
        "ports" => it.host_ports = r.filtered_list(|r| host_port(r, network))?,
        "restartPolicy" => it.sidecar = r.string()? == "Always",
        "restartPolicyRules" => r.loose_items(|r| {
            let restarts_all = r.loose_field("action")? == "RestartAllContainers";
            features.extend(restarts_all.then_some(Feature::RestartAllContainers));
            Ok(())
        })?,
        "volumeMounts" => r.loose_items(|r| mount(r, features))?,
        "resizePolicy" if r.peek() == b'[' => r.items(|r| resize_policy(r, &mut it))?,
        "command" | "args" | "env" => it.heap = it.heap.max(unless_repeated!(r, Option<Heap>, heap)?),
        // Any of its variables may declare one, and their values are in other objects.
        "envFrom" if r.peek() == b'[' => r.items(|r| {
            it.heap = Some(Heap::Unsized);
            r.skip()
        })?,
        "securityContext" => context = audit.context(r)?,
        "livenessProbe" | "readinessProbe" | "startupProbe" => audit.handler(r)?,
        "lifecycle" => loose_fields!(r { "postStart" | "preStop" => audit.handler(r)? }),
        HEAP_FIELD => {
            it.heap = Some(r.bare()?.parse().map_or(Heap::Unsized, Heap::Bytes));
        },
        "requests" | "limits" => misplaced(r, "under resources")?,
        "nodeSelector" | "affinity" | "tolerations" | "topologySpreadConstraints" => {
            misplaced(r, "in the pod's spec, beside containers")?
        },
    });
    audit.add_container(context);
    Ok(it)
}

/// Of a list of words or of variables. It never changes where a pod goes, so any form is read.
fn heap(r: &mut Reader) -> Read<Option<Heap>> {
    let (mut list, mut words, mut heap) = (r.defer()?, String::new(), None);
    if list.peek() != b'[' || !Heap::may_be_in(list.up_to(r.offset()).as_bytes()) {
        return Ok(None);
    }
    list.items(|r| {
        if r.peek() != b'{' {
            return r.string_or_skip().map(|word| words += &format!("{word} "));
        }
        let mut variable = r.defer()?;
        if !Heap::may_be_in(variable.up_to(r.offset()).as_bytes()) {
            return Ok(());
        }
        let r = &mut variable;
        let (mut name, mut value, mut source) = ("".into(), "".into(), None);
        fields!(r {
            "name" => name = r.string_or_skip()?,
            "value" if r.peek().is_ascii_digit() => value = r.bare()?.into(),
            "value" => value = r.string_or_skip()?,
            "valueFrom" if r.peek() == b'{' => source = Some(r.defer()?.up_to(r.offset())),
        });
        heap = heap.max(match source {
            Some(source) => Heap::in_reference(&name, source),
            None => Heap::in_variable(&name, &value),
        });
        Ok(())
    })?;
    Ok(heap.max(Heap::in_text(&words)))
}

fn mount(r: &mut Reader, features: &mut Vec<Feature>) -> Read<()> {
    loose_fields!(r {
        "bindMountOptions" => r.loose_items(|r| {
            features.push(Feature::BindMountOptions);
            r.skip()
        })?,
    });
    Ok(())
}

fn resize_policy(r: &mut Reader, it: &mut Container) -> Read<()> {
    let (mut resource, mut restarts) = ("".into(), false);
    fields!(r {
        "resourceName" => resource = r.string_or_skip()?,
        "restartPolicy" => restarts = r.string_or_skip()? == "RestartContainer",
    });
    it.restarts_for_cpu |= restarts && resource == CPU;
    it.restarts_for_memory |= restarts && resource == MEMORY;
    Ok(())
}

/// Refuses a field that is indented wrongly, as kubectl does. Skipping it would drop a constraint.
pub(super) fn misplaced(r: &mut Reader, home: &str) -> Read<()> {
    let (at, start) = (r.offset(), r.defer()?);
    if matches!(start.up_to(r.offset()), "null" | "{}" | "[]") {
        return Ok(());
    }
    Err(Fault::in_field(at, "is not a field of the API").help(format!("it belongs {home}")))
}

pub(super) fn requests_and_limits(r: &mut Reader) -> Read<(Resources, Resources)> {
    let (mut requests, mut limits) = Default::default();
    fields!(r {
        "requests" => requests = r.resources_named(check_resource_name)?,
        "limits" => limits = r.resources_named(check_resource_name)?,
        CPU | MEMORY | "request" | "limit" => misplaced(r, "under `requests` or `limits`")?,
    });
    Ok((requests, limits))
}

fn check_resource_name(name: &str, at: usize) -> Read<()> {
    if matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE) || is_huge_pages(name) || name.contains('/')
    {
        return Ok(());
    }
    let help = "write cpu, memory, ephemeral-storage, hugepages-<size>, or a name with a domain, \
                such as nvidia.com/gpu";
    Err(Fault::new(at, format!("{} is not a resource of a pod", excerpt(name)))
        .help(help.to_owned())
        .well_formed(true))
}

fn host_port(r: &mut Reader, network: Network) -> Read<Option<HostPort>> {
    const PROTOCOLS: &[(&str, Protocol)] =
        &[("TCP", Protocol::Tcp), ("UDP", Protocol::Udp), ("SCTP", Protocol::Sctp)];
    let (at, mut it, mut container_port) = (r.offset(), HostPort::default(), 0);
    fields!(r {
        "containerPort" => container_port = r.integer(1..=u16::MAX)?,
        "hostPort" => it.port = r.integer(0..=u16::MAX)?,
        "protocol" => it.protocol = r.choice(PROTOCOLS)?.unwrap_or_default(),
        "hostIP" => {
            it.address = r.non_empty_text()?.filter(|it| it != EVERY_ADDRESS).map(|it| masked(&it))
        },
    });
    if network != Network::Pod && it.port == 0 {
        it.port = container_port;
    }
    let agree = network != Network::Host || it.port == container_port;
    require(agree, at, "must have hostPort equal to containerPort under hostNetwork")?;
    Ok((it.port != 0).then_some(it))
}
