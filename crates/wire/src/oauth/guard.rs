//! Which URLs a server may send us to. It chooses every one that discovery finds.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Url;

use crate::http::is_loopback;

/// From the farthest to the nearest. A server may name its own zone and those farther out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Public,
    Private,
    Loopback,
    /// Link-local, multicast and the like, where no authorization server lives.
    Special,
}

impl Zone {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [127, ..] | [0, 0, 0, 0] => Self::Loopback,
            [0 | 224..=255, ..] | [192, 0, 0, _] => Self::Special,
            _ if address.is_link_local() => Self::Special,
            // Carrier-grade NAT and benchmarking, which VPNs use.
            [100, 64..=127, ..] | [198, 18 | 19, ..] => Self::Private,
            _ if address.is_private() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let within =
            |high, low| Self::of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
        match address.segments() {
            _ if address.is_loopback() || address.is_unspecified() => Self::Loopback,
            // NAT64, 6to4 and the old compatible form all stand for an IPv4 address.
            [0x64, 0xff9b, .., high, low]
            | [0x2002, high, low, ..]
            | [0, 0, 0, 0, 0, 0, high, low] => within(high, low),
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            [0xfe80..=0xffff, ..] => Self::Special,
            _ => Self::Public,
        }
    }
}

/// What can be told from the URL alone. The error completes "it".
pub fn check_form(url: &Url) -> Result<(), &'static str> {
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => Err("holds credentials"),
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        _ => Err("is not an https:// URL"),
    }
}

/// Every address that a name has must be allowed, since any of them may be dialled.
pub fn check_addresses(
    target: Zone,
    addresses: impl IntoIterator<Item = IpAddr>,
) -> Result<(), &'static str> {
    match addresses.into_iter().map(Zone::of).max() {
        Some(Zone::Special) => Err("leads to a link-local or reserved address"),
        Some(Zone::Loopback) if target < Zone::Loopback => {
            Err("leads to this machine, and the server is not on it")
        }
        Some(Zone::Private) if target < Zone::Private => {
            Err("leads to a private network, and the server is not on one")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(target: Zone, addresses: &str) -> bool {
        check_addresses(target, addresses.split(' ').map(|each| each.parse().unwrap())).is_ok()
    }

    #[test]
    fn only_https_and_loopback_urls_are_followed() {
        let passes = |url: &str| check_form(&url.parse().unwrap()).is_ok();
        for url in ["https://auth.example/a", "http://localhost:1/", "http://[::1]/"] {
            assert!(passes(url), "{url}");
        }
        for url in [
            "http://auth.example/",
            "http://localhost.example/",
            "https://ada:pw@auth.example/",
            "file:///tmp/a",
            "javascript:void(0)",
            "ftp://localhost/",
        ] {
            assert!(!passes(url), "{url}");
        }
    }

    #[test]
    fn a_server_cannot_lead_nearer_than_it_is() {
        for near in ["127.0.0.2", "0.0.0.0", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1"] {
            assert!(allows(Zone::Loopback, near) && !allows(Zone::Private, near), "{near}");
        }
        for private in
            ["10.1.2.3", "172.20.0.9", "192.168.7.7", "100.70.0.1", "fd12::1", "2002:a01:203::"]
        {
            assert!(allows(Zone::Private, private) && !allows(Zone::Public, private), "{private}");
        }
        assert!(allows(Zone::Public, "203.0.113.7 2001:db8::7"));
        assert!(!allows(Zone::Public, "203.0.113.7 10.1.2.3"));
    }

    #[test]
    fn reserved_addresses_are_rejected_to_every_server() {
        for address in ["fe80::1234", "ff02::1", "224.0.0.9", "255.255.255.255", "0.1.2.3"] {
            assert!(!allows(Zone::Loopback, address), "{address}");
        }
    }
}
