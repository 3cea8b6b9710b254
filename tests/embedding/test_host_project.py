import sys

import pytest

from exactsend.testing import FakeSmtp
from tests.embedding.conftest import documented
from tests.servers import PASSWORD, Person, eventually

pytestmark = pytest.mark.real_servers


@pytest.mark.installed
def test_the_documented_setup_sends_an_approved_email_from_a_prefork_worker(shop):
    with FakeSmtp() as smtp:
        actions = shop.folder / "support/actions.py"
        actions.write_text(actions.read_text().replace("smtp://127.0.0.1:1025", smtp.url))
        assert "approvals.W" not in shop.manage("migrate")
        shop.manage("add_approver", "ada", "--role", "ops", "--password-stdin", stdin=PASSWORD)
        code = "from support.actions import apologise; print(apologise('kim@client.test', by='shell').id)"
        proposal_id = shop.manage("shell", "-c", code).split()[-1]
        with (
            shop.running("-m", "celery", "-A", "shop", "worker", "--beat", "--concurrency=1"),
            shop.running("manage.py", "runserver", "--noreload", shop.url.removeprefix("http://")),
        ):
            shop.installation.wait_until("/admin/login/")
            page = f"/admin/approvals/proposal/{proposal_id}/change/"
            Person(shop.url).sign_in("ada").decide({"review_url": page})
            eventually(lambda: smtp.messages and (shop.folder / ".exactsend/checkpoints/latest.checkpoint").exists())
        assert len(smtp.messages) == 1
        assert "Traceback" not in shop.installation.log


def test_an_unusual_project_passes_its_tests_and_they_touch_nothing_real(unusual_shop):
    shop = unusual_shop
    assert "Ran 9 tests" in shop.manage("test", "--parallel=2")
    plugin = "-pexactsend.testing.plugin"
    assert "10 passed" in shop.run(
        "-m",
        "pytest",
        "--ds=shop.settings",
        plugin,
        "support/tests.py",
        "support/test_host.py",
        "support/test_expiry.py",
        python=sys.executable,
    )
    assert not (shop.folder / ".exactsend").exists()
    assert not (shop.folder / "spool").exists()


def test_the_documented_setup_takes_fifteen_lines():
    blocks = [code for _, code in documented("django.md")[:3]]
    assert len([line for line in "".join(blocks).splitlines() if line]) <= 15


def test_what_users_import_loads_none_of_our_project(empty):
    empty.run(
        "-c",
        """
import sys
from exactsend.testing import FakeHttp, FakeSmtp, FakeStripe
assert not {"django", "pytest"} & set(sys.modules)
import exactsend.actions
assert not {"exactsend.settings", "exactsend.celery", "allauth"} & set(sys.modules)
""",
    )


def test_a_package_that_hides_our_adapters_is_named(empty):
    (empty.folder / "adapters").mkdir()
    empty.append("adapters/__init__.py", "")
    assert "hides exactsend's own `adapters`" in empty.run("-c", "import approvals", check=False)


def test_the_helpers_refuse_in_a_process_that_is_not_testing(shop):
    code = """
import pytest
from django.test.utils import setup_test_environment
from exactsend import testing
from exactsend.testing import isolation

def refuses(*works):
    for work in works:
        pytest.raises(testing.NotATest, work)

writes = [testing.run_due, lambda: testing.approver("ada"), lambda: testing.approve("", by=None)]
writes.append(lambda: isolation.emptying().__enter__())
refuses(*writes, testing.pinned_clock().__enter__, testing.use_adapter("email.send", None).__enter__)
refuses(isolation.isolated().__enter__)
setup_test_environment()
with isolation.isolated():  # Even then, the database is the real one.
    refuses(*writes)
"""
    # A scratch PostgreSQL database has a test database's name.
    shop.env.pop("DATABASE_URL", None)
    shop.manage("shell", "-c", f"exec({code!r}, {{}})", python=sys.executable)


_BARE_USER = """
class Member(AbstractBaseUser, PermissionsMixin):
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False)
    objects = BaseUserManager()
"""


@pytest.mark.parametrize(
    ("fields", "first", "second", "refusal"),
    [
        (
            "number = models.IntegerField(unique=True); USERNAME_FIELD = 'number'",
            "1001",
            "1002 --email a@shop.test",
            "no email",
        ),
        (
            "email = models.EmailField(unique=True); USERNAME_FIELD = 'email'",
            "a@shop.test",
            "b@shop.test --email c@shop.test",
            "cannot differ",
        ),
        (
            "name = models.SlugField(unique=True); email = models.EmailField(unique=True); USERNAME_FIELD = 'name'",
            "ada",
            "bo",
            "of its own",
        ),
    ],
)
def test_add_approver_suits_any_user_model(shop, fields, first, second, refusal):
    imports = "from django.contrib.auth.models import *\nfrom django.db import models\n"
    shop.append("support/models.py", f"{imports}{_BARE_USER}    {fields}")
    shop.append("shop/settings.py", "AUTH_USER_MODEL = 'support.Member'")
    shop.manage("makemigrations", "support")
    script = f"""
from django.core.management import CommandError, call_command
call_command("migrate", verbosity=0)
call_command("add_approver", {first!r}, "--role=ops")
try:
    call_command("add_approver", *{second!r}.split(), "--role=ops")
except CommandError as error:
    print(error)
"""
    said = shop.manage("shell", "--command", script)
    assert (f"Added {first}: ops." in said, refusal in said) == (True, True)
