"""Real storage servers on loopback, for the remote benchmark and for `pytest --servers`.

Each takes a folder for its data, and gives the URL of an empty place and the `storage_options` that reach it.
"""

import base64
import contextlib
import getpass
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

HOST = "127.0.0.1"
KEY, SECRET = "dummy-key-id", "dummy-secret"


def free_port():
    """One below the range that the system gives to clients, so that none takes it before its server does."""
    while True:
        with contextlib.suppress(OSError), socket.create_server((HOST, random.randrange(11000, 30000))) as s:
            return s.getsockname()[1]


def _until_it_works(call, process):
    deadline = time.monotonic() + 60
    while True:
        try:
            return call()
        except Exception:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@contextlib.contextmanager
def running(folder, port, program, *arguments):
    """A server, from when it listens on `port`."""
    if not (path := shutil.which(program)):
        raise FileNotFoundError(f"{program} is not on PATH; CONTRIBUTING.md says how to install it")
    with open(folder / "server.log", "wb") as log:
        process = subprocess.Popen(
            [path, *map(str, arguments)], stdout=log, stderr=log, start_new_session=True
        )
    try:
        _until_it_works(lambda: socket.create_connection((HOST, port)).close(), process)
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def seaweedfs(folder):
    import s3fs

    user = {"name": "rmr", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    flags = {"ip": HOST, "ip.bind": HOST, "dir": folder, "s3.config": folder / "users.json", **ports}
    flags |= {"master.telemetry": "false", "s3.port.iceberg": 0, "volume.max": 100}
    flags |= {"master.volumeSizeLimitMB": 512, "master.raftHashicorp": "true"}
    options = {"key": KEY, "secret": SECRET, "endpoint_url": f"http://{HOST}:{ports['s3.port']}"}
    options["client_kwargs"] = {"region_name": "us-east-1"}
    arguments = [f"-{name}={value}" for name, value in flags.items()]
    with running(folder, ports["s3.port"], "weed", "server", "-s3", *arguments) as process:
        system = s3fs.S3FileSystem(**options)
        _until_it_works(lambda: system.makedirs("bucket", exist_ok=True), process)
        _until_it_works(lambda: system.pipe_file("bucket/ready", b"yes"), process)
        yield "s3://bucket", options


@contextlib.contextmanager
def azurite(folder):
    import adlfs

    port, key = free_port(), base64.b64encode(SECRET.encode()).decode()
    endpoint = f"BlobEndpoint=http://{HOST}:{port}/dummy"
    options = {
        "connection_string": f"DefaultEndpointsProtocol=http;AccountName=dummy;AccountKey={key};{endpoint}"
    }
    flags = ["--blobHost", HOST, "--blobPort", port, "--inMemoryPersistence", "--silent"]
    flags += ["--disableTelemetry", "--skipApiVersionCheck"]
    with running(folder, port, "env", f"AZURITE_ACCOUNTS=dummy:{key}", "azurite-blob", *flags):
        adlfs.AzureBlobFileSystem(**options).mkdir("container")
        yield "az://container", options


@contextlib.contextmanager
def openssh(folder):
    port = free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "data").mkdir()
    (folder / "config").write_text(
        f"ListenAddress {HOST}:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "StrictModes no\nPasswordAuthentication no\nPidFile none\nSubsystem sftp internal-sftp\n"
    )
    options = {"username": getpass.getuser(), "key_filename": f"{folder}/user"}
    with running(folder, port, "sshd", "-D", "-e", "-f", folder / "config"):
        yield f"sftp://{HOST}:{port}{folder}/data", {**options, "allow_agent": False, "look_for_keys": False}


@contextlib.contextmanager
def nginx(folder):
    """Serves the folder's `data`, with pages that list its directories."""
    port = free_port()
    (folder / "data").mkdir()
    temporary = [
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    ]
    (folder / "config").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {' '.join(temporary)} "
        f"access_log off; server {{ listen {HOST}:{port}; root {folder}/data; autoindex on; gzip on; }} }}"
    )
    with running(folder, port, "nginx", "-e", "stderr", "-c", folder / "config"):
        yield f"http://{HOST}:{port}", {}


@contextlib.contextmanager
def pyftpdlib(folder):
    port = free_port()
    (folder / "data").mkdir()
    flags = ["-i", HOST, "-p", port, "-w", "-d", folder / "data", "-u", KEY, "-P", SECRET]
    with running(folder, port, sys.executable, "-m", "pyftpdlib", *flags):
        yield f"ftp://{HOST}:{port}", {"username": KEY, "password": SECRET}


@contextlib.contextmanager
def gcs_emulator(folder):
    port = free_port()
    flags = ["--host", HOST, "--port", port, "--in-memory", "--default-bucket", "bucket"]
    with running(folder, port, "gcp-storage-emulator", "start", *flags):
        yield "gs://bucket", {"token": "anon", "project": "dummy", "endpoint_url": f"http://{HOST}:{port}"}
