use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::*;
use crate::http::client::Clients;
use crate::http::event::{Inbox, Reporter};
use crate::http::{Network, Proxy, Sink};

const TAGGED: &str = "ETag: \"1\"\r\n";

/// Makes an attempt for each reply, which the server then cuts off, and gives whether each gained ground.
async fn gains(replies: Vec<String>) -> Vec<bool> {
    let (listener, attempts) = (TcpListener::bind("127.0.0.1:0").unwrap(), replies.len());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for reply in replies {
            let mut socket = listener.accept().unwrap().0;
            BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
            socket.write_all(reply.as_bytes()).unwrap();
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let download = Download::new(folder.path().join("file"));
    let request = Request::get(&url, Sink::File(download.clone()));
    let attempt = Attempt {
        request: Arc::new(request),
        credentials: None,
        etag: None,
        clients: Arc::new(Clients::new(Network::new(Proxy::None, None).unwrap())),
        reporter: Reporter { inbox: Inbox::new(|| {}), flight: 0, serial: 0, is_local: false },
    };
    let mut gains = Vec::new();
    for _ in 0..attempts {
        assert!(attempt.run().await.is_err());
        gains.push(download.has_gained_ground());
    }
    gains
}

/// The first `count` bytes of a file of 100.
fn start(headers: &str, count: usize) -> String {
    format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 100\r\n\r\n{}", "x".repeat(count))
}

fn rest(from: usize, count: usize) -> String {
    let headers = format!("{TAGGED}Content-Range: bytes {from}-99/100\r\nContent-Length: {}\r\n", 100 - from);
    format!("HTTP/1.1 206 Partial Content\r\n{headers}\r\n{}", "x".repeat(count))
}

#[tokio::test]
async fn an_attempt_gains_ground_only_if_it_adds_bytes() {
    let replies = vec![start(TAGGED, 10), rest(10, 5), rest(15, 0), String::new(), rest(15, 1)];
    assert_eq!(gains(replies).await, [true, true, false, false, true]);
}

#[tokio::test]
async fn after_starting_over_only_a_new_record_is_a_gain() {
    let replies = vec![start(TAGGED, 10), start(TAGGED, 5), rest(5, 5), rest(10, 1)];
    assert_eq!(gains(replies).await, [true, false, false, true]);
}

#[tokio::test]
async fn bytes_that_cannot_be_resumed_are_no_gain() {
    let replies =
        vec![start("", 10), start("ETag: W/\"1\"\r\n", 20), start("ETag: \"1\"\r\nAccept-Ranges: none\r\n", 30)];
    assert_eq!(gains(replies).await, [false; 3]);
}
