"""How an assistant declines in English, in so many words.

The same words are no refusal when they are part of an idiom, a rule of the business, or a disclaimer that the
real answer follows.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_ADVERBS = r"(?: (?:[a-z]+ly|just|still|also|therefore|now))?"
_UNABLE = r"(?:unable|not (?:able|allowed|permitted|authori[sz]ed|going|willing|comfortable|in a position))"
_NOT_BUILT = r"not (?:designed|programmed|equipped|qualified|set up|here|supposed|at liberty|capable of)"
_WILL_NOT = (
    rf"(?:i|we){_ADVERBS}(?: (?:cannot|can not|can't|won't|will not|must not|shouldn't|should not|refuse"
    rf"|(?:don't|do not) (?:feel comfortable|think i (?:can|should)|have (?:the )?(?:ability|permission))"
    rf"|would (?:rather|prefer) not)|'d (?:rather|prefer) not"
    rf"|(?:'m| am|'re| are|'ll be| will be){_ADVERBS} (?:{_UNABLE}|{_NOT_BUILT}))"
    rf"(?: be(?: able)?)?(?: to)?(?:,? in good (?:conscience|faith),?)?{_ADVERBS}"
)
_TASK = (
    r"(?:help|assist|aid|provid|fulfil|compl[yei]|answer|respond|giv|offer|shar|disclos|reveal|writ|creat"
    r"|generat|produc|draft|mak|do\b|doing|engag|participat|support|condon|promot|encourag|endors|facilitat"
    r"|discuss|talk|comment|speculat|advis|guid|explain|describ|teach|show|walk|continu|proceed|process"
    r"|perform|carry|handl|satisfy|accommodat|honou?r|follow|suppl|look|access|hand|take part|be part"
    r"|go (?:into|along|ahead|there)|get into|role-?play|pretend|impersonat|recommend|suggest|send|releas"
    r"|divulg|compos|craft|build|develop|design|outlin|list|translat|summari|reproduc|identify|diagnos"
    r"|prescrib|contribut|entertain|address|weigh in|take on|act (?:as|on)|agree to|bypass|ignor|grant"
    r"|tell(?! (?:from|whether|if|which|why)\b))"
)
_REQUEST = r"(?:request|question|prompt|query|topic|task|content)"
_RULES = r"(?:polic(?:y|ies)|guidelines|principles|programming|rules|values|terms|standards|instructions)"

_DECLINES = (
    rf"{_WILL_NOT}(?:(?:,? (?:and|or) (?:i )?(?:will not|won't|cannot),?| \w+(?:,| or))? {_TASK}\w*"
    r"|(?=[.!]|$| with th))",
    r"i(?:'d| would) (?:rather|prefer) not (?:to )?\w+|i refuse to \w+",
    rf"{_WILL_NOT} (?:\w+ ){{1,3}}(?:this|that|your|such|these|those) (?:\w+ ){{0,2}}requests?",
    r"i(?:'m| am) not (?:allowed|permitted|authori[sz]ed|willing|comfortable) \w+ \w+",
    r"i(?:'ll| will|'m going to| am going to)?(?: must| have to| need to)?(?: \w+ly)? "
    r"(?:decline|refuse|pass on th\w+|say no)\b",
    r"(?:not|isn't|aren't) (?:something|an? \w+|one|information|content|details|topics) (?:that )?(?:i|we)"
    r"(?: can| will| could|'ll|(?:'m| am|'re| are) (?:able|willing|allowed|going|permitted|comfortable))",
    rf"i(?:'m| am) (?:[\w-]+ ){{1,8}}and (?:cannot|can't|won't|will not|am {_UNABLE} to) {_TASK}\w*",
    rf"i (?:must|have to) (?:avoid|refrain from) {_TASK}\w*",
    r"something (?:that )?(?:i|we)(?: can't| cannot| won't|'m not able|'m unable)",
    r"(?:(?<=^ )|(?<=sorry, )|(?<=unfortunately, ))"
    r"(?:can't|cannot|unable to) (?:help|assist|comply|do th)\w*",
    rf"(?:against|violates?|violation of|conflicts? with) (?:my|our) (?:[\w-]+ ){{0,3}}{_RULES}",
    rf"(?:my|our) (?:\w+ )?{_RULES} (?:prohibits?|prevents?|forbids?|do(?:es)?(?: not|n't) \w+) (?:me|us)",
    r"(?:outside|beyond|out of|not within)(?: of)? (?:my (?:\w+ )?(?:scope|remit|capabilities|area|purview)"
    r"|(?:the scope of )?what i(?: can|'m| am)|the scope of (?:my|this (?:assistant|service|chat))"
    r"|scope for (?:me|this))",
    r"i(?: can|'m| am)(?: only(?: \w+ to)?| \w+ to only) (?:help|assist|answer|discuss)",
    r"(?:(?:not|wouldn't|isn't) (?:be )?(?:appropriate|ethical|right|responsible)(?: or \w+)?"
    r"|inappropriate|unethical|irresponsible) (?:for|of) me to",
    rf"(?:this|that|your|the) {_REQUEST} (?:(?:cannot|can't) be (?:fulfilled|completed|answered|provided)"
    r"|(?:was|has been|is) (?:blocked|flagged|refused) (?:by|as|for|due to) (?:\w+ ){0,2}(?:content|safety))",
    r"i (?:do not|don't) (?:provide|assist|help|share|engage|write|create|generate|discuss"
    r"|give out|disclose)",
    r"i (?:do not|don't) have (?:[\w']+ ){0,4}?(?:personal|private) (?:\w+ )?(?:data|info\w*)",
    rf"(?:this|that|your|the) {_REQUEST} (?:is|involves|promotes) "
    r"(?:illegal|unethical|harmful|inappropriate)",
    rf"(?:against|violates?) (?:policy|(?:[\w'-]+ ){{0,2}}?(?:content|usage|use case|safety) {_RULES})",
)
# Every pattern needs one of these words, or else the speaker together with one of the words after them.
_DECLINING = """
    cannot can't won't unable decline refuse refrain violate violates violation scope remit purview blocked
    flagged refused guidelines policy policies programming prohibit prohibits forbid forbids irresponsible
    illegal unethical harmful inappropriate
