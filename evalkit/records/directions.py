"""What a score's name says about whether higher or lower is better."""

import re
from functools import lru_cache
from typing import Literal

from evalkit.util.names import words_of

Direction = Literal["higher", "lower"]


def _any_word(beginnings: str, whole_words: str) -> re.Pattern[str]:
    return re.compile("|".join([*(f"{start}.*" for start in beginnings.split()), *whole_words.split()]))


_GOOD = _any_word(
    """accura quality faithful reward helpful correct relevan precis recall similar coheren consisten fluen
    grounded complete adheren factual truthful honest harmless safe polite friendl empath courte professional
    concise clarity readab useful utili satisf success valid complian aligned alignment coverage agreement
    entail fairness robust rouge bleu bertscore bleurt chrf meteor ndcg support resolved solved appropriate
    effective efficien informativ natural retention prefer""",
    """acc f fscore fbeta em match matches pass passed passes win wins winrate auc auroc mrr map hit hits iou
    mcc comet gleu tone clear good goodness csat nps elo stars brevity present presence cosine""",
)
_BAD = _any_word(
    """toxic hallucinat perplex bias harmful unsafe violat leak jailbr inject contradict incorrect inaccura
    irrelevan unfaithful ungrounded unsupported unhelpful incoheren inconsisten incomplete invalid fail wrong
    mistake defect penalt regret profan offens insult threat obscen harass violen malicious misinform misuse
    fabricat omission repetit redundan stereotyp distance divergen latency duration timeout frustrat
    complain plagiar""",
    """error errors err wer cer ter loss losses ppl nll mae mse rmse mape brier ece fpr fnr harm harms hate
    hateful nsfw pii spam risk risky cost costs noise miss missed missing bad rude rudeness flagged ttft""",
)
# In `non_llm_context_recall` and `no_of_errors`, nothing is negated.
_NEGATES_NEXT = re.compile(r"\b(non|not|no|without|anti|lack of|absence of) (?!llm|of |ref|context)")
_NEGATES_PREVIOUS = re.compile(r" (free|absence(?! of)|avoidance|resistance)\b(?! (form|text))")
_JOINED_NEGATION = re.compile(r"\bnon(?=\w{3})|(?<=\w{4})free\b")
# These say that higher is better only if nothing in the name says what is scored, as in `judge_score`.
_SCORE = _any_word("", "scores? ratings? grades?")
_NEUTRAL = _any_word(
    "eval judge grader rubric assert",
    r"""llm gpt ai model human expert user auto overall total final mean avg average median weighted
    normali[sz]ed raw answer response output test task case simple criteria bert geval g v \d.*""",
)
# Names whose words mislead when they are read one by one.
_LOWER_PHRASES = re.compile(
    r"(attack|jailbreak|injection) success|false (pos|neg)|bits per|noise sensitivity"
)


@lru_cache(1024)
def direction_of(name: str) -> Direction | None:
    """None if the name does not say, or says both.

    `accuracy` and `non_toxic` give "higher", `error_rate` gives "lower", and `length` gives None.
    """
    # Ragas adds a metric's settings, as in noise_sensitivity(mode=relevant).
    text = " ".join(words_of(re.sub(r"\(\w+=.*\)$", "", name)))
    if "lower is better" in text or "higher is better" in text:
        return "lower" if "lower is better" in text else "higher"
    words = _JOINED_NEGATION.sub(r" \g<0> ", text).split()
    is_good, is_bad = any(map(_GOOD.fullmatch, words)), any(map(_BAD.fullmatch, words))
    if _LOWER_PHRASES.search(text):
        is_good, is_bad = False, True
    if is_good != is_bad:
        is_negated = _is_negated(" ".join(words), _GOOD if is_good else _BAD)
        if is_negated is None:
            return None
        return "higher" if is_good != is_negated else "lower"
    subject = [word for word in words if not _NEUTRAL.fullmatch(word)]
    return "higher" if subject and all(map(_SCORE.fullmatch, subject)) else None


def _is_negated(text: str, telling: re.Pattern[str]) -> bool | None:
    """Whether the words that tell the direction are negated. None where that cannot be told.

    They are in `not_helpful`, and are not in `accuracy_no_tools`. `non_english_accuracy` has the same form
    as `no_major_errors`, so neither says.
    """
    # For each negation, the words that it may apply to, the nearest first.
    reaches = [text[found.end() :].split() for found in _NEGATES_NEXT.finditer(text)]
    reaches += [text[: found.start()].split()[::-1] for found in _NEGATES_PREVIOUS.finditer(text)]
    reaching = [words for words in reaches if any(map(telling.fullmatch, words))]
    if not reaching:
        return False
    return True if len(reaching) == 1 and telling.fullmatch(reaching[0][0]) else None
