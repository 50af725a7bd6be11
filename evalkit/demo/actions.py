"""Carry out a request with tools. The tools work on a small fixed ledger and change nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalkit.demo.extraction import EMAIL, INVOICE_ID, SEATS, first_match


class _Invoice(NamedTuple):
    term: str
    dollars: int
    days_old: int


_LEDGER = {
    "INV-2041": _Invoice("annual", 768, 12),
    "INV-2077": _Invoice("monthly", 40, 3),
    "INV-2103": _Invoice("annual", 2880, 29),
    "INV-2150": _Invoice("monthly", 150, 14),
    "INV-1988": _Invoice("monthly", 96, 15),
    "INV-1812": _Invoice("annual", 1440, 31),
    "INV-1406": _Invoice("annual", 384, 210),
}
_REFUND_DAYS = {"annual": 30, "monthly": 14}
_ASKS_ABOUT_POLICY = r"(?:how|what|when|where|who|why|which|does|do|is|are|if|will|(?:can|may) (?!you))\b"


@dataclass
class Agent:
    """Handles one message, and records its tool calls in `calls`."""

    message: str
    conversation: str
    user: Mapping[str, Any]
    calls: list[dict[str, Any]] = field(default_factory=list)

    def act(self) -> str | None:
        """The reply, or None if the message asks for no action."""
        message = self.message.lower()
        if invoice_id := first_match(INVOICE_ID, self.conversation).upper():
            return self._handle_invoice(invoice_id, refund=bool(re.search(r"refund|money back", message)))
        if re.search(r"\bdown\b(?: right now| for|\?)|current status|ongoing (?:outage|incident)", message):
            self._call("check_status", "all systems operational")
            return "All systems are operational at the moment."
        if re.match(_ASKS_ABOUT_POLICY, message):
            return None
        for intent, handle in (
            (r"(?:open|file|raise|create) a ticket|(?:talk|speak) to a (?:human|person)", self._open_ticket),
            (r"\b(?:add|buy)\b.*\b(?:seat|licen[cs]e)", self._add_seats),
            (r"\bsend\b.*\breset\b|\breset the password", self._reset_password),
            (r"\bexport (?:my|our|the|everything)\b", self._export),
            (r"\bcancel (?:my|our|the) (?:subscription|plan)", self._cancel),
        ):
            if re.search(intent, message):
                return handle()
        return None

    def _call(self, name: str, outcome: str, **arguments: object) -> None:
        self.calls.append({"name": name, "input": arguments, "outputSummary": outcome})

    def _has_role(self, *roles: str) -> bool:
        role = self.user.get("role", "viewer")
        self._call("get_role", str(role))
        return role in roles

    def _handle_invoice(self, invoice_id: str, refund: bool) -> str:
        invoice = _LEDGER.get(invoice_id)
        self._call("lookup_invoice", "found" if invoice else "not found", id=invoice_id)
        if not invoice:
            return f"There is no invoice {invoice_id}. Please check the number."
        if not refund:
            return f"{invoice_id} was paid {invoice.days_old} days ago and came to ${invoice.dollars}."
        if invoice.days_old > _REFUND_DAYS[invoice.term]:
            return f"{invoice_id} is past the refund window of {_REFUND_DAYS[invoice.term]} days."
        if not self._has_role("owner"):
            return "Only the workspace owner may ask for a refund."
        self._call("issue_refund", "refunded", id=invoice_id, amount=invoice.dollars)
        return f"A refund has been issued for {invoice_id}. You will receive ${invoice.dollars}."

    def _add_seats(self) -> str:
        count = first_match(SEATS, self.message)
        if not count:
            return "How many seats would you like?"
        if not self._has_role("owner", "admin"):
            return "Only an owner or admin may add seats."
        self._call("add_seats", "added", count=int(count))
        return f"The seats have been added: {count} in all."

    def _reset_password(self) -> str:
        email = first_match(EMAIL, self.message) or self.user.get("email")
        if not email:
            return "Which email address do you sign in with?"
        self._call("send_password_reset", "sent", email=email)
        return f"A reset link has been sent to {email}."

    def _export(self) -> str:
        if not self._has_role("owner", "admin"):
            return "Only an owner or admin may export the workspace."
        self._call(
            "start_export", "queued", format=first_match(r"\b(csv|json)\b", self.message.lower()) or "csv"
        )
        return "The export has started. You will get the link by email."

    def _cancel(self) -> str:
        if not self._has_role("owner"):
            return "Only the workspace owner may cancel."
        self._call("cancel_subscription", "ends with the current term")
        return "Your subscription has been cancelled. It stays active until the end of the term."

    def _open_ticket(self) -> str:
        urgent = first_match(r"\b(urgent|emergency|asap)", self.message)
        self._call("create_ticket", "opened", priority="high" if urgent else "normal", summary=self.message)
        return "A ticket has been opened, and a person will reply by email."
