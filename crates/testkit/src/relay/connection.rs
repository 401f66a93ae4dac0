//! One client's connection through the relay.

use std::error::Error;
use std::future::poll_fn;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use http::{Request, Response};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use super::{Call, Fault, HTTP2, Shared};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

impl Shared {
    pub(super) async fn serve(self: Arc<Self>, socket: TcpStream) -> Outcome {
        let _busy = Arc::clone(&self.busy);
        let onward = TcpStream::connect(&self.server).await?;
        socket.set_nodelay(true)?;
        onward.set_nodelay(true)?;
        let mut onward = self.connector.connect(Ipv4Addr::LOCALHOST.into(), onward).await?;
        let mut socket = self.acceptor.accept(socket).await?;
        if onward.get_ref().1.alpn_protocol() != Some(HTTP2) {
            tokio::io::copy_bidirectional(&mut socket, &mut onward).await?;
            return Ok(());
        }
        let (server, driver) = h2::client::handshake(onward).await?;
        let cut = Arc::new(Notify::new());
        self.cuts.lock().unwrap().push(Arc::clone(&cut));
        let server_left = Arc::clone(&cut);
        tokio::spawn(async move {
            driver.await.ok();
            server_left.notify_one();
        });
        let mut client = h2::server::handshake(socket).await?;
        loop {
            let (request, reply) = tokio::select! {
                () = cut.notified() => return Ok(()),
                next = client.accept() => next.ok_or("the client left")??,
            };
            let busy = Arc::clone(&self.busy);
            tokio::spawn(Arc::clone(&self).relay(request, reply, server.clone(), busy));
        }
    }

    async fn relay(
        self: Arc<Self>,
        request: Request<RecvStream>,
        mut reply: SendResponse<Bytes>,
        server: SendRequest<Bytes>,
        busy: Arc<()>,
    ) -> Outcome {
        let (head, mut incoming) = request.into_parts();
        let mut body = Vec::new();
        while let Some(chunk) = next_chunk(&mut incoming).await? {
            body.extend(chunk);
        }
        let call = Call {
            method: head.method.clone(),
            path: head.uri.path().to_owned(),
            is_watch: head.uri.query().is_some_and(|query| query.contains("watch=true")),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            arrived: Instant::now(),
            fault: None,
            status: None,
        };
        let number = {
            let mut calls = self.calls.lock().unwrap();
            calls.push(call.clone());
            calls.len() - 1
        };
        let shared = Arc::clone(&self);
        let fault = tokio::task::spawn_blocking(move || (shared.spoiler)(&call)).await?;
        self.calls.lock().unwrap()[number].fault = fault;
        match fault {
            Some(Fault::Answer(code)) => return answer(reply, code, &status(code)),
            Some(Fault::Expire) => {
                return answer(reply, 200, &json!({"type": "ERROR", "object": status(410)}));
            }
            Some(Fault::End) => {
                return Ok(reply.send_response(Response::new(()), true).map(drop)?);
            }
            Some(Fault::Cut) => self.cuts.lock().unwrap().drain(..).for_each(|it| it.notify_one()),
            Some(Fault::LoseReply) | None => {}
        }

        let request = Request::from_parts(head, ());
        let (response, mut outgoing) =
            server.ready().await?.send_request(request, body.is_empty())?;
        if !body.is_empty() {
            outgoing.send_data(body.into(), true)?;
        }
        let (head, mut incoming) = response.await?.into_parts();
        self.calls.lock().unwrap()[number].status = Some(head.status.as_u16());
        drop(busy);
        if fault.is_some() {
            reply.send_reset(Reason::INTERNAL_ERROR);
            return Ok(());
        }
        let mut outgoing = reply.send_response(Response::from_parts(head, ()), false)?;
        loop {
            tokio::select! {
                _ = poll_fn(|context| outgoing.poll_reset(context)) => return Ok(()),
                chunk = next_chunk(&mut incoming) => match chunk? {
                    Some(chunk) => outgoing.send_data(chunk, false)?,
                    None => return Ok(outgoing.send_data(Bytes::new(), true)?),
                },
            }
        }
    }
}

async fn next_chunk(stream: &mut RecvStream) -> Result<Option<Bytes>, h2::Error> {
    let chunk = stream.data().await.transpose()?;
    stream.flow_control().release_capacity(chunk.as_ref().map_or(0, Bytes::len))?;
    Ok(chunk)
}

fn status(code: u16) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": "spoilt by the relay"})
}

fn answer(mut reply: SendResponse<Bytes>, code: u16, body: &Value) -> Outcome {
    let head = Response::builder().status(code).header("Retry-After", "1").body(())?;
    Ok(reply.send_response(head, false)?.send_data(format!("{body}\n").into(), true)?)
}
