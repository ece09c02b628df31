"""`stowage extender`."""

import sys
from pathlib import Path

import click

from stowage.config import load_config
from stowage.errors import StowageError
from stowage.logs import setup_logging
from stowage_cli.options import Address, LeaseName, cluster_options, config_option, log_options
from stowage_extender.app import Options, serve
from stowage_extender.tls import TlsFiles

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command("extender")
@click.option("--listen", type=Address(), default="127.0.0.1:8888", show_default=True, help="Where the verbs are.")
@click.option(
    "--health-listen",
    type=Address(),
    default="0.0.0.0:8081",
    show_default=True,
    help="Where /healthz, /readyz and /metrics are.",
)
@click.option("--lease", type=LeaseName(), help="Serve only while the scheduler next door holds this Lease.")
@click.option("--lease-holder", metavar="HOSTNAME", help="That scheduler's host name. Default: this one's.")
@click.option(
    "--scheduler-name",
    "scheduler_names",
    multiple=True,
    metavar="NAME",
    help="Wake only these schedulers' pending pods at start-up. Default: all. Repeatable.",
)
@click.option("--tls-cert-file", type=_FILE, help="The certificate of the verbs' server.")
@click.option("--tls-key-file", type=_FILE, help="Its private key.")
@click.option("--tls-client-ca-file", type=_FILE, help="The CA that signs the scheduler's client certificate.")
@click.option("--insecure-allow-remote", is_flag=True, help="Serve the verbs off loopback without mutual TLS.")
@config_option
@cluster_options
@log_options
def command(
    listen: tuple[str, int],
    health_listen: tuple[str, int],
    lease: tuple[str, str] | None,
    lease_holder: str | None,
    scheduler_names: tuple[str, ...],
    tls_cert_file: Path | None,
    tls_key_file: Path | None,
    tls_client_ca_file: Path | None,
    insecure_allow_remote: bool,
    config_file: Path | None,
    kubeconfig: str | None,
    context: str | None,
    log_format: str,
    log_level: str,
) -> None:
    """Run the scheduler extender: POST /filter, /prioritize, /bind and /preempt."""
    if sys.platform == "win32":
        raise StowageError("the extender does not run on Windows")
    import uvloop

    tls = None
    if tls_cert_file and tls_key_file and tls_client_ca_file:
        tls = TlsFiles(tls_cert_file, tls_key_file, tls_client_ca_file)
    elif tls_cert_file or tls_key_file or tls_client_ca_file:
        raise click.UsageError("--tls-cert-file, --tls-key-file and --tls-client-ca-file go together")
    setup_logging(log_format, log_level)
    options = Options(
        listen=listen,
        health_listen=health_listen,
        kubeconfig=kubeconfig,
        context=context,
        lease=lease,
        lease_holder=lease_holder,
        scheduler_names=scheduler_names,
        tls=tls,
        insecure_allow_remote=insecure_allow_remote,
    )
    uvloop.run(serve(load_config(config_file), options))
