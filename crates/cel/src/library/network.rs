//! IP addresses and blocks. Leading zeros, zones and IPv4-mapped addresses are refused.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Call, Cost, Function, function};
use crate::{EvalError, error::Result, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("isIP(string) -> bool", |call| Ok(address(call, 0).is_ok().into())).costs(Cost::Passes(1)),
    function("ip(string) -> IP", |call| address(call, 0).map(Value::Ip)).costs(Cost::Passes(1)),
    function("ip::isCanonical(string) -> bool", |call| Ok((address(call, 0)?.to_string() == call.text(0)?).into()))
        .costs(Cost::Passes(2)),
    function("IP.family() -> int", |call| Ok(Value::Int(if address(call, 0)?.is_ipv4() { 4 } else { 6 }))),
    function("IP.isUnspecified() -> bool", |call| Ok(address(call, 0)?.is_unspecified().into())),
    function("IP.isLoopback() -> bool", |call| Ok(address(call, 0)?.is_loopback().into())),
    function("IP.isLinkLocalUnicast() -> bool", |call| Ok(is_link_local(address(call, 0)?).into())),
    function("IP.isLinkLocalMulticast() -> bool", |call| match address(call, 0)? {
        IpAddr::V4(address) => Ok(matches!(address.octets(), [224, 0, 0, _]).into()),
        IpAddr::V6(address) => Ok((address.segments()[0] & 0xff0f == 0xff02).into()),
    }),
    function("IP.isGlobalUnicast() -> bool", |call| {
        let address = address(call, 0)?;
        let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
        Ok((!is_special && !is_link_local(address) && address != IpAddr::from([255; 4])).into())
    }),
    function("isCIDR(string) -> bool", |call| Ok(block(call, 0).is_ok().into())).costs(Cost::Passes(1)),
    function("cidr(string) -> CIDR", |call| block(call, 0).map(Value::Cidr)).costs(Cost::Passes(1)),
    function("CIDR.containsIP(IP) -> bool", contains_address).costs(Cost::Fixed(4)),
    function("CIDR.containsIP(string) -> bool", contains_address).costs(Cost::ReadsSecond(4)),
    function("CIDR.containsCIDR(CIDR) -> bool", contains_block).costs(Cost::Fixed(7)),
    function("CIDR.containsCIDR(string) -> bool", contains_block).costs(Cost::ReadsSecond(7)),
    function("CIDR.ip() -> IP", |call| Ok(Value::Ip(block(call, 0)?.addr()))),
    function("CIDR.masked() -> CIDR", |call| Ok(Value::Cidr(block(call, 0)?.trunc()))),
    function("CIDR.prefixLength() -> int", |call| Ok(Value::Int(block(call, 0)?.prefix_len().into()))),
];

fn contains_address<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(block(call, 0)?.contains(&address(call, 1)?).into())
}

fn contains_block<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(block(call, 0)?.contains(&block(call, 1)?).into())
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse::<IpAddr>().ok().filter(|address| address.to_canonical() == *address)
}

fn parse_block(text: &str) -> Option<IpNet> {
    let (address, digits) = text.split_once('/')?;
    let length = digits.parse::<u8>().ok().filter(|length| length.to_string() == digits)?;
    IpNet::new(parse_address(address)?, length).ok()
}

/// An address, given as one or as a string.
fn address(call: &Call, position: usize) -> Result<IpAddr> {
    if let Value::Ip(address) = call.value(position)? {
        return Ok(*address);
    }
    let text = call.text(position)?;
    parse_address(text).ok_or_else(|| EvalError::not_a("an IP address", text))
}

/// A block, given as one or as a string.
fn block(call: &Call, position: usize) -> Result<IpNet> {
    if let Value::Cidr(block) = call.value(position)? {
        return Ok(*block);
    }
    let text = call.text(position)?;
    parse_block(text).ok_or_else(|| EvalError::not_a("a CIDR block", text))
}
