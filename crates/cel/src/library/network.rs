//! IP addresses and CIDR ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Context, FunctionError, Result, Value};

pub fn call(name: &str, arguments: &[Value], _: &mut Context<'_>) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("ip", [Value::String(text)]) => Value::Ip(parse_ip(text)?),
        ("isIP", [Value::String(text)]) => Value::Bool(parse_ip(text).is_ok()),
        ("ip.isCanonical", [Value::String(text)]) => Value::Bool(parse_ip(text)?.to_string() == **text),
        ("family", [Value::Ip(address)]) => Value::Int(if address.is_ipv4() { 4 } else { 6 }),
        (_, [Value::Ip(address)]) => return Ok(is_of_class(name, *address).map(Value::Bool)),
        ("cidr", [Value::String(text)]) => parse_cidr(text).map(|(address, bits)| Value::Cidr(address, bits))?,
        ("isCIDR", [Value::String(text)]) => Value::Bool(parse_cidr(text).is_ok()),
        ("ip", [Value::Cidr(address, _)]) => Value::Ip(*address),
        ("prefixLength", [Value::Cidr(_, bits)]) => Value::Int((*bits).into()),
        ("isMask", [Value::Cidr(address, bits)]) => Value::Bool(masked(*address, *bits) == *address),
        ("masked", [Value::Cidr(address, bits)]) => Value::Cidr(masked(*address, *bits), *bits),
        ("containsIP" | "containsCIDR", [Value::Cidr(address, bits), inner]) => {
            let (inner, inner_bits) = match inner {
                Value::Ip(inner) => (*inner, u8::MAX),
                Value::Cidr(inner, inner_bits) => (*inner, *inner_bits),
                Value::String(text) if name == "containsIP" => (parse_ip(text)?, u8::MAX),
                Value::String(text) => parse_cidr(text)?,
                _ => return Ok(None),
            };
            Value::Bool(inner_bits >= *bits && masked(inner, *bits) == masked(*address, *bits))
        }
        _ => return Ok(None),
    }))
}

/// Kubernetes refuses an IPv4 address that is written as IPv6.
fn parse_ip(text: &str) -> Result<IpAddr, FunctionError> {
    let address = text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address);
    address.ok_or(FunctionError::InvalidIp)
}

fn parse_cidr(text: &str) -> Result<(IpAddr, u8), FunctionError> {
    let (address, length) = text.split_once('/').ok_or(FunctionError::InvalidCidr)?;
    let address = parse_ip(address).map_err(|_| FunctionError::InvalidCidr)?;
    let bits: u8 = length.parse().map_err(|_| FunctionError::InvalidCidr)?;
    let max_bits = if address.is_ipv4() { 32 } else { 128 };
    // Go refuses a sign or a leading zero in the length.
    if bits > max_bits || bits.to_string() != length {
        return Err(FunctionError::InvalidCidr);
    }
    Ok((address, bits))
}

fn masked(address: IpAddr, bits: u8) -> IpAddr {
    match address {
        IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits() & !u32::MAX.unbounded_shr(bits.into())).into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & !u128::MAX.unbounded_shr(bits.into())).into(),
    }
}

fn is_of_class(name: &str, address: IpAddr) -> Option<bool> {
    let (link_unicast, link_multicast) = match address {
        IpAddr::V4(address) => (address.is_link_local(), matches!(address.octets(), [224, 0, 0, _])),
        IpAddr::V6(address) => {
            (address.is_unicast_link_local(), matches!(address.octets(), [0xff, scope, ..] if scope & 0xf == 2))
        }
    };
    let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
    match name {
        "isUnspecified" => Some(address.is_unspecified()),
        "isLoopback" => Some(address.is_loopback()),
        "isLinkLocalUnicast" => Some(link_unicast),
        "isLinkLocalMulticast" => Some(link_multicast),
        "isGlobalUnicast" => Some(!is_special && !link_unicast && address != Ipv4Addr::BROADCAST),
        _ => None,
    }
}
