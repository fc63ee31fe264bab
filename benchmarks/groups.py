"""The cases of a full run, in groups that can be run one by one."""

import os
from collections.abc import Iterable

import ceiling
import nuisance
import parallel
import services
from calls import ROUTES
from results import Case
from servers import LEARNED
from workloads import WORKLOADS

PRESETS = ["strict", "base", "nonsocket-ro", "nonsocket-rw", "socket-ro", "socket-rw"]
PRESETS += ["guarded", "server", "fast"]
SERVERS = ["lighttpd", "nginx", "nginx-tls", "nginx-connect", "apache"]
SERVERS += ["redis", "memcached", "beanstalkd"]
PAUSED = ["lighttpd-2ms", "nginx-2ms", "redis-2ms"]
HEAP_SERVERS = ["lighttpd", "nginx-tls", "apache", "redis", "memcached", "beanstalkd"]
MODES = ["server", "server+vote", "server+failover"]


def cases(subjects: Iterable[str], presets: list[str]) -> list[Case]:
    return [Case(subject, preset) for subject in subjects for preset in presets]


GROUPS = {
    "calls": cases(["calls"], ROUTES),
    "followers": cases(["followers"], ROUTES),
    "presets": cases(["lighttpd"], PRESETS),
    "servers": [
        *cases(SERVERS, ["guarded", "server", "fast"]),
        *cases(["lighttpd", "redis"], ["socket-rw"]),
        *cases(["nginx"], ["server+independent", "fast+independent"]),
    ],
    "ceiling": cases(["toy"], ceiling.PRESETS),
    "paused": cases(PAUSED, ["server"]),
    "nuisance": cases(nuisance.RUNNERS, ["guarded", "server"]),
    "learn": cases(["nginx"], ["guarded", LEARNED]),
    "replicas": [Case("lighttpd", "socket-rw", replicas=count) for count in range(1, 8)],
    "connections": [Case("redis", "server", connections=count) for count in (50, 1000, 10_000)],
    "modes": [Case("redis", preset, replicas=3) for preset in MODES],
    "heap": cases(HEAP_SERVERS, ["guarded", "guarded+diverse"]),
    "crash": cases(["crash"], ["guarded+failover", "server+failover"]),
    "record": [Case("recorded", "fast", replicas=1)],
    "observer": [Case("observed", "fast", replicas=1, connections=4)],
    "xz": [Case("xz", "guarded")],
    "parallel": parallel.CASES,
    "startup": [Case("startup", "guarded")],
    "idle": [Case("idle", "server")],
    "applications": cases(["postgresql", "node", "bind9", "php-fpm"], ["guarded"]),
    "services": cases(services.NAMES, ["guarded"]),
}
# Those two need root, and the last many packages too, so it runs only if it is named.
LEFT_OUT = ["services"] if os.geteuid() == 0 else ["applications", "services"]
USUAL_GROUPS = [name for name in GROUPS if name not in LEFT_OUT]


def rank(case: Case) -> tuple[int, ...]:
    """The place of a server's case in tables and charts."""
    preset = PRESETS.index(case.preset) if case.preset in PRESETS else len(PRESETS)
    return list(WORKLOADS).index(case.subject), case.connections, preset, case.replicas
