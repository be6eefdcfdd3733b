"""Addresses as the settings give them: HOST:PORT."""

from beamvis.loopback import is_loopback_host

DEFAULT_ADDRESS = "127.0.0.1:50051"
MAX_PORT = 65_535


def split_address(address: str) -> tuple[str, int]:
    """The host, without any brackets, and the port. Raises `ValueError`."""
    written_host, _, port = address.rpartition(":")
    host = written_host.removeprefix("[").removesuffix("]")
    is_port = port.isdecimal() and int(port) <= MAX_PORT
    is_part_of_a_url = any(letter in host for letter in "/@ ")
    is_ipv6_without_brackets = ":" in host and host == written_host
    if not host or not is_port or is_part_of_a_url or is_ipv6_without_brackets:
        raise ValueError(f"expected HOST:PORT, such as {DEFAULT_ADDRESS} or [::1]:50051")
    return host, int(port)


def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    return is_loopback_host(host)
