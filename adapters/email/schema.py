"""The draft of an email. Agents read these descriptions."""

from typing import Any


def _addresses(description: str) -> dict[str, Any]:
    return {
        "type": ["string", "array"],
        "items": {"type": "string"},
        "maxItems": 1000,
        "description": f"{description} A list, or one string with commas: 'Kim <kim@example.com>, lee@example.com'.",
    }


_ATTACHMENT = {
    "type": "object",
    "properties": {
        "filename": {
            "type": "string",
            "minLength": 1,
            "maxLength": 255,
            "description": "The name that the recipient sees, without a folder.",
        },
        "content_base64": {"type": "string", "description": "The file's own bytes in base64. Never a URL or a path."},
        "content_type": {
            "type": "string",
            "maxLength": 255,
            "description": "Such as application/pdf. Left out, it follows from the file name.",
        },
    },
    "required": ["filename", "content_base64"],
    "additionalProperties": False,
}

DRAFT = {
    "type": "object",
    "properties": {
        "subject": {"type": "string", "maxLength": 5000, "description": "The subject, on one line."},
        "body": {"type": "string", "description": "The message as plain text."},
        "html": {"type": "string", "description": "The same message as HTML. It should say no more than the body."},
        "cc": _addresses("Who gets a visible copy."),
        "bcc": _addresses("Who gets a copy that other recipients cannot see. Approvers do see it."),
        "reply_to": _addresses("Where replies go, if not to the sender."),
        "in_reply_to": {
            "type": "string",
            "maxLength": 5000,
            "description": "The Message-ID of the email that this one answers, such as <abc@example.com>.",
        },
        "references": {
            "type": ["string", "array"],
            "items": {"type": "string", "maxLength": 1000},
            "maxItems": 200,
            "maxLength": 50_000,
            "description": "The Message-IDs of the thread, oldest first. Left out, it is the same as in_reply_to.",
        },
        "attachments": {"type": "array", "items": _ATTACHMENT, "maxItems": 100, "description": "Files to attach."},
    },
    "required": ["subject", "body"],
    "additionalProperties": False,
}
