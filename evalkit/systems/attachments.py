"""Adds a case's images and PDFs to a request, as content parts of OpenAI's chat API."""

import base64
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalkit.files.readers.attachments import find_attachment
from evalkit.records.cases import Attachment, around_last_user_message
from evalkit.systems.base import CallError, Request
from evalkit.util.encoding import file_digest
from evalkit.util.errors import InputError


def with_attachments(request: Request, attachments: Sequence[Attachment], project: Path) -> Request:
    """They are read for each call, so that a large suite's files are never all in memory."""
    if not attachments:
        return request
    try:
        parts = [_content_part(attachment, project) for attachment in attachments]
    except (InputError, OSError) as error:
        raise CallError("attachment", str(error)) from None
    before, message, after = around_last_user_message(request.messages)
    content = message.get("content") or []
    own = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return dataclasses.replace(request, messages=[*before, message | {"content": own + parts}, *after])


def _content_part(attachment: Attachment, project: Path) -> dict[str, Any]:
    path, media_type = find_attachment(attachment.path, project)
    if file_digest(path) != attachment.hash:
        raise InputError(f"{attachment.path} has changed since the run began")
    url = f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"
    if media_type == "application/pdf":
        return {"type": "file", "file": {"filename": path.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
