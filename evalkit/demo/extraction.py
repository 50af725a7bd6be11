"""Pull a support ticket's fields out of free text."""

import json
import re
from random import Random

INVOICE_ID = r"\b(INV-\d+)"
EMAIL = r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)"
SEATS = r"\b(\d+) (?:more |extra |new )?(?:seat|user|licen[cs]e)"
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP"}


def first_match(pattern: str, text: str) -> str:
    """Group 1 of the first match, ignoring case, or an empty string."""
    found = re.search(pattern, text, re.IGNORECASE)
    return found.group(1) if found else ""


def extract_ticket(text: str, random: Random) -> str:
    """The ticket as JSON, with null for each field that the text lacks."""
    amount = first_match(r"[$€£](\d[\d,]*(?:\.\d+)?)", text)
    seats = first_match(SEATS, text)
    ticket = {
        "invoice": {
            "id": first_match(INVOICE_ID, text).upper() or None,
            "amount": float(amount.replace(",", "")) if amount else None,
            "currency": _CURRENCIES.get(first_match(r"([$€£])\d", text)),
        },
        # With several addresses it has to guess which is the customer's.
        "email": random.choice(re.findall(EMAIL, text.lower()) or [None]),
        "plan": first_match(r"(?-i:\b(Free|Team|Business|Enterprise)\b)", text) or None,
        "seats": int(seats) if seats else None,
        "date": first_match(r"\b(\d{4}-\d\d-\d\d)\b", text) or None,
        "errorCode": first_match(r"\b(E\d{3,4})\b", text).upper() or None,
    }
    return json.dumps(ticket, indent=random.choice([None, 2]))
