//! ttrpc in both directions over one socket, which NRI splits into a stream for each.
//!
//! A frame is a stream's number and a length, in four bytes each, and then that stream's bytes. In
//! a stream, a message is a length and a call's number, in four bytes each, its type and its flags.

use kubefit_model::protobuf::field;

use super::messages::Message;

const CALLS_TO_THE_PLUGIN: u32 = 1;
const CALLS_TO_THE_RUNTIME: u32 = 2;
const SERVICE: &str = "nri.pkg.api.v1alpha1.Runtime";
const FRAME_HEADER: usize = 8;
const MESSAGE_HEADER: usize = 10;
const REQUEST: u8 = 1;
const RESPONSE: u8 = 2;
const LONGEST_MESSAGE: usize = 4 << 20;
/// The runtime reads a message's first frame into a buffer of this size, and fails if it is larger.
const FIRST_FRAME: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum Broken {
    #[error("what it sends is not NRI")]
    Garbled,
    #[error("it refuses the plugin: {0}")]
    Refused(String),
}

pub(super) struct Call {
    number: u32,
    pub method: String,
    pub message: Vec<u8>,
}

pub(super) enum Received {
    Call(Call),
    /// To our own last call.
    Answer,
    Refusal(String),
}

#[derive(Default)]
pub(super) struct Transport {
    frames: Vec<u8>,
    streams: [Vec<u8>; 2],
    calls_made: u32,
    outgoing: Vec<u8>,
}

impl Transport {
    pub fn receive(&mut self, bytes: &[u8]) -> Result<Vec<Received>, Broken> {
        self.frames.extend_from_slice(bytes);
        while let Some(frame) = take_whole(&mut self.frames, FRAME_HEADER, 4)? {
            let stream = self.streams.get_mut((word(&frame, 0) as usize).wrapping_sub(1));
            stream.ok_or(Broken::Garbled)?.extend_from_slice(&frame[FRAME_HEADER..]);
        }
        let [calls, answers] = &mut self.streams;
        let mut received = Vec::new();
        while let Some(bytes) = take_whole(answers, MESSAGE_HEADER, 0)? {
            let status = Message(&bytes[MESSAGE_HEADER..]).inner(1);
            received.push(match status.number(1) {
                0 => Received::Answer,
                _ => Received::Refusal(status.text(2)),
            });
        }
        // An answer's effect is judged last: it may have come after any of these calls.
        let mut all = Vec::new();
        while let Some(bytes) = take_whole(calls, MESSAGE_HEADER, 0)? {
            let request = Message(&bytes[MESSAGE_HEADER..]);
            let (method, message) = (request.text(2), request.inner(3).0.to_vec());
            all.push(Received::Call(Call { number: word(&bytes, 4), method, message }));
        }
        all.append(&mut received);
        Ok(all)
    }

    pub fn call(&mut self, method: &str, message: &[u8]) {
        let request = [field(1, SERVICE), field(2, method), field(3, message)].concat();
        // A client's calls have odd numbers.
        self.send(CALLS_TO_THE_RUNTIME, self.calls_made * 2 + 1, REQUEST, &request);
        self.calls_made += 1;
    }

    pub fn reply(&mut self, call: &Call, message: &[u8]) {
        let response = [field(1, []), field(2, message)].concat();
        self.send(CALLS_TO_THE_PLUGIN, call.number, RESPONSE, &response);
    }

    pub fn take_outgoing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.outgoing)
    }

    fn send(&mut self, stream: u32, call: u32, kind: u8, body: &[u8]) {
        let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
        let message = [&length(body)[..], &call.to_be_bytes(), &[kind, 0], body].concat();
        let (first, rest) = message.split_at(message.len().min(FIRST_FRAME));
        for part in [first, rest].into_iter().filter(|part| !part.is_empty()) {
            self.outgoing.extend([&stream.to_be_bytes()[..], &length(part), part].concat());
        }
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    bytes[at..].first_chunk().map_or(0, |word| u32::from_be_bytes(*word))
}

/// Takes the first frame or message, with its header, once all of it is there.
fn take_whole(
    buffer: &mut Vec<u8>,
    header: usize,
    length_at: usize,
) -> Result<Option<Vec<u8>>, Broken> {
    if buffer.len() < header {
        return Ok(None);
    }
    let length = word(buffer, length_at) as usize;
    if length > LONGEST_MESSAGE + MESSAGE_HEADER {
        return Err(Broken::Garbled);
    }
    let rest = (buffer.len() >= header + length).then(|| buffer.split_off(header + length));
    Ok(rest.map(|rest| std::mem::replace(buffer, rest)))
}
