"""Who may do what. Everybody who reaches the server may read measurements."""

import hmac
import ipaddress
import os
from dataclasses import dataclass
from typing import Self

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True)
class Access:
    address: str  # that the server listens on
    token: str | None = None
    named_hosts: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls, address: str | None) -> Self:
        hosts = os.environ.get("ROOFWATCH_HOSTS", "").lower().replace(",", " ").split()
        return cls(address or "0.0.0.0", os.environ.get("ROOFWATCH_TOKEN", "").strip() or None, tuple(hosts))

    @property
    def is_private(self) -> bool:
        """Says whether only this machine reaches it. A named host means that a proxy lets others in."""
        return _is_loopback(self.address) and not self.named_hosts

    def trusts(self, token: str | None) -> bool:
        """Says whether its bearer may write, and read whole logs, which hold prompts."""
        if self.token is None:
            return self.is_private
        return hmac.compare_digest(self.token.encode(), (token or "").strip().encode(errors="replace"))

    def expects_host(self, host: str) -> bool:
        """A foreign site can point its own name at this server, but it cannot own a bare address."""
        if host in (*LOOPBACK_HOSTS, self.address, *self.named_hosts):
            return True
        return not _is_loopback(self.address) and _parsed(host.strip("[]")) is not None

    @property
    def refusal(self) -> str:
        if self.token:
            return "Changes and whole logs need this server's token."
        return (
            "This server is read-only, because other machines can reach it and it has no token. "
            "Start it with ROOFWATCH_TOKEN set to allow changes."
        )

    @property
    def announcement(self) -> str:
        readers = "Only this machine" if self.is_private else f"Anyone who can reach {self._place}"
        if self.token or not self.is_private:
            return f"{readers} can read measurements and findings. {self.refusal}"
        return f"{readers} can read and write."

    @property
    def _place(self) -> str:
        return ", ".join(self.named_hosts) or self.address


def _is_loopback(address: str) -> bool:
    parsed = _parsed(address)
    return parsed.is_loopback if parsed else address == "localhost"


def _parsed(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(address)
    except ValueError:
        return None
