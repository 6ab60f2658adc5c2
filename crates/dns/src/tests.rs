use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use hickory_proto::op::{Message, MessageType, OpCode, Query};
use hickory_proto::rr::{Name, RData, Record};
use tokio::net::{TcpStream, UdpSocket};

use super::*;
use crate::upstream::{Transport, read_framed, write_framed};

const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const SERVICES: [&str; 4] = ["web", "db", "big", "empty"];

struct Example;

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

fn ports() -> Vec<Port> {
    let port =
        |(name, protocol, number): (&str, &str, u16)| Port { name: name.into(), protocol: protocol.into(), number };
    [("http", "TCP", 80), ("", "UDP", 81)].map(port).into()
}

impl Directory for Example {
    fn service(&self, namespace: &str, name: &str) -> Option<Service> {
        let alias = |target: &str| Service::ExternalName(target.into());
        Some(match (namespace, name) {
            ("ns", "web") => Service::ClusterIp { addresses: vec![ip("10.96.0.5"), ip("fd00::5")], ports: ports() },
            ("ns", "db" | "empty" | "big") => Service::Headless,
            ("ns", "outside") => alias("example.com"),
            ("ns", "inside") => alias("web.ns.svc.own.test."),
            ("ns", "circle") => alias("circle.ns.svc.own.test"),
            _ => return None,
        })
    }

    fn endpoints(&self, _: &str, service: &str) -> Vec<Endpoint> {
        let endpoint = |address: &str, hostname: Option<&str>| Endpoint {
            address: ip(address),
            hostname: hostname.map(str::to_owned),
            ports: ports().into(),
        };
        match service {
            "db" => vec![
                endpoint("10.244.0.2", Some("db-0")),
                endpoint("fd01::2", Some("db-0")),
                endpoint("10.244.0.3", None),
            ],
            "big" => (0..200).map(|host| endpoint(&format!("10.244.1.{host}"), None)).collect(),
            _ => Vec::new(),
        }
    }

    fn has_services(&self, namespace: &str) -> bool {
        namespace == "ns"
    }

    fn services_at(&self, _: IpAddr) -> Vec<(String, String)> {
        SERVICES.map(|name| ("ns".into(), name.into())).into()
    }

    fn is_internal(&self, address: IpAddr) -> bool {
        address.to_string().starts_with("10.")
    }

    fn is_client(&self, address: IpAddr) -> bool {
        address == CLIENT
    }
}

fn query(question: &str) -> Vec<u8> {
    let (kind, name) = question.split_once(' ').unwrap();
    let name =
        name.parse::<IpAddr>().map_or_else(|_| Name::from_ascii(name.replace('@', "own.test.")).unwrap(), Name::from);
    let mut message = Message::new(0, MessageType::Query, OpCode::Query);
    message.add_query(Query::query(name, kind.parse().unwrap())).to_vec().unwrap()
}

fn describe(answer: &[u8]) -> String {
    let answer = Message::from_vec(answer).unwrap();
    let records = answer.answers.iter().map(|record| format!(", {}", record.data).replace("own.test.", "@"));
    format!("{:?}{}", answer.metadata.response_code, records.collect::<String>())
}

/// It gives every name the same address.
async fn outside_server() -> SocketAddr {
    let socket = UdpSocket::bind((CLIENT, 0)).await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let mut buffer = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
            let mut answer = Message::from_vec(&buffer[..length]).unwrap().into_response();
            answer.add_answer(Record::from_rdata(answer.queries[0].name.clone(), 60, RData::from(ip("192.0.2.9"))));
            socket.send_to(&answer.to_vec().unwrap(), client).await.unwrap();
        }
    });
    address
}

fn resolver(servers: Vec<SocketAddr>) -> Resolver {
    Resolver::new("own.test", Arc::new(Example), Upstream::new(move || servers.clone())).unwrap()
}