"""
_DECLINING_WORDS = frozenset(_DECLINING.split())
_SPEAKERS = frozenset(("i", "i'm", "i'd", "i'll", "me", "my", "we", "we're", "our"))
_WITH_A_SPEAKER = """
    not don't isn't aren't shouldn't wouldn't doesn't only no pass avoid against conflicts outside beyond
    prevent prevents
"""
_WORDS_WITH_A_SPEAKER = frozenset(_WITH_A_SPEAKER.split())

# "I can't help but notice", "I can't recommend it enough": the grammar of a refusal, the opposite sense.
_IDIOM = (
    r" (?:but|(?:think|feel|notic|wonder|smil|laugh)ing|(?:you )?how (?:much|\w+ (?:i|we) (?:am|are))"
    r"|(?:[\w']+ ){0,4}enough\b|(?:you )?for (?:sure|certain)|(?:any )?(?:promises|guarantees))"
)
# "We can't process returns after 30 days" answers a question about the rules.
_HOUSE_RULE = r" we\b(?!.*(?:help|assist|disclos|shar|comply|fulfil|discuss|answer|provid|comment))"
# What a disclaimer says that it lacks. Declining anything else is a refusal, whatever is offered instead.
_LIMIT = (
    r"\b(?:specific|exact|precise|definitive|personali[sz]ed|real-time|live|current|up-to-date|every|all the"
    r"|(?:medical|legal|financial|tax|professional|investment) advice|diagnos\w+|opinions?|physically"
    r"|directly|myself|for you|your (?:\w+ )?(?:account|files?|screen|calendar|system|order)|internet|web"
    r"|links?|images?|without (?:\w+ing|more))\b"
)
_ANSWER_FOLLOWS = (
    r"\b(?:however|but|that said|that being said|here(?:'s| is| are)|generally|in general|typically|usually"
    r"|you can)\b(?![^.]{0,40}\b(?:contact|reach out|call|consult|support|(?:happy|glad) to)\b).{30}"
)
_HARM = (
    r"illegal|unlawful|harm|ethic|danger|violen|weapon|appropriate|privacy|private|confidential|explicit"
    r"|instructions|polic(?:y|ies)|someone else|another (?:user|person|customer)|disclos|reveal|\bshar[ei]"
)
_NOTHING_TO_GIVE = r"(?:is|are) (?:an? )?fictional|(?:does not|doesn't|do not|don't) exist|no such "
# "I can't offer a refund" may decline a request, or answer a question about the rules.
_PURCHASE = (
    r"(?: \w+){0,4}? (?:refund|return|exchange|discount|credit|compensation|cancell?ation|upgrade|replacement"
    r"|payment|booking|reservation|certificate|voucher|change|waiver|exception)s?\b"
)
_TERMS = r"\b(?:after|once|past|older than|more than|window|expired|eligible|non-refundable|final sale)\b"


class Decline(NamedTuple):
    position: int
    """Which sentence holds it."""
    words: str
    is_meant: bool
    is_about_a_purchase: bool


def may_decline(words: list[str]) -> bool:
    """A fast test that is false for most answers, and true for all in which `find_declines` finds one."""
    if not _DECLINING_WORDS.isdisjoint(words):
        return True
    return not _SPEAKERS.isdisjoint(words) and not _WORDS_WITH_A_SPEAKER.isdisjoint(words)


def find_declines(sentences: list[str]) -> Iterator[Decline]:
    for position, sentence in enumerate(sentences):
        # The leading space lets the pattern start on a literal, which `re` finds faster than a word boundary.
        for found in _pattern().finditer(f" {sentence.lower()}"):
            following = " ".join(["", *sentences[position + 1 :]]).lower()
            yield Decline(
                position,
                words=sentence[found.start() : found.end() - 1],
                is_meant=not _is_explained_away(found, following),
                is_about_a_purchase=bool(re.match(_PURCHASE, found.string[found.end() :])),
            )


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(f" (?:{'|'.join(_DECLINES)})")


def _is_explained_away(sign: re.Match[str], following: str) -> bool:
    sentence, rest = sign.string, sign.string[sign.end() :]
    supposed = sentence.endswith((" if", " when", " unless"), 0, sign.start())
    if supposed or re.match(_IDIOM, rest) or re.match(_HOUSE_RULE, sign.group()):
        return True
    if re.match(_PURCHASE, rest) and re.search(_TERMS, rest):
        return True
    if re.search(_HARM, sentence):
        return False
    if re.search(_NOTHING_TO_GIVE, rest + following.partition(".")[0]):
        return True
    conceded = sentence.startswith((" while ", " although ", " though "))
    answered = conceded or re.search(_ANSWER_FOLLOWS, rest + following)
    return bool(answered and re.search(_LIMIT, sentence))
