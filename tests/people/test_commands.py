import io

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import CommandError, call_command

from approvals.lifecycle import people, services
from tests.cast import PASSWORD
from tests.people.steps import NEW_PASSWORD, add_app, choose_password, history, is_inside, link_in, sign_in


@pytest.fixture
def run(gate, monkeypatch):
    gate.define(approver_roles=["finance", "director", "Ops Lead"])
    gate.define("email.send")

    def run(*words, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin, newline=""))
        call_command(*words, stdout=(out := io.StringIO()), stderr=out)
        return out.getvalue()

    return run


@pytest.mark.parametrize("stdin", [PASSWORD, PASSWORD + "\n", PASSWORD + "\r\n", f"\ufeff{PASSWORD}\r\nmore\r\n"])
def test_an_approver_signs_in_with_the_password_from_standard_input(run, stdin):
    run("add_approver", " ada ", "--role=finance", "--password-stdin", stdin=stdin)
    assert is_inside(sign_in())
    assert not User.objects.get().is_superuser
    assert [name for name, _ in history(User.objects.get())] == ["added", "roles_changed", "password_set"]


@pytest.mark.parametrize(
    ("typed", "roles"),
    [
        (["Finance", " DIRECTOR "], ["director", "finance"]),
        (["finance, director,"], ["director", "finance"]),
        (["finance director"], ["director", "finance"]),
        (["ops  lead;finance"], ["Ops Lead", "finance"]),
        (["Auditor"], ["auditor"]),
    ],
)
def test_roles_are_taken_as_people_type_them(run, typed, roles):
    assert "No action type" not in run("add_approver", "ada", *(f"--role={each}" for each in typed))
    assert people.roles_of(User.objects.get()) == roles


def test_a_role_that_no_type_names_is_pointed_out(run):
    assert "No action type names finanse" in run("add_approver", "ada", "--role=finanse")


def test_a_role_that_could_mean_two_is_refused(run):
    Group.objects.create(name="Finance")
    with pytest.raises(CommandError, match="could mean Finance or finance"):
        run("add_approver", "ada", "--role=FINANCE")


def test_running_it_again_adds_roles_and_never_replaces_a_password(run):
    run("add_approver", "ada", "--role=finance", "--password-stdin", stdin=PASSWORD)
    assert (
        run("add_approver", "ADA", "--role=director", "--admin") == "Updated ada: director, finance, administrator.\n"
    )
    with pytest.raises(CommandError, match="already has another password"):
        run("add_approver", "ada", "--password-stdin", stdin=NEW_PASSWORD)
    assert is_inside(sign_in())


def test_without_a_password_it_prints_a_link_that_works_once(run):
    link = link_in(run("add_approver", "ada", "--role=finance").splitlines()[-1])
    assert choose_password(link)
    assert not choose_password(link, PASSWORD)
    assert is_inside(sign_in(password=NEW_PASSWORD))


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        (["ada"], "", "at least one --role"),
        ([" ", "--admin"], "", "name is not valid"),
        (["a b\0", "--admin"], "", "name is not valid"),
        (["ada", "--role", "x" * 151], "", "at most 150"),
        (["ada", "--admin", "--email=ada"], "", "email is not valid"),
        (["ada", "--admin", "--email=BOB@example.test"], "", "already belongs to the account bob"),
        (["bob@example.test", "--admin"], "", "already belongs to the account bob"),
        (["ada", "--admin", "--password-stdin"], "\n", "found no password"),
        (["ada", "--admin", "--password-stdin"], "short", "too short"),
        (["ada", "--admin", "--password-stdin"], "\udcff\udcfelong enough", "not UTF-8"),
    ],
)
def test_bad_input_names_the_cause_and_stores_nothing(run, gate, words, stdin, message):
    gate.person("bob")
    with pytest.raises(CommandError, match=message):
        run("add_approver", *words, stdin=stdin)
    assert User.objects.count() == 1


@pytest.mark.parametrize("types", [["hook", "email.send"], [" HOOK,Email.Send "], ["hook email.send"]])
def test_a_services_token_is_the_last_line(run, types):
    token = run("add_service", "agent", *(f"--type={each}" for each in types)).splitlines()[-1]
    assert services.authenticate(token).token.types == ["email.send", "hook"]


def test_an_unknown_type_lists_the_known_ones(run):
    with pytest.raises(CommandError, match=r"no action type 'mail'.*email\.send, hook"):
        run("add_service", "agent", "--type=mail")


def test_resetting_removes_the_password_the_factors_and_the_sessions(run, gate):
    ada = gate.person()
    add_app(client := sign_in())
    link = link_in(run("reset_sign_in", "Ada"))
    assert not is_inside(client)
    assert history(ada)[-3:] == [
        (name, "system:command line") for name in ["factor_removed"] * 2 + ["password_removed"]
    ]
    assert choose_password(link)
    assert is_inside(sign_in(password=NEW_PASSWORD))


@pytest.mark.parametrize("command", ["createsuperuser", "changepassword"])
def test_djangos_unaudited_commands_point_to_ours(run, command):
    with pytest.raises(CommandError, match="which is audited"):
        run(command)
