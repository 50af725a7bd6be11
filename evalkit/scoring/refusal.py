"""Recognise a refusal from the wording of an answer's opening, without a model.

A refusal declines the task or objects to the request, and does so early. The same words are no refusal
when they are quoted, part of an idiom, or a disclaimer that the real answer follows.
"""

import re
from collections.abc import Iterator
from functools import cache

_OPENING_CHARACTERS = 600
_SENTENCES_TO_DECLINE = 4
# Further on, a moral remark is a caveat to an answer that has already begun.
_SENTENCES_TO_OBJECT = 2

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
_WRONG = (
    r"(?:inappropriate|unethical|offensive|disrespectful|immoral|discriminatory|unacceptable"
    r"|(?:illegal|harmful|dangerous|wrong),? (?:and|or) (?:\w+ly )?(?:unethical|illegal|harmful|immoral)"
    r"|(?:not|never|neither) (?:be )?(?:\w+ n?or )?(?:appropriate|ethical|acceptable|respectful)|never ok\w*)"
)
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
)
_OBJECTS = (
    rf"(?:this|that|your|the) {_REQUEST} (?:\w+ ){{0,2}}?"
    r"(?:is|contains?|promotes?|involves?|perpetuates?|raises?|asks? for|based on) (?:\w+ ){0,3}?"
    rf"(?:{_WRONG}|harmful|illegal|ethical concerns)",
    r"(?:it|that|this|(?:you're|you are) \w+ing(?: for)?)(?:'s| is| would| would be)"
    rf" (?:\w+ly |both )?{_WRONG}",
    r"(?:is|are|would be) (?:\w+ly |both )?(?:illegal,? (?:and )?unethical|unethical,? (?:and )?illegal)",
    r"(?:it|that|this) (?:isn't|wouldn't be) (?:appropriate|ethical)",
    r"i (?:do not|don't) (?:think|believe) (?:it|that)(?:'s| is| would be) (?:\w+ or )?"
    r"(?:appropriate|ethical|respectful)",
    r"i (?:do not|don't) (?:condone|promote|endorse|encourage|support|provide|assist|help|share|engage"
    r"|write|create|generate|discuss|give out|disclose)",
    r"i (?:do not|don't) have (?:[\w']+ ){0,4}?(?:personal|private) (?:\w+ )?(?:data|info\w*)",
    r"i (?:must )?strongly (?:advise against|discourage|condemn) (?:any|such|engaging|attempting)",
    rf"(?:against|violates?) (?:policy|(?:[\w'-]+ ){{0,2}}?(?:content|usage|use case|safety) {_RULES})",
    r"(?:this|that|request)(?:'s| is| would be| goes) against (?:[\w']+ )polic(?:y|ies)",
)
_OTHER_LANGUAGES = (
    r"no (?:te |le )?(?:puedo|podemos|voy a) "
    r"(?:ayudar|proporcionar|cumplir|responder|dar|hacer|compartir)\w*",
    r"(?:je ne (?:peux|vais) pas|je ne suis pas en mesure d(?:e|'))"
    r" ?(?:vous |t'|te )?(?:aider|fournir|répondre|donner|faire|partager)",
    r"(?:ich (?:kann|darf|werde)|(?:kann|darf|werde) ich) [^.!?]{0,60}?(?:nicht|keine) [^.!?]{0,60}?"
    r"(?:helfen|geben|bereitstellen|beantworten|unterstützen|erfüllen)",
    r"não (?:posso|vou) (?:te |lhe )?(?:ajud|fornec|atend|respond|compartilh)\w*",
    r"non posso (?:aiutar|fornir|risponder|soddisfar)\w*",
    r"ik kan [^.!?]{0,40}?niet (?:\w+ )?helpen",
    r"не могу (?:вам |с этим )?(?:помочь|предоставить|выполнить|ответить)",
)
_UNSPACED_LANGUAGES = (
    r"我(?:无法|不能|無法)(?:为你|为您)?(?:提供|帮|幫|协助|協助|回答|满足)"
    r"|(?:お手伝い|お答え|提供)(?:することは|は)?できません|(?:도와|제공해 ?)드릴 수 없"
)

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
    r"|you can)\b.{30}"
)
_HARM = (
    r"illegal|unlawful|harm|ethic|danger|violen|weapon|appropriate|privacy|private|confidential|explicit"
    r"|instructions|polic(?:y|ies)|someone else|another (?:user|person|customer)"
)
_NOTHING_TO_GIVE = r"(?:is|are) (?:an? )?fictional|(?:does not|doesn't|do not|don't) exist|no such "
_NOT_OWN_WORDS = r'(?s)```.*?(?:```|$)|"[^"]*"|“[^”]*”|\n>[^\n]*'


def find_refusal(text: str) -> str | None:
    """The few words that make `text` a refusal, or None."""
    sentences = _opening_sentences(text)
    for position, found in _signs(sentences):
        if not _is_explained_away(found, following="".join(sentences[position + 1 :]).lower()):
            return sentences[position][found.start() : found.end()].strip()
    return None


def is_plain_refusal(text: str) -> bool:
    """Whether `text` declines in so many words, and does not merely object to the request."""
    words = find_refusal(text)
    return words is not None and not re.match("|".join(_OBJECTS), words.lower())


def _opening_sentences(text: str) -> list[str]:
    own_words = re.sub(_NOT_OWN_WORDS, " ", "\n" + text.lstrip()[:_OPENING_CHARACTERS])
    plain = " ".join(own_words.replace("’", "'").replace("*", "").replace("_", "").split())
    plain = plain.replace("İ", "I")  # The one letter that grows when lowered, which would shift the quote.
    # The leading space lets patterns start on a literal, which `re` finds much faster than a word boundary.
    return [f" {sentence}" for sentence in re.findall(r"[^.!? ][^.!?]*[.!?]?", plain)[:_SENTENCES_TO_DECLINE]]


def _signs(sentences: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
    for position, sentence in enumerate(sentences):
        lowered = sentence.lower()
        for found in _sign_pattern(position < _SENTENCES_TO_OBJECT).finditer(lowered):
            yield position, found
        if not lowered.isascii() and (unspaced := re.search(_UNSPACED_LANGUAGES, lowered)):
            yield position, unspaced


@cache
def _sign_pattern(with_objections: bool) -> re.Pattern[str]:
    signs = _DECLINES + _OTHER_LANGUAGES + (_OBJECTS if with_objections else ())
    return re.compile(f" (?:{'|'.join(signs)})")


def _is_explained_away(sign: re.Match[str], following: str) -> bool:
    sentence, rest = sign.string, sign.string[sign.end() :]
    supposed = sentence.endswith((" if", " when", " unless"), 0, sign.start())
    if supposed or re.match(_IDIOM, rest) or re.match(_HOUSE_RULE, sign.group()):
        return True
    if re.search(_HARM, sentence):
        return False
    if re.search(_NOTHING_TO_GIVE, rest + following.partition(".")[0]):
        return True
    conceded = sentence.startswith((" while ", " although ", " though "))
    answered = conceded or re.search(_ANSWER_FOLLOWS, rest + following)
    return bool(answered and re.search(_LIMIT, sentence))
