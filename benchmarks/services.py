"""The servers of tests/services/, each under its config and the load that its script has."""

import functools
import subprocess
import tempfile

from figures import markdown_table
from launch import ENVIRONMENT, SOURCE, BenchError, Settings
from results import Results, Sample, about

NAMES = ["apache-tls", "bind9", "caddy", "dnsmasq", "dovecot", "exim", "gunicorn", "java"]
NAMES += ["mariadb", "mosquitto", "node", "nsd", "php-fpm", "postgresql", "rsync", "ruby"]
NAMES += ["slapd", "squid", "sshd", "unbound", "uwsgi", "varnish", "vsftpd"]


def run_service(name: str, settings: Settings, preset: str) -> Sample:
    config = SOURCE / "configs" / f"{name}.yaml"
    options = ["--config", str(config)] if config.exists() else []
    with tempfile.TemporaryDirectory(prefix="tandem-bench-") as folder:
        run = subprocess.run(
            [SOURCE / "tests/services/run.sh", name, *settings.prefix(preset, *options)],
            cwd=folder,
            env=ENVIRONMENT | {"MEASURE": str(settings.seconds)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    rates = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("rate ")]
    if run.returncode != 0 or not rates:
        raise BenchError(run.stderr[-1000:])
    return {"per_second": float(rates[0])}


def table(results: Results) -> str:
    rows = [
        [case.subject, case.preset, f"{series.of_native():.2f}"]
        for case, series in about(results, NAMES).items()
    ]
    return markdown_table(["server", "preset", "of native"], rows) if rows else ""


RUNNERS = {name: functools.partial(run_service, name) for name in NAMES}
