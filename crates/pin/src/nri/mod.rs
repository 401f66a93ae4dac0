//! The plugin's side of the Node Resource Interface, as bytes in and bytes out. No I/O.

mod messages;
mod transport;

use std::collections::BTreeMap;

use kubefit_model::protobuf::{field, number};

pub use self::transport::Broken;
use self::transport::{Call, Received, Transport};
use crate::pinning::{Container, Pinner, Placement, Sandbox};

const NAME: &str = "kubefit";
/// Plugins are asked in the order of these.
const INDEX: &str = "50";

/// The events that matter here, each with its number and the method that newer runtimes call.
#[derive(Clone, Copy)]
enum Event {
    StopPodSandbox = 2,
    RemovePodSandbox = 3,
    CreateContainer = 4,
    PostStartContainer = 7,
    UpdateContainer = 8,
    StopContainer = 10,
    RemoveContainer = 11,
}

const EVENTS: [(&str, Event); 7] = [
    ("StopPodSandbox", Event::StopPodSandbox),
    ("RemovePodSandbox", Event::RemovePodSandbox),
    ("CreateContainer", Event::CreateContainer),
    ("PostStartContainer", Event::PostStartContainer),
    ("UpdateContainer", Event::UpdateContainer),
    ("StopContainer", Event::StopContainer),
    ("RemoveContainer", Event::RemoveContainer),
];

/// One connection to a runtime. No call is ever answered with an error, which would fail a container.
pub struct Session {
    transport: Transport,
    /// Its name and version, once it has told them.
    pub runtime: Option<String>,
    /// A large inventory comes in parts.
    inventory: (Vec<Sandbox>, Vec<Container>),
    pub is_synchronized: bool,
    /// The updates that were sent unasked, and have no answer yet.
    unanswered: Option<BTreeMap<String, Placement>>,
}

impl Session {
    pub fn open() -> Self {
        let mut transport = Transport::default();
        transport.call("RegisterPlugin", &[field(1, NAME), field(2, INDEX)].concat());
        let (runtime, inventory, is_synchronized, unanswered) = Default::default();
        Self { transport, runtime, inventory, is_synchronized, unanswered }
    }

    /// Takes what the runtime sent.
    pub fn receive(&mut self, bytes: &[u8], pinner: &mut Pinner) -> Result<(), Broken> {
        for received in self.transport.receive(bytes)? {
            match received {
                Received::Call(call) => {
                    let answer = self.answer(&call, pinner);
                    self.transport.reply(&call, &answer);
                }
                Received::Refusal(why) if self.runtime.is_none() => {
                    return Err(Broken::Refused(why));
                }
                // The runtime may have applied them after later ones, which they then undid.
                Received::Answer | Received::Refusal(_) => {
                    pinner.applied(self.unanswered.take().unwrap_or_default());
                }
            }
        }
        Ok(())
    }

    /// What to send now. The caller first stores the pins, since the runtime acts on it.
    pub fn outgoing(&mut self, pinner: &mut Pinner) -> Vec<u8> {
        if self.is_synchronized && self.unanswered.is_none() {
            let updates = pinner.take_updates();
            if !updates.is_empty() {
                self.transport.call("UpdateContainers", &messages::updates(1, &updates));
                self.unanswered = Some(updates);
            }
        }
        self.transport.take_outgoing()
    }

    fn answer(&mut self, Call { method, message, .. }: &Call, pinner: &mut Pinner) -> Vec<u8> {
        let message = messages::Message(message);
        match method.as_str() {
            "Configure" => {
                self.runtime = Some(format!("{} {}", message.text(2), message.text(3)));
                number(2, EVENTS.iter().map(|(_, event)| 1 << (*event as u8 - 1)).sum())
            }
            "Synchronize" => {
                self.inventory.0.extend(message.all(1).map(messages::sandbox));
                self.inventory.1.extend(message.all(2).filter_map(messages::unless_stopped));
                if message.number(3) != 0 {
                    return number(2, 1);
                }
                let (sandboxes, containers) = std::mem::take(&mut self.inventory);
                pinner.synchronize(&sandboxes, containers);
                self.is_synchronized = true;
                messages::updates(1, &pinner.take_updates())
            }
            // Older runtimes send the events that take no updates through one method.
            "StateChange" => {
                let event = EVENTS.iter().find(|(_, event)| *event as u64 == message.number(1));
                event.map_or_else(Vec::new, |(_, event)| handle(*event, message, 2, pinner))
            }
            method => {
                let event = EVENTS.iter().find(|(name, _)| *name == method);
                event.map_or_else(Vec::new, |(_, event)| handle(*event, message, 1, pinner))
            }
        }
    }
}

/// The field `first` is the pod. The container follows, and then any new resources.
fn handle(event: Event, message: messages::Message, first: u32, pinner: &mut Pinner) -> Vec<u8> {
    let sandbox = messages::sandbox(message.inner(first));
    let container = messages::container(message.inner(first + 1));
    match event {
        Event::StopPodSandbox | Event::RemovePodSandbox => pinner.sandbox_stopped(&sandbox.id),
        Event::PostStartContainer => pinner.started(&sandbox, container),
        Event::RemoveContainer => pinner.stopped(&container.id),
        Event::StopContainer => {
            pinner.stopped(&container.id);
            return messages::updates(1, &pinner.take_updates());
        }
        Event::UpdateContainer => {
            pinner.resized(&sandbox, container, &messages::resources(message.inner(first + 2)));
            return messages::updates(1, &pinner.take_updates());
        }
        Event::CreateContainer => {
            let own = pinner.created(&sandbox, container).map(|it| messages::adjustment(&it));
            return [own.unwrap_or_default(), messages::updates(2, &pinner.take_updates())]
                .concat();
        }
    }
    Vec::new()
}
