//! From the bytes of a query to those of its answer.

use std::net::IpAddr;
use std::sync::Arc;

use hickory_proto::op::{Edns, Message, MessageType, Metadata, OpCode, Query, ResponseCode};
use hickory_proto::rr::{DNSClass, Name, RData, Record, RecordType};
use hickory_proto::serialize::binary::{BinEncodable, BinEncoder};

use crate::Directory;
use crate::upstream::{Transport, Upstream};
use crate::zone::{Lookup, TTL, Zone};

/// The largest datagram that crosses any link in one piece.
const MAX_DATAGRAM: u16 = 1232;
/// ExternalName Services may name each other in a circle.
const MAX_ALIASES: usize = 8;

pub struct Resolver {
    domain: Name,
    directory: Arc<dyn Directory>,
    upstream: Upstream,
}

impl Resolver {
    pub fn new(domain: &str, directory: Arc<dyn Directory>, upstream: Upstream) -> Result<Self, String> {
        let mut name = Name::from_ascii(domain).map_err(|why| format!("{domain:?} is no DNS domain: {why}"))?;
        name.set_fqdn(true);
        Ok(Self { domain: name, directory, upstream })
    }

    pub(crate) fn serves(&self, client: IpAddr) -> bool {
        self.directory.is_client(client.to_canonical())
    }

    /// What is not a query gets no answer.
    pub(crate) async fn respond(&self, bytes: &[u8], client: IpAddr, transport: Transport) -> Option<Vec<u8>> {
        let request = Message::from_vec(bytes).ok().filter(|it| it.metadata.message_type == MessageType::Query)?;
        let mut response = Message::response(request.metadata.id, request.metadata.op_code);
        response.metadata = Metadata::response_from_request(&request.metadata);
        response.metadata.recursion_available = self.serves(client);
        response.queries.extend(request.queries.first().cloned());
        if request.edns.is_some() {
            response.edns.insert(Edns::new()).set_max_payload(MAX_DATAGRAM);
        }
        response.metadata.response_code = match &request.queries[..] {
            _ if !response.metadata.recursion_available => ResponseCode::Refused,
            _ if request.metadata.op_code != OpCode::Query => ResponseCode::NotImp,
            _ if request.version() > 0 => ResponseCode::BADVERS,
            [query] if query.query_class != DNSClass::IN => ResponseCode::Refused,
            [query] if matches!(query.query_type, RecordType::AXFR | RecordType::IXFR) => ResponseCode::Refused,
            [query] => match self.zone().look_up(&query.name) {
                Lookup::Foreign => match self.upstream.exchange(bytes, transport).await {
                    Some(answer) => return Some(answer),
                    None => ResponseCode::ServFail,
                },
                lookup => self.answer(query, lookup, transport, &mut response).await,
            },
            _ => ResponseCode::FormErr,
        };
        let room = match transport {
            Transport::Udp => request.max_payload().min(MAX_DATAGRAM),
            Transport::Tcp => u16::MAX,
        };
        // Addresses are a courtesy beside SRV records, and no reason to send the client to TCP.
        let whole = response.to_vec().ok().filter(|bytes| bytes.len() <= room.into());
        whole.or_else(|| {
            response.additionals.clear();
            truncated(&response, room)
        })
    }

    fn zone(&self) -> Zone<'_> {
        Zone { domain: &self.domain, directory: &*self.directory }
    }

    async fn answer(&self, query: &Query, mut lookup: Lookup, via: Transport, response: &mut Message) -> ResponseCode {
        let (zone, mut name) = (self.zone(), query.name.clone());
        let is_asked = |data: &RData| [data.record_type(), RecordType::ANY].contains(&query.query_type);
        response.metadata.authoritative = true;
        for _ in 0..MAX_ALIASES {
            let mut found = match lookup {
                Lookup::Foreign => {
                    return self.follow_outward(Query::query(name, query.query_type), via, response).await;
                }
                Lookup::Missing => {
                    response.authorities.extend(self.domain.zone_of(&name).then(|| zone.authority()));
                    return ResponseCode::NXDomain;
                }
                Lookup::Found(found) => found,
            };
            if let [alias @ RData::CNAME(target)] = &found[..]
                && !is_asked(alias)
            {
                response.answers.push(Record::from_rdata(name, TTL, alias.clone()));
                name = target.0.clone();
                lookup = zone.look_up(&name);
                continue;
            }
            found.retain(is_asked);
            match found.len() {
                0 => response.authorities.extend(self.domain.zone_of(&name).then(|| zone.authority())),
                // Most clients take the first address.
                count => found.rotate_left(usize::from(response.metadata.id) % count),
            }
            if let [RData::SRV(only)] = &found[..]
                && let Lookup::Found(addresses) = zone.look_up(&only.target)
            {
                response
                    .add_additionals(addresses.into_iter().map(|it| Record::from_rdata(only.target.clone(), TTL, it)));
            }
            response.add_answers(found.into_iter().map(|data| Record::from_rdata(name.clone(), TTL, data)));
            return ResponseCode::NoError;
        }
        response.answers.clear();
        ResponseCode::ServFail
    }

    /// Adds what another server says of an alias's target, since the resolvers in pods do not ask again.
    async fn follow_outward(&self, query: Query, transport: Transport, response: &mut Message) -> ResponseCode {
        let mut request = Message::new(response.metadata.id, MessageType::Query, OpCode::Query);
        request.metadata.recursion_desired = true;
        request.add_query(query).edns.insert(Edns::new()).set_max_payload(MAX_DATAGRAM);
        let Ok(request) = request.to_vec() else { return ResponseCode::ServFail };
        let answer = self.upstream.exchange(&request, transport).await;
        let Some(answer) = answer.and_then(|bytes| Message::from_vec(&bytes).ok()) else {
            return ResponseCode::ServFail;
        };
        response.metadata.truncation = answer.metadata.truncation;
        response.add_answers(answer.answers).add_authorities(answer.authorities);
        answer.metadata.response_code
    }
}

/// As many records as fit, with the flag that says so if some did not.
fn truncated(response: &Message, room: u16) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = BinEncoder::new(&mut bytes);
    encoder.set_max_size(room);
    response.emit(&mut encoder).ok()?;
    Some(bytes)
}
