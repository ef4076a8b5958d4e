"""What this machine knows to be private. It is used to redact, and never stored."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from collections.abc import Mapping
from dataclasses import field

from ortdoctor.support.record import record


@record
class Identity:
    users: tuple[str, ...] = ()
    homes: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)


def local_identity(given_variables: Mapping[str, str] | None = None) -> Identity:
    variables = {**os.environ, **(given_variables or {})}

    def values(*names: str) -> list[str]:
        return [each[name] for each in (os.environ, variables) for name in names if each.get(name)]

    users = values("USER", "LOGNAME", "USERNAME", "SUDO_USER")
    homes = values("HOME", "USERPROFILE")
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):  # a container may run as a number with no account
            account = pwd.getpwuid(os.getuid())
            users.append(account.pw_name)
            homes.append(account.pw_dir)
    hosts = [platform.node(), *values("HOSTNAME", "COMPUTERNAME", "USERDOMAIN", "USERDNSDOMAIN")]
    return Identity(tuple(users), tuple(homes), tuple(filter(None, hosts)), variables)
