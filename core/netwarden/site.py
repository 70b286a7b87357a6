"""Our own networks and addresses, and who else is never acted against."""

from dataclasses import dataclass, field

from netwarden.addresses import Address, Networks

PRIVATE = Networks(
    ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "fc00::/7", "fe80::/10"]
)
ALLOWED = "on the allow list"  # its key in `Site.protected`


@dataclass
class Site:
    """Where we stand. Live, its fields are replaced as the machine's addresses change."""

    home: Networks = PRIVATE  # our networks
    host: Networks = field(default_factory=Networks)  # the firewall's own addresses
    # Never acted against, beside those two. The key says what they are, such as "a gateway".
    protected: dict[str, Networks] = field(default_factory=dict)
    home_is_given: bool = False  # live: by the user, and not found on the machine
    watched: tuple[str, ...] = ()  # live: the interfaces of which no traffic is hidden from us
    kept_ports: frozenset[int] = frozenset()  # live: TCP ports of SSH, or in use before we began

    def spared(self) -> dict[str, Networks]:
        """Return everything that is never acted against, by what it is."""
        return {"our own address": self.host, **self.protected, "in a home network": self.home}

    def protection(self, address: Address) -> str | None:
        """Return what the address is, if that protects it."""
        return next((what for what, found in self.spared().items() if address in found), None)
