"""The people and rows that the demo and the tests start from."""

from django.contrib.auth.models import Group, Permission, User

from billing.models import Customer, Invoice, Plan, Wallet

PEOPLE = {"sam": "support", "ada": "finance", "grace": "finance", "otto": "auditor"}


def create(password: str | None = None) -> None:
    for name, role in PEOPLE.items():
        user = User.objects.create_user(name, password=password, is_staff=True)
        user.groups.add(Group.objects.get_or_create(name=role)[0])
    asking = Permission.objects.filter(content_type__app_label="billing", codename__startswith="change_")
    for group in Group.objects.filter(name__in=["support", "finance"]):
        group.permissions.set(asking)

    Plan.objects.create(code="legacy")
    team = Plan.objects.create(code="team")
    for code, number, charged in [("acme", "INV-1001", 2_400_00), ("globex", "INV-1002", 180_00)]:
        customer = Customer.objects.create(code=code, plan=team)
        Wallet.objects.create(customer=customer, balance=75_00)
        Invoice.objects.create(number=number, customer=customer, charged=charged)
