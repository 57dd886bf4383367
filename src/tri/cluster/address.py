"""Which addresses tri will build on. A cluster runs whatever it is sent, so beyond this machine it must use TLS."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from tri.errors import Refusal


def checked(address: str) -> str:
    """The address with its scheme. It is refused if it is malformed, or open to other machines without TLS."""
    full = address.strip() if "://" in address else f"tcp://{address.strip()}"
    try:
        parts = urlsplit(full)
        is_whole = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and parts.path in ("", "/")
    except ValueError:
        is_whole = False
    if not is_whole:
        raise Refusal(f"--cluster {address}: not a scheduler's address; give one like tls://host:8786")
    if not is_private(full):
        raise Refusal(
            f"--cluster {address}: anyone who reaches a cluster without TLS can run commands on it; "
            "start it with certificates and use tls://, as docs/cluster.md shows"
        )
    return f"{parts.scheme}://{parts.netloc}"


def is_private(address: str) -> bool:
    """Whether the address uses TLS, or can be reached from this machine only."""
    parts = urlsplit(address)
    try:
        return parts.scheme == "tls" or parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:  # any other name may stand for any machine
        return False
