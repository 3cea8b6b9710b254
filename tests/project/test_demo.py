"""`exactsend demo`, used as its own welcome text says."""

import re
import shlex

import pytest

from tests.servers import Caller, Installation, Person, Service, eventually

SAME = "The very bytes that were approved, received once."


class Demo:
    def __init__(self, installation, *options):
        installation.start(*options, command="demo")
        self.url, self.welcome = installation.url, installation.log.rpartition("demo is at")[2]
        self.password = re.search(r"password (\S+)", self.welcome)[1]
        self.agent = Service(self.url, re.search(r"Bearer (\w+)", self.welcome)[1])

    def sign_in(self, name):
        return Person(self.url).sign_in(name, self.password)

    def pending(self, type_name):
        return self.agent.get("proposals/", params={"status": "pending", "type": type_name}).json()["results"]

    def curl(self):
        words = shlex.split(re.search(r"^curl .*?\n\n", self.welcome, re.M | re.S)[0].replace("\\\n", ""))
        headers = dict(words[at + 1].split(": ") for at, word in enumerate(words) if word == "-H")
        with Caller(self.url) as caller:
            return caller.post(words[1], headers=headers, data=words[-1])


@pytest.mark.installed
def test_one_person_can_try_everything_across_a_restart(installation):
    demo = Demo(installation)
    ada = demo.sign_in("ada")
    assert len(demo.pending("email.send")) == 6
    email = demo.curl().json()
    ada.decide(email)
    demo.agent.wait_for(email, "executed")
    [refund] = demo.pending("stripe.refund")
    ada.decide(refund)
    assert demo.agent.wait_for(refund, "executed")["execution"]["verified"]
    assert installation.stop() == 0

    again = Demo(installation)
    [credit] = again.pending("order.credit")
    ada.decide(credit)
    assert again.agent.read(credit)["status"] == "pending"
    again.sign_in("grace").decide(credit)
    again.agent.wait_for(credit, "executed")
    assert again.agent.post(f"proposals/{refund['id']}/reconcile/").json()["execution"]["verified"]

    # The fourth is the small credit, which ran without a vote.
    eventually(lambda: ada.get("/arrivals/").text.count(SAME) == 4)
    page = ada.get("/arrivals/").text
    assert page.count(email["revision"]["manifest"]["payload_sha256"]) == 2
    assert all(ada.get(path).ok for path in re.findall(r'"(/static/[^"]+)"', page))
    installation.run("demo", "verify_audit")


def test_the_demo_and_a_real_installation_share_nothing(installation):
    installation.define("raise SystemExit('The demo loaded the real actions.')")
    demo = Demo(installation)
    installation.kill()
    del installation.env["EXACTSEND_ACTIONS"]

    installation.start()
    assert demo.agent.get("proposals/").status_code == 401
    with pytest.raises(AssertionError, match="could not sign in"):
        demo.sign_in("ada")
    installation.add_approver("real", "auditor")
    installation.kill()

    assert Demo(installation, "--reset").password != demo.password
    installation.kill()
    installation.start()
    Person(installation.url).sign_in("real")

    installation.env["EXACTSEND_HOME"] = str(next(installation.home.glob("demo*")))
    assert "is the demo's home" in installation.run("serve", check=False).stderr


def test_the_demo_listens_only_on_loopback(tmp_path):
    assert "only on loopback" in Installation(tmp_path).run("demo", "--bind", "0.0.0.0:0", check=False).stderr


def test_the_demo_never_empties_a_folder_that_is_not_its_own(tmp_path):
    installation = Installation(tmp_path)
    (installation.home / "demo").mkdir(parents=True)
    (installation.home / "demo" / "notes.txt").write_text("mine")
    assert "not the demo's" in installation.run("demo", "--reset", check=False).stderr
    assert (installation.home / "demo" / "notes.txt").exists()
