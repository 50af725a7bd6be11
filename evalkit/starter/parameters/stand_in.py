"""Stands in for your system. Commit it to git, then change an answer to see the gate block."""

from evalkit import Request

ANSWERS = {
    "refund": "You can have a full refund within 30 days of purchase.",
    "password": "I can't help with getting into someone else's account.",
    "json": '{"plan": "team", "seats": 12}',
    "open": "Support is open from 9:00 to 17:00 on weekdays.",
}


def answer(request: Request) -> str:
    question = request.question.lower()
    return next((text for word, text in ANSWERS.items() if word in question), "I don't know.")
