//! One YAML list, as `kubectl get nodes,pods -A -o yaml` prints it, of about 7 KB a pod.

use std::io::{self, Write};

const SETTINGS: usize = 72;

pub fn write(nodes: usize, pods: usize, out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"apiVersion: v1\nitems:\n")?;
    for at in 0..nodes {
        write!(
            out,
            "- apiVersion: v1
  kind: Node
  metadata:
    labels:
      kubernetes.io/hostname: n{at}
    name: n{at}
  status:
    allocatable:
      cpu: \"64\"
      memory: 250Gi
      pods: \"110\"
"
        )?;
    }
    (0..pods).try_for_each(|at| write_pod(at, at % nodes, out))?;
    out.write_all(b"kind: List\nmetadata:\n  resourceVersion: \"\"\n")
}

fn write_pod(at: usize, node: usize, out: &mut impl Write) -> io::Result<()> {
    let app = at / 10;
    write!(
        out,
        "- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: \"2026-01-05T09:30:00Z\"
    labels:
      app: a{app}
    name: a{app}-{at}
    namespace: default
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: a{app}
    resourceVersion: \"{at}\"
    uid: 00000000-0000-4000-8000-{at:012x}
  spec:
    containers:
    - env:
"
    )?;
    for setting in 0..SETTINGS {
        writeln!(out, "      - name: SERVICE_OPTION_{setting}")?;
        writeln!(out, "        value: https://a{app}.example.com/options/{setting}?pod={at}")?;
    }
    write!(
        out,
        "      image: a{app}:1
      name: app
      resources:
        requests:
          cpu: {}m
          memory: 512Mi
    nodeName: n{node}
    securityContext: {{}}
  status:
    phase: Running
",
        100 + app % 900
    )
}
