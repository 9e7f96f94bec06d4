//! IP addresses and CIDR ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Context, Outcome, Val};

pub fn call(name: &str, arguments: &[Val], _: &mut Context<'_>) -> Outcome<Option<Val>> {
    Ok(Some(match (name, arguments) {
        ("ip", [Val::Text(text)]) => Val::Ip(parse_ip(text)?),
        ("isIP", [Val::Text(text)]) => Val::Bool(parse_ip(text).is_ok()),
        ("ip.isCanonical", [Val::Text(text)]) => Val::Bool(parse_ip(text)?.to_string() == **text),
        ("family", [Val::Ip(address)]) => Val::Int(if address.is_ipv4() { 4 } else { 6 }),
        (_, [Val::Ip(address)]) => return Ok(is_of_class(name, *address).map(Val::Bool)),
        ("cidr", [Val::Text(text)]) => parse_cidr(text).map(|(address, bits)| Val::Cidr(address, bits))?,
        ("isCIDR", [Val::Text(text)]) => Val::Bool(parse_cidr(text).is_ok()),
        ("ip", [Val::Cidr(address, _)]) => Val::Ip(*address),
        ("prefixLength", [Val::Cidr(_, bits)]) => Val::Int((*bits).into()),
        ("isMask", [Val::Cidr(address, bits)]) => Val::Bool(masked(*address, *bits) == *address),
        ("masked", [Val::Cidr(address, bits)]) => Val::Cidr(masked(*address, *bits), *bits),
        ("containsIP" | "containsCIDR", [Val::Cidr(address, bits), inner]) => {
            let (inner, inner_bits) = match inner {
                Val::Ip(inner) => (*inner, u8::MAX),
                Val::Cidr(inner, inner_bits) => (*inner, *inner_bits),
                Val::Text(text) if name == "containsIP" => (parse_ip(text)?, u8::MAX),
                Val::Text(text) => parse_cidr(text)?,
                _ => return Ok(None),
            };
            Val::Bool(inner_bits >= *bits && masked(inner, *bits) == masked(*address, *bits))
        }
        _ => return Ok(None),
    }))
}

/// Kubernetes refuses an IPv4 address that is written as IPv6.
fn parse_ip(text: &str) -> Outcome<IpAddr> {
    let address = text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address);
    address.ok_or_else(|| "IP Address parse error during conversion from string".to_owned())
}

fn parse_cidr(text: &str) -> Outcome<(IpAddr, u8)> {
    let range = text.split_once('/').and_then(|(address, length)| {
        let (address, bits) = (parse_ip(address).ok()?, length.parse::<u8>().ok()?);
        (bits.to_string() == length && bits <= if address.is_ipv4() { 32 } else { 128 }).then_some((address, bits))
    });
    range.ok_or_else(|| "network address parse error during conversion from string".to_owned())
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
