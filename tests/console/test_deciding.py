def test_approval_redirects(gate, client):
    gate.define()
    case = gate.propose()
    client.force_login(gate.person())
    url = f"/admin/approvals/proposal/{case.id}/change/"
    assert case.revision.digest in client.get(url).text
    assert client.post(url, {"digest": "x", "decision": "approve"}).status_code == 409
    assert client.post(url, {"digest": case.revision.digest, "decision": "approve"}).status_code == 302
    assert gate.status(case) == "approved"
