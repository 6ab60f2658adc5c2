use hyper::service::HttpService;
use kelson_clock::real;
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

use super::*;

const HTTP2_START: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

fn service() -> impl HttpService<Incoming, ResBody = Body, Error = Infallible, Future: Send + 'static> {
    service_fn(async |_| Ok::<_, Infallible>(http::Response::new(Body::empty())))
}

/// What a client that sends `bytes` and then nothing gets, and after how long it is dropped.
async fn fall_silent(bytes: &[u8], is_http2: bool) -> (Vec<u8>, Duration) {
    let ((mut client, socket), began) = (duplex(1 << 20), real::now());
    client.write_all(bytes).await.unwrap();
    let _ = if is_http2 {
        http2_settings().serve_connection(TokioIo::new(socket), service()).await
    } else {
        http1_settings().serve_connection(TokioIo::new(socket), service()).await
    };
    let mut answer = Vec::new();
    client.read_to_end(&mut answer).await.unwrap();
    (answer, began.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_head_is_bounded_in_time_and_size() {
    let (_, held) = fall_silent(b"GET / HTTP/1.1\r\nHost: a", false).await;
    assert_eq!(held.as_secs(), HEAD_TIMEOUT.as_secs());
    let large = format!("GET / HTTP/1.1\r\nA: {}", "a".repeat(2 * MAX_HEAD_BYTES as usize));
    assert!(fall_silent(large.as_bytes(), false).await.0.starts_with(b"HTTP/1.1 431"));
}

#[tokio::test(start_paused = true)]
async fn http2_bounds_its_streams_and_drops_a_silent_client() {
    let (answer, held) = fall_silent(HTTP2_START, true).await;
    let max_concurrent_streams = [&[0, 3][..], &MAX_STREAMS.to_be_bytes()].concat();
    let settings = &answer[9..][..answer[2].into()];
    assert!(settings.chunks(6).any(|setting| setting == max_concurrent_streams));
    assert_eq!(held.as_secs(), 2 * PING_INTERVAL.as_secs());
}

#[tokio::test(start_paused = true)]
async fn only_bytes_limit_the_number_of_headers() {
    let (start, line) = ("GET / HTTP/1.1\r\n", "a: b\r\n");
    let most = (MAX_HEAD_BYTES as usize - start.len() - 2) / line.len();
    for (count, code) in [(110, 200), (most, 200), (most + 1, 431), (2 * most, 431)] {
        let (answer, _) = fall_silent(format!("{start}{}\r\n", line.repeat(count)).as_bytes(), false).await;
        assert!(answer.starts_with(format!("HTTP/1.1 {code}").as_bytes()), "{count}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_may_cancel_all_its_streams_at_once_but_not_flood() {
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags][..], &stream.to_be_bytes(), payload].concat()
    };
    // HEADERS for `GET https:///`, and RST_STREAM with CANCEL.
    let request = |stream| frame(1, 5, stream, &[0x82, 0x87, 0x84]);
    let cancelled = |stream| [request(stream), frame(3, 0, stream, &[0, 0, 0, 8])].concat();
    for (count, is_flood) in [(2 * MAX_STREAMS, false), (4 * MAX_RESETS as u32, true)] {
        let last = 2 * count + 1;
        let mut bytes = HTTP2_START.to_vec();
        bytes.extend((1..last).step_by(2).flat_map(cancelled).chain(request(last)));
        // The runtime would otherwise interrupt the reading, and the server would get to each stream in time.
        let (answer, _) = tokio::task::coop::unconstrained(fall_silent(&bytes, true)).await;
        let has = |part: &[u8]| answer.windows(part.len()).any(|window| window == part);
        let answers_last = has(&[&[1, 5][..], &last.to_be_bytes()].concat());
        assert_eq!((answers_last, has(b"too_many_resets")), (!is_flood, is_flood), "{count}");
    }
}

#[tokio::test]
async fn the_kernel_holds_little_for_a_client_that_does_not_read() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = tokio::net::TcpSocket::new_v4().unwrap();
    client.set_recv_buffer_size(4096).unwrap();
    let _client = client.connect(listener.local_addr().unwrap()).await.unwrap();
    let socket = listener.accept().await.unwrap().0;
    tune(&socket).unwrap();
    socket.writable().await.unwrap();
    let taken: usize = std::iter::from_fn(|| socket.try_write(&[0; 4096]).ok()).sum();
    assert!((1..2 * MAX_UNSENT_BYTES as usize).contains(&taken), "{taken}");
}
