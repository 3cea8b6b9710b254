def test_zone_page(gate, browse):
    tab = browse(gate.person(), width=390, zone="Europe/Berlin")
    tab.goto("/admin/approvals/proposal/zone/")
    tab.check()
    assert "Europe/Berlin" in tab.inner_text("footer")
    tab.goto("/admin/nothing/")
    tab.check()
