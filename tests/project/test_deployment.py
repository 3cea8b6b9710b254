"""What docs/deployment.md describes: separate gunicorn and Celery processes, behind deploy/nginx.conf with TLS."""

import re
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import trustme

from tests.backends import Backend, NotInstalled, find_program
from tests.project.test_serve import ACTIONS, open_for_business, send_one
from tests.servers import PASSWORD, Caller, Installation, Person, Service, eventually, is_running, unavailable

ROOT = Path(__file__).parents[2]
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx(Backend):
    def __init__(self, upstream_port):
        super().__init__()
        self.upstream_port, self.url = upstream_port, f"https://localhost:{self.port}"

    def install(self):
        authority, self.ca_file = trustme.CA(), str(self.folder / "ca.pem")
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self.folder / "tls.pem")
        site = (ROOT / "deploy" / "nginx.conf").read_text().replace(":8000;", f":{self.upstream_port};")
        site = re.sub(r"/etc/ssl/\S+;", "tls.pem;", site.replace("listen 443", f"listen 127.0.0.1:{self.port}"))
        paths = "".join(f"{name}_temp_path {name};" for name in TEMPORARY)
        main = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths}\n{site} }}"
        (self.folder / "nginx.conf").write_text(main)

    def command(self):
        return [find_program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def trusted_by(self, caller):
        caller.verify = self.ca_file
        return caller


@pytest.fixture
def nginx(installation):
    try:
        with Nginx(installation.port) as server:
            yield server
    except NotInstalled as error:
        unavailable(str(error))


@pytest.fixture
def run_documented_processes(installation):
    def run():
        page = (ROOT / "docs" / "deployment.md").read_text().replace("\\\n", "")
        for line in re.findall(r"^(?:gunicorn|celery) .*", page, re.MULTILINE):
            words = [sys.executable, "-m", *shlex.split(line.replace(":8000", f":{installation.port}"))]
            process = stack.enter_context(subprocess.Popen(words, env=installation.env, cwd=installation.folder))
            stack.callback(process.terminate)

    with ExitStack() as stack:
        yield run


def test_separate_processes_behind_nginx_with_tls(installation, endpoint, nginx, run_documented_processes):
    installation.env["EXACTSEND_URL"] = nginx.url
    installation.define(ACTIONS.format(url=endpoint.url, secret="s"))
    agent = nginx.trusted_by(Service(nginx.url, installation.add_service("agent", "hook").token))
    installation.run("add_approver", "ada", "--role=finance", "--password-stdin", stdin=PASSWORD)
    run_documented_processes()
    eventually(lambda: agent.get("/readyz").ok)

    ada = nginx.trusted_by(Person(nginx.url)).sign_in("ada")
    assert send_one(agent, ada, "42")["review_url"].startswith(nginx.url)
    assert len(endpoint.requests) == 1
    assert all(cookie.secure for cookie in ada.cookies if cookie.name in {"sessionid", "csrftoken"})
    assert "max-age" in ada.get("/admin/").headers["Strict-Transport-Security"]
    assert ada.get("/static/approvals/base.css").ok
    agent.propose("hook", "large", {"text": "x" * 2_000_000})

    plain = Caller(installation.url).get("/admin/", allow_redirects=False)
    assert plain.headers["Location"] == f"{nginx.url}/admin/"


def test_a_restored_backup_halts_and_never_sends_again(tmp_path, endpoint):
    with Installation(tmp_path) as installation:
        agent, ada = open_for_business(installation, endpoint)
        database, backup = installation.home / "db.sqlite3", tmp_path / "backup"
        proposal = agent.propose("hook", "42", {})
        worker = installation.child("worker")
        installation.process.send_signal(signal.SIGSTOP)  # Keeps the worker away until the backup is made.
        worker.kill()
        eventually(lambda: not is_running(worker))
        ada.decide(proposal)
        with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(backup)) as copy:
            live.backup(copy)
        installation.process.send_signal(signal.SIGCONT)
        agent.wait_for(proposal, "executed")
        eventually(lambda: agent.get(f"proposals/{proposal['id']}/receipt/").ok)
        installation.kill()

        for path in installation.home.glob("db.sqlite3*"):
            path.unlink()
        backup.rename(database)
        installation.start()
        eventually(lambda: agent.read(proposal)["blocked"], lambda: agent.read(proposal))
        installation.run("acknowledge_restore")
        agent.wait_for(proposal, "outcome_unknown")
        installation.run("verify_audit")
    assert len(endpoint.requests) == 1
