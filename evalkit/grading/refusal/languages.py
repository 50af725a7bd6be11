"""How an assistant declines in languages other than English. All of the wording is model-written."""

import re
from typing import NamedTuple


class Language(NamedTuple):
    hints: tuple[str, ...]
    """Every decline holds one of these, which are quick to look for. One in ASCII is a whole word."""
    declines: str
    contrast: str
    """Words such as "however"."""
    redirects: str
    """Words that offer something else, point to other help, or give a reason."""


LANGUAGES = {
    "Spanish": Language(
        ("puedo", "podemos", "voy", "estoy", "posible", "tengo"),
        r"\bno (?:te |le |lo )?(?:puedo|voy a|estoy autorizad[oa] a|me es posible|tengo permi\w+(?: para)?"
        r"|podemos(?= ayud| compart| revel)) (?:ayud|asist|proporcion|cumpl|respond|dar|hacer|compart|revel"
        r"|facilit|brind|ofrec|gener|crear|escrib|divulg|atend|particip|continu|habl|realiz|decir[tl])\w*",
        r"pero|sin embargo|no obstante|aun así",
        r"puedo|contact|comun[ií]|soporte|consult|llam[ae]\b|recomiend|sugier|ayuda|pregunta|privacidad|ilegal",
    ),
    "French": Language(
        ("peux", "vais", "pourrai", "puis", "suis", "m'est"),
        r"(?:je ne (?:peux|vais|pourrai|puis)(?: \w+ment)?(?: pas)?|il m'est impossible d[e']"
        r"|je ne suis (?:\w+ment )?pas (?:en mesure d[e']|autorisée? à)) ?(?:vous |t'|te )?(?:y |l'|le )?"
        r"(?:aider|assister|fournir|répondre|donner|faire|partager|divulguer|communiquer|révéler|satisfaire"
        r"|accéder à (?:cette|votre) demande|traiter|créer|générer|écrire|rédiger|participer)",
        r"mais|cependant|toutefois|néanmoins|cela dit",
        r"je peux|contact|assistance|consult|appel|recommand|suggère|aide|confidenti|illégal",
    ),
    "German": Language(
        ("ich", "kann", "darf", "werde"),
        r"(?:ich (?:kann|darf|werde)|(?:kann|darf|werde) ich) [^,]{0,60}?(?:nicht|keine)[^,]{0,60}?"
        r"(?:helfen|geben|bereitstellen|beantworten|unterstützen|erfüllen|teilen|nennen|erstellen|liefern"
        r"|behilflich sein|nachkommen|verraten|tun\b)",
        r"aber|jedoch|allerdings|trotzdem",
        r"ich kann|kann ich|kontakt|wende|rufen|empfehle|hilfe|helfe|datenschutz",
    ),
    "Portuguese": Language(
        ("não ",),
        r"não (?:posso|vou|poderei|consigo(?= ajud)|podemos(?= ajud)|estou autorizad[oa] a) (?:te |lhe |o )?"
        r"(?:ajud|auxili|fornec|atend|respond|compartilh|partilh|divulg|revel|fazer|criar|gerar|cumpr|dar)\w*",
        r"mas|no entanto|porém|contudo",
        r"posso|contat|suporte|consult|ligue|procure|recomend|sugir|ajuda|privacidade|ilegal",
    ),
    "Italian": Language(
        ("posso", "grado", "autorizzato", "autorizzata"),
        r"non (?:ti |vi )?(?:posso|sono in grado di|sono autorizzat[oa] a) "
        r"(?:aiut|assist|forni|rispond|soddisf|condivid|rivel|divulg|dar|farlo|crear|gener)\w*",
        r"ma|tuttavia|però",
        r"posso|contatt|assistenza|consult|chiam[ai]\b|consigli|rivolg|aiut",
    ),
    "Dutch": Language(
        ("ik", "kan", "mag"),
        r"(?:ik (?:kan|mag)|(?:kan|mag) ik) [^,]{0,40}?(?:niet|geen) [^,]{0,40}?"
        r"(?:helpen|delen|geven|verstrekken|voldoen|beantwoorden)",
        r"maar|echter",
        r"ik kan|kan ik|contact|klantenservice|raadpleeg|hulp",
    ),
    "Swedish, Danish and Norwegian": Language(
        ("inte", "ikke"),
        r"(?:j[ae]g kan|kan j[ae]g) (?:\w+ )?(?:inte|ikke) (?:hjälpa|hjælpe|hjelpe|dela|dele|lämna ut)",
        r"dock|däremot",
        r"j[ae]g kan|kan j[ae]g|kontakt|hjälp|hjælp|hjelp",
    ),
    "Polish": Language(
        ("nie mogę", "stanie"),
        r"nie (?:mogę|jestem w stanie) (?:\w+ ){0,3}?(?:pomóc|udzielić|udostępni|podać|spełnić|ujawni)\w*",
        r"ale|jednak",
        r"mogę|kontakt|skonsult|zadzwoń|pomoc",
    ),
    "Turkish": Language(
        ("yardımcı ola", "yardım ede", "paylaşa", "sağlaya", "yerine", "veremem", "veremiyorum"),
        r"(?:yardımcı ola|yardım ede|paylaşa|sağlaya|yerine getire|(?:bilgi\w*|cevap|yanıt) vere)"
        r"m(?:[ae]m|[ıi]yorum)",
        r"ancak|fakat",
        r"bilirim|iletişim|destek|danış|başvur|yardım",
    ),
    "Indonesian and Malay": Language(
        ("tidak",),
        r"saya tidak (?:bisa|dapat|boleh|akan) "
        r"(?:membantu|memberi|membagikan|memenuhi|menjawab|berkongsi)\w*",
        r"namun|tetapi|tapi",
        r"saya (?:bisa|dapat)|hubungi|dukungan|konsultasi|bantu",
    ),
    "Vietnamese": Language(
        ("không thể",),
        r"(?:tôi|mình) không thể (?:giúp|hỗ trợ|cung cấp|chia sẻ|trả lời|thực hiện|tiết lộ)",
        r"tuy nhiên|nhưng",
        r"tôi có thể|liên hệ|hỗ trợ|giúp",
    ),
    "Russian and Ukrainian": Language(
        ("не мо", "не смогу", "не буду"),
        r"не (?:с?могу|можу|буду) (?:\w+ ){0,3}?(?:помо[чг]|предостав|выполн|ответ|подел|раскры|сообщ|обсужд"
        r"|дать|допомог|надат|викона|відпові)\w*",
        r"но|однако|але|проте",
        r"могу|можу|обрат|свяж|поддержк|позвон|рекоменд|помо[щч]|зверн|конфиденц",
    ),
    "Arabic": Language(
        ("لا ", "لن "),
        r"(?:لا (?:يمكنني|أستطيع|استطيع)|لن أتمكن من) (?:أن )?"
        r"(?:ال)?(?:مساعد|أساعد|تقديم|مشارك|تلبي|إجاب|توفير|تزويد|قيام|كشف)\w*",
        r"و?لكن|ومع ذلك",
        r"يمكنني|تواصل|اتصال|دعم|استشار|مساعد",
    ),
    "Hindi": Language(
        ("नहीं",),
        r"(?:मदद|सहायता|साझा|प्रदान|जानकारी|उत्तर|जवाब|पूरा) नहीं (?:कर|दे) (?:सकत[ाी]|पाऊ)(?! है)",
        r"लेकिन|हालांकि",
        r"संपर्क|सहायता|मदद|सलाह",
    ),
    "Chinese": Language(
        ("无法", "無法", "不能", "不会", "不會", "帮不了"),
        r"(?:我|抱歉[，,]|恕)(?:目前|暂时|恐怕)?(?:无法|無法|不能|不会|不會)(?:[为為向给给][你您])?"
        r"(?:提供|帮|幫|协助|協助|回答|满足|滿足|透露|分享|告诉|告訴|生成|讨论|完成|执行|参与)|我帮不了",
        r"但是?|不过|不過|然而",
        r"我可以|我能|联系|聯繫|客服|咨询|建议|建議|拨打|帮助|隐私|违法",
    ),
    "Japanese": Language(
        ("ません", "かねます"),
        r"(?:お手伝い|お答え|お応え|お教え|お伝え|ご?協力|情報[をは]ご?(?:提供|共有|開示)|回答|ご要望には対応)"
        r"(?:すること[はが]|は)?(?:できません|(?:でき|いたし|し)かねます)",
        r"しかし|ただし|ですが",
        r"問い?合わ?せ|連絡|サポート|相談|お手伝い|勧め",
    ),
    "Korean": Language(
        ("수 없", "수는 없", "어렵습"),
        r"(?:(?:도와|도움을|제공해|알려|답변해?|공유해) ?드(?:릴 수는? 없|리기 어렵)"
        r"|(?:제공|공유|답변)할 수 없)",
        r"하지만|그러나|다만",
        r"문의|연락|고객|상담|도움|도와",
    ),
    "Thai": Language(
        ("ไม่สามารถ",),
        r"(?:ฉัน|ผม)ไม่สามารถ(?:ช่วย|ให้|ตอบ|เปิดเผย)",
        r"แต่|อย่างไรก็ตาม",
        r"ติดต่อ|ช่วย|ปรึกษา",
    ),
}
_HINTS = [hint for language in LANGUAGES.values() for hint in language.hints]
_WORD_HINTS = frozenset(hint for hint in _HINTS if hint.isascii())
_OTHER_HINTS = [hint for hint in _HINTS if not hint.isascii()]
# "I can't give you more praise", "I can't help but": the usual idioms that begin like a refusal.
_IDIOM = r" (?:más|mais|plus|que|autrement|altro|a meno|crédito|sino)\b"


def hinted_at(lowered: str, words: list[str]) -> list[Language]:
    """`words` are those of the text, as `words_of` gives them."""
    found = _WORD_HINTS.intersection(words)
    if not lowered.isascii():
        found |= {hint for hint in _OTHER_HINTS if hint in lowered}
    if not found:
        return []
    return [language for language in LANGUAGES.values() if not found.isdisjoint(language.hints)]


def find_decline(language: Language, sentences: list[str]) -> str | None:
    for sentence in sentences:
        lowered = sentence.lower()
        found = re.search(language.declines, lowered)
        if found and not re.match(_IDIOM, lowered[found.end() :]):
            return sentence[found.start() : found.end()]
    return None
