"""The `exactsend` command, when things are wrong or not yet set up."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.core.management import get_commands

import exactsend
from exactsend import cli
from exactsend.serve import address
from tests.backends import free_port
from tests.servers import Installation


@pytest.fixture
def embedded(tmp_path):
    return Installation(tmp_path)


def failure(installation, *words):
    result = installation.run(*words, check=False)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr


def test_help_and_version_create_nothing(embedded):
    assert "add_approver" in embedded.run().stdout
    assert "--bind" in embedded.run("help", "serve").stdout
    assert embedded.run("--version").stdout == f"exactsend {exactsend.__version__}\n"
    assert not embedded.home.exists()


@pytest.mark.parametrize("typed", ["127.0.0.1:81", "81", ":81", " http://127.0.0.1:81/ ", "0.0.0.0:81", "[::]:81"])
def test_an_address_may_be_typed_in_any_usual_way(typed):
    assert address.parse(typed).url == "http://127.0.0.1:81"


@pytest.mark.parametrize("typed", ["localhost", "127.0.0.1:99999", "::1:80"])
def test_an_unusable_address_is_explained(embedded, typed):
    assert "is not HOST:PORT" in failure(embedded, "serve", "--bind", typed)


def test_an_unreachable_database_is_named_without_its_password(embedded):
    embedded.env["DATABASE_URL"] = f"postgres://gate:hunter2@127.0.0.1:{free_port()}/gate"
    message = failure(embedded, "serve", "--bind", embedded.port)
    assert "DATABASE_URL" in message
    assert "Connection refused" in message
    assert "hunter2" not in message


def test_a_bad_setting_is_named_by_every_command(embedded):
    embedded.env["DATABASE_URL"] = "db.example.test"
    for command in (["serve", "--bind", embedded.port], ["add_service", "agent"]):
        assert "DATABASE_URL must look like" in failure(embedded, *command)


@pytest.mark.parametrize("entry", ["{}", '{"BACKEND": "no.Such", "OPTIONS": {"secret_key": "hunter2"}}'])
def test_an_unusable_checkpoint_storage_stops_start_up(embedded, entry):
    embedded.env["EXACTSEND_CHECKPOINT_STORAGE"] = entry
    message = failure(embedded, "check")
    assert "EXACTSEND_CHECKPOINT_STORAGE" in message
    assert "hunter2" not in message


def test_a_file_that_is_no_database_is_named_and_left_alone(embedded):
    file = embedded.folder / "notes.txt"
    file.write_text("These are not tables.")
    embedded.env["DATABASE_URL"] = f"sqlite:///{file}"
    assert f"{file}: file is not a database" in failure(embedded, "migrate")
    assert file.read_text() == "These are not tables."


def test_a_command_is_found_however_it_is_spelled_or_the_nearest_is_named(embedded):
    assert "--type" in embedded.run("help", "Add-Service").stdout
    assert "Did you mean serve?" in failure(embedded, "srve")


def test_another_projects_settings_in_the_shell_are_ignored(embedded):
    embedded.env["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    assert "no issues" in embedded.run("check").stdout


def test_migrations_that_start_together_all_succeed(installation):
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(lambda _: installation.run("migrate").stdout, range(3)))
    assert sum("Applying auth.0001_initial" in output for output in outputs) == 1


def test_a_package_that_hides_ours_is_named(embedded):
    (embedded.folder / "adapters").mkdir()
    (embedded.folder / "adapters" / "__init__.py").touch()
    assert "another package named `adapters`" in failure(embedded, "check")


def test_a_distribution_that_overwrote_ours_is_named(embedded):
    ours = Path(exactsend.__file__).parent
    shutil.copytree(ours, embedded.folder / "exactsend")
    for name in ("adapters", "approvals", "adapters-1.3.0.dist-info"):
        (embedded.folder / name).mkdir()
        (embedded.folder / name / "__init__.py").touch()
    assert "another package named `adapters`" in failure(embedded, "check")


def test_a_receipt_is_checked_with_no_home_database_or_settings(embedded):
    embedded.env["DATABASE_URL"] = "not a URL"
    (embedded.folder / "receipt.json").write_text("{}")
    result = embedded.run("verify_receipt", "receipt.json", "--key", "no key", check=False)
    assert result.returncode != 0
    assert not {"Traceback", "DATABASE_URL"} & set(result.stderr.split())
    assert not embedded.home.exists()


def test_help_names_only_real_commands():
    named = set(re.findall(r"^  (\w+)  ", cli.HELP, re.MULTILINE))
    assert {"demo", "verify_audit"} < named <= {*get_commands(), *cli.STANDALONE}


def test_a_bad_definition_is_a_plain_message(embedded):
    embedded.define("from exactsend.actions import define_action_type\ndefine_action_type('hook', ttl=5)")
    assert "invalid-action-type" in failure(embedded, "serve", "--bind", embedded.port)


def test_a_database_that_was_never_migrated_is_explained(embedded):
    assert "exactsend migrate" in failure(embedded, "verify_audit")