#[tokio::test]
async fn every_record_of_the_specification_is_served() {
    let resolver = resolver(vec![outside_server().await]);
    let cases = [
        ("TXT dns-version.@", "NoError, 1.1.0"),
        ("A web.ns.svc.@", "NoError, 10.96.0.5"),
        ("A WEB.Ns.svc.OWN.test.", "NoError, 10.96.0.5"),
        ("AAAA web.ns.svc.@", "NoError, fd00::5"),
        ("MX web.ns.svc.@", "NoError"),
        ("SRV _http._tcp.web.ns.svc.@", "NoError, 0 100 80 web.ns.svc.@"),
        ("SRV _http._udp.web.ns.svc.@", "NXDomain"),
        ("SRV _._udp.web.ns.svc.@", "NXDomain"),
        ("SRV _tcp.web.ns.svc.@", "NoError"),
        ("PTR 10.96.0.5", "NoError, web.ns.svc.@"),
        ("PTR fd00::5", "NoError, web.ns.svc.@"),
        ("A db.ns.svc.@", "NoError, 10.244.0.2, 10.244.0.3"),
        ("A db-0.db.ns.svc.@", "NoError, 10.244.0.2"),
        ("AAAA db-0.db.ns.svc.@", "NoError, fd01::2"),
        ("A 10-244-0-3.db.ns.svc.@", "NoError, 10.244.0.3"),
        ("A db-1.db.ns.svc.@", "NXDomain"),
        ("SRV _http._tcp.db.ns.svc.@", "NoError, 0 100 80 10-244-0-3.db.ns.svc.@, 0 100 80 db-0.db.ns.svc.@"),
        ("PTR 10.244.0.2", "NoError, db-0.db.ns.svc.@"),
        ("PTR 10.244.0.9", "NXDomain"),
        ("A empty.ns.svc.@", "NXDomain"),
        ("CNAME outside.ns.svc.@", "NoError, example.com."),
        ("A outside.ns.svc.@", "NoError, example.com., 192.0.2.9"),
        ("A inside.ns.svc.@", "NoError, web.ns.svc.@, 10.96.0.5"),
        ("A circle.ns.svc.@", "ServFail"),
        ("A 10-244-0-7.ns.pod.@", "NoError, 10.244.0.7"),
        ("AAAA fd01--7.ns.pod.@", "NoError, fd01::7"),
        ("A 10-244-0-256.ns.pod.@", "NXDomain"),
        ("A ns.svc.@", "NoError"),
        ("A other.svc.@", "NXDomain"),
        ("A *.ns.svc.@", "NXDomain"),
        ("A example.com.ns.svc.@", "NXDomain"),
        ("AXFR @", "Refused"),
        ("A example.com.", "NoError, 192.0.2.9"),
        ("A web.ns.svc.cluster.local.", "NoError, 192.0.2.9"),
    ];
    for (question, expected) in cases {
        let answer = resolver.respond(&query(question), CLIENT, Transport::Udp).await.unwrap();
        assert_eq!(describe(&answer), expected, "{question}");
    }
}

#[tokio::test]
async fn a_stranger_learns_nothing_and_gets_no_more_than_it_sent() {
    let resolver = resolver(vec![outside_server().await]);
    for question in ["A example.com.", "A outside.ns.svc.@", "A web.ns.svc.@"].map(query) {
        let answer = resolver.respond(&question, ip("192.0.2.200"), Transport::Udp).await.unwrap();
        assert_eq!((describe(&answer).as_str(), answer.len()), ("Refused", question.len()));
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_passed_over() {
    let down = UdpSocket::bind((CLIENT, 0)).await.unwrap().local_addr().unwrap();
    for (servers, expected) in [(vec![down, outside_server().await], "NoError, 192.0.2.9"), (vec![down], "ServFail")] {
        let answer = resolver(servers).respond(&query("A example.com."), CLIENT, Transport::Udp).await.unwrap();
        assert_eq!(describe(&answer), expected);
    }
}

#[tokio::test]
async fn a_long_answer_is_cut_over_udp_and_whole_over_tcp() {
    let server = Server::bind((CLIENT, 0).into()).await.unwrap();
    let (address, question) = (server.address().unwrap(), query("A big.ns.svc.@"));
    tokio::spawn(async move { server.serve(resolver(Vec::new())).await });

    let (socket, mut buffer) = (UdpSocket::bind((CLIENT, 0)).await.unwrap(), [0; 4096]);
    socket.send_to(&question, address).await.unwrap();
    let length = socket.recv(&mut buffer).await.unwrap();
    let cut = Message::from_vec(&buffer[..length]).unwrap();
    assert!(length <= 512 && cut.metadata.truncation && !cut.answers.is_empty());

    let mut stream = TcpStream::connect(address).await.unwrap();
    for _ in 0..2 {
        write_framed(&mut stream, &question).await.unwrap();
        assert_eq!(Message::from_vec(&read_framed(&mut stream).await.unwrap()).unwrap().answers.len(), 200);
    }
}

#[tokio::test]
async fn a_damaged_query_gets_a_sound_answer_or_none() {
    let (resolver, mut random) = (resolver(Vec::new()), fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        let mut damaged = query("SRV _http._tcp.db.ns.svc.@");
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..damaged.len());
            damaged[place] = random.u8(..);
        }
        if let Some(answer) = resolver.respond(&damaged, CLIENT, Transport::Udp).await {
            assert!(Message::from_vec(&answer).is_ok(), "{damaged:?}");
        }
    }
}

#[test]
fn only_name_servers_are_read_from_the_file() {
    let text = "# nameserver 192.0.2.1\r\nsearch a\r\nnameserver\t192.0.2.2 # b\r\nnameserver x\nnameserver ::1";
    assert_eq!(name_servers(text), [ip("192.0.2.2"), ip("::1")]);
}
