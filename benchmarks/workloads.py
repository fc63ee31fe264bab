"""The servers that are measured, with the configs that the tests use, and their clients."""

import os
import socket
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from launch import SOURCE, Settings


class Site:
    """A folder with a 4 KB page, and a free loopback port."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.chmod(0o1777)  # Servers drop root.
        (folder / "www").mkdir()
        (folder / "www/index.html").write_text("x" * 4096)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])

    def configure(self, name: str) -> str:
        values = {
            "DIR": str(self.folder),
            "PORT": self.port,
            "SITE": "www",
            "MPM": "event",
            "IF_ROOT": "" if os.geteuid() == 0 else "#",
        }
        text = (SOURCE / "tests/servers" / name).read_text()
        for key, value in values.items():
            text = text.replace(f"@{key}@", value)
        (self.folder / name).write_text(text)
        return str(self.folder / name)


Client = Callable[[Site, Settings], list[str]]


@dataclass(frozen=True)
class Workload:
    server: Callable[[Site], list[str]]
    client: Client


def wrk(scheme: str = "http", *options: str, pause_ms: int = 0) -> Client:
    return lambda site, settings: [
        *("env", f"PAUSE_MS={pause_ms}"),
        *("wrk", "-t1", f"-c{settings.connections}", f"-d{settings.seconds}", "--timeout=10"),
        *("-s", str(SOURCE / "benchmarks/http_load.lua"), *options),
        f"{scheme}://127.0.0.1:{site.port}/index.html",
    ]


def request_load(protocol: str, *options: str) -> Client:
    return lambda site, settings: [
        *(settings.program("request_load"), protocol, site.port),
        *(str(settings.connections), str(settings.seconds), *options),
    ]


def lighttpd(site: Site) -> list[str]:
    return ["lighttpd", "-D", "-f", site.configure("lighttpd.conf")]


def nginx(site: Site, config: str = "nginx.conf") -> list[str]:
    return ["nginx", "-e", "stderr", "-c", site.configure(config)]


def nginx_tls(site: Site) -> list[str]:
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=a"
    subprocess.run(request.split(), cwd=site.folder, check=True, capture_output=True)
    return nginx(site, "nginx-tls.conf")


def apache(site: Site) -> list[str]:
    return ["apache2", "-DFOREGROUND", "-f", site.configure("apache.conf")]


def redis(site: Site) -> list[str]:
    options = ["--appendonly", "no", "--maxclients", "10100", "--tcp-backlog", "4096"]
    return ["redis-server", site.configure("redis.conf"), *options]


def memcached(site: Site) -> list[str]:
    return ["memcached", "-t", "4", "-u", "nobody", "-l", "127.0.0.1", "-p", site.port]


def beanstalkd(site: Site) -> list[str]:
    return ["beanstalkd", "-l", "127.0.0.1", "-p", site.port]


WORKLOADS = {
    "lighttpd": Workload(lighttpd, wrk()),
    "nginx": Workload(nginx, wrk()),
    "nginx-tls": Workload(nginx_tls, wrk("https")),
    "nginx-connect": Workload(nginx, wrk("http", "-H", "Connection: close")),
    "apache": Workload(apache, wrk()),
    "redis": Workload(redis, request_load("redis")),
    "memcached": Workload(memcached, request_load("memcached")),
    "beanstalkd": Workload(beanstalkd, request_load("beanstalkd")),
    "lighttpd-2ms": Workload(lighttpd, wrk(pause_ms=2)),
    "nginx-2ms": Workload(nginx, wrk(pause_ms=2)),
    "redis-2ms": Workload(redis, request_load("redis", "2")),
}
