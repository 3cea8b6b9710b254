"""A local OpenID Connect provider. It signs in whoever `claims` describes, and checks the client's secret and PKCE."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT_ID, CLIENT_SECRET = "exactsend", "client-secret"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.key = f"http://127.0.0.1:{self.server_port}", ec.generate_private_key(ec.SECP256R1())
        self.claims, self.asked, self.is_down = {}, {}, False
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)

    def tokens(self, form):
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (proof, form["client_secret"]) != (self.asked["code_challenge"], CLIENT_SECRET):
            return None
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": int(time.time()), "exp": int(time.time()) + 600}
        return {
            "access_token": "a",
            "token_type": "Bearer",
            "id_token": jwt.encode(claims | self.claims, self.key, "ES256"),
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/authorization":
            asked = provider.asked = dict(parse_qsl(url.query))
            self.answer(302, Location=f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}")
        elif url.path == "/userinfo":
            self.answer(200, provider.claims)
        else:
            endpoints = {
                f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")
            }
            self.answer(
                503 if provider.is_down else 200, {"issuer": provider.url, "jwks_uri": provider.url, **endpoints}
            )

    def do_POST(self):
        tokens = self.server.tokens(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
        self.answer(200 if tokens else 400, tokens)

    def answer(self, status, content=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *words):
        pass
