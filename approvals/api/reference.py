"""The OpenAPI document, and the page that shows it. Neither needs a token, and neither names an action type."""

import re
from typing import Any

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from rest_framework.request import Request

from approvals import links
from approvals.api import openapi
from approvals.api.base import OpenView, reply
from approvals.api.openapi import Schema
from approvals.errors import CODES

_POLICY = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"


class OpenApi(OpenView):
    def get(self, request: Request) -> HttpResponse:
        return reply(openapi.document() | {"servers": [{"url": links.root()}]})


class Reference(OpenView):
    def get(self, request: Request) -> HttpResponse:
        document = openapi.document()
        context = {
            "root": links.root(),
            "introduction": _prose(document["info"]["description"]),
            "calls": [_call(document, *call.route.split()) for call in openapi.CALLS],
            "objects": [_object(name, schema) for name, schema in sorted(document["components"]["schemas"].items())],
            "codes": CODES,
        }
        page = render_to_string("approvals/api/reference.html", context)
        return HttpResponse(page, headers={"Content-Security-Policy": _POLICY})


def _call(document: Schema, method: str, path: str) -> dict[str, Any]:
    operation = document["paths"][path][method.lower()]
    members = [
        _member(each["name"], each["schema"] | each, each["required"], each["in"]) for each in operation["parameters"]
    ]
    if body := operation.get("requestBody"):
        takes = document["components"]["schemas"][_name(_body_of(body))]
        members += _members(takes, "body")
    replies = [
        (status, _prose(each["description"]), _kind(_body_of(each)))
        for status, each in operation["responses"].items()
        if status.isdigit()
    ]
    described = {"method": method, "path": path, "description": _prose(operation["description"])}
    return dict(operation, **described, members=members, replies=replies)


def _body_of(message: Schema) -> Schema:
    schema: Schema = message.get("content", {}).get("application/json", {}).get("schema", {})
    return schema


def _object(name: str, schema: Schema) -> dict[str, Any]:
    return {"name": name, "description": _prose(schema["description"]), "members": _members(schema)}


def _members(schema: Schema, where: str = "") -> list[dict[str, Any]]:
    # Only the objects of requests are closed, and only there is it news that a member is required.
    required = schema["required"] if "additionalProperties" in schema else []
    return [_member(name, each, name in required, where) for name, each in schema["properties"].items()]


def _member(name: str, schema: Schema, required: bool, where: str) -> dict[str, Any]:
    words = schema.get("description", "")
    if "enum" in schema:
        words += f" One of {', '.join(f'`{value}`' for value in schema['enum'])}."
    return {"name": name, "kind": _kind(schema), "required": required, "where": where, "description": _prose(words)}


def _kind(schema: Schema) -> str:
    if "$ref" in schema:
        return format_html('<a href="#{0}">{0}</a>', _name(schema))
    if "anyOf" in schema:
        return format_html_join(" or ", "{}", [(_kind(each),) for each in schema["anyOf"] if each])
    if "items" in schema:
        return format_html("list of {}", _kind(schema["items"]))
    kind = schema.get("type", "")
    return kind if isinstance(kind, str) else " or ".join(kind)


def _name(reference: Schema) -> str:
    return str(reference["$ref"].rpartition("/")[2])


def _prose(text: str) -> SafeString:
    return mark_safe(re.sub("`(.+?)`", r"<code>\1</code>", escape(text)))
