"""Proxy settings that httpx would otherwise stop at, even for an address that needs no proxy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from heteromia.errors import InputError


@contextmanager
def usable_proxies() -> Iterator[None]:
    """Within the block, the `socks://` that desktops set is spelt as httpx knows it."""
    before = {
        name: value
        for name, value in os.environ.items()
        if name.lower() in ("all_proxy", "http_proxy", "https_proxy") and "://" in value
    }
    usable = {name: value.replace("socks://", "socks5://") for name, value in before.items()}
    for name, value in usable.items():
        try:
            httpx.Proxy(value)
        except (ValueError, httpx.InvalidURL):
            raise InputError(
                f"{name} must be an http, https or socks5 address, or unset."
            ) from None
    os.environ.update(usable)
    try:
        yield
    finally:
        os.environ.update(before)
