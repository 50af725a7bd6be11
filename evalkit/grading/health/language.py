"""Tells an answer's language from its script and its commonest words, where that is plain.

Languages are told apart by script, and seventeen in Latin script by their commonest words. A very short
answer has no language.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from evalkit.records.outputs import Side

_COMMON_WORDS = {
    "English": """the and of to is are that with for you your it this was have be can not from will by or we
        an at in a on as within our has if""",
    "Spanish": """el la los las de del que y en un una es por para con se su sus no al lo como más puede
        pero está son días sí a""",
    "Portuguese": """o os a as de do da dos das que e em um uma é por para com não seu sua no na você são
        pode dias mais ao se""",
    "French": """le la les des de du que et en un une est pour avec vous votre pas dans sur sont au aux ce
        il nous ne peut sous à jours""",
    "Italian": """il lo la gli le di del della che e è in un una per con non sono può si al dei da più entro
        giorni nel a i""",
    "German": """der die das und ist nicht ein eine zu mit von für sie auf den dem im sind werden können ich
        wir es innerhalb ihre in an""",
    "Dutch": """de het een en van is niet dat op te met voor zijn u uw je kunt wordt binnen aan ook in kan
        dagen""",
    "Swedish": "och att det som är av för på med inte en ett till du kan har den inom om dagar",
    "Danish": "og at det som er af til på med ikke en et du kan har den inden om dage for",
    "Finnish": "ja on ei se että kyllä voit voi tai jos kun sinun myös ovat kuluessa päivän mutta",
    "Czech": "a je se na v že to pro do od jsou není můžete nebo ano dnů lze",
    "Romanian": "și este în de la cu pentru nu sunt un o să din pe poți puteți zile",
    "Hungarian": "a az és hogy nem is egy van igen vagy meg belül napon lehet",
    "Vietnamese": "và là của có không được trong cho bạn thể các một này với ngày vòng",
    "Polish": "i w na z nie się jest do że to od dla są można oraz przez jak ciągu dni po",
    "Turkish": "ve bir bu için ile da de değil olarak çok içinde gün veya daha en olan",
    "Indonesian": "dan yang di untuk dengan tidak ini itu dari dalam anda dapat adalah akan hari ke pada",
}
_LANGUAGES_OF: dict[str, list[str]] = {}
for _language, _words in _COMMON_WORDS.items():
    for _word in _words.split():
        _LANGUAGES_OF.setdefault(_word, []).append(_language)

_SCRIPTS = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}
_CODE_AND_LINKS = re.compile(r"```.*?(?:```|$)|`[^`]*`|https?://\S+", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
# The opening is enough, and keeps a long answer cheap.
_SAMPLE = 400
_FEWEST_COMMON_WORDS, _FEWEST_LETTERS = 2, 8


def language_of(text: str) -> str:
    """A name such as "Spanish" or "Cyrillic script". Empty for short answers, code, data and mixed text."""
    sample = text[:_SAMPLE]
    if sample.lstrip().startswith(("{", "<", "[")):
        return ""
    if "`" in sample or "://" in sample:
        sample = _CODE_AND_LINKS.sub(" ", sample)
    if sample.isascii():
        return _latin_language(sample.lower().split())
    words = _WORD.findall(sample.lower())
    scripts = Counter(map(_script, "".join(words)))
    latin = scripts.pop("Latin script", 0)
    # A Chinese character says about as much as three Latin letters.
    if 3 * scripts.total() < latin or scripts.total() < _FEWEST_LETTERS:
        return _latin_language(words)
    if 3 * scripts.total() < 2 * latin:
        return ""
    # Japanese mixes Chinese characters with its own.
    return "Japanese" if 10 * scripts["Japanese"] >= scripts.total() else scripts.most_common(1)[0][0]


@lru_cache(maxsize=8192)
def _script(letter: str) -> str:
    name = unicodedata.name(letter, "LATIN").replace("-", " ").split()[0]
    return _SCRIPTS.get(name, f"{name.title()} script")


def _latin_language(words: list[str]) -> str:
    votes: dict[str, int] = {}
    for word in _LANGUAGES_OF.keys() & words:
        for language in _LANGUAGES_OF[word]:
            votes[language] = votes.get(language, 0) + 1
    if not votes:
        return ""
    best = max(votes, key=votes.__getitem__)
    most = votes.pop(best)
    # Related languages share many words, so the winner must be well ahead, and cover some of the text.
    is_ahead = most >= _FEWEST_COMMON_WORDS and 2 * most >= 3 * max(votes.values(), default=0)
    return best if is_ahead and 10 * most >= len(words) else ""


def wrong_language(languages: dict[Side, str], question: str, usual: str = "") -> Side | None:
    """Which of two answers to `question` is in the wrong language, if they differ.

    The right one is the question's, or else the `usual` one of the baseline, or else the baseline's here.
    """
    baseline, candidate = languages["baseline"], languages["candidate"]
    if not baseline or not candidate or baseline == candidate:
        return None
    for expected in (language_of(question), usual):
        if expected in (baseline, candidate):
            return "candidate" if expected == baseline else "baseline"
    return "candidate"
