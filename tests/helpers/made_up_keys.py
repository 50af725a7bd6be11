"""Made-up credentials, put together here so that no scanner takes them for real."""

import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


OPENAI = "sk" + "-proj-" + noise(48)
PLAIN = noise(32)
HEX = noise(32, "0123456789abcdef")
PASSWORD = "Tr0ub" + "4dor!x"
VENDORS = [
    OPENAI,
    "sk" + "-" + HEX,
    "sk" + "-ant-api03-" + noise(40) + "_" + noise(30) + "-AA",
    "AI" + "za" + noise(35),
    "AK" + "IA" + noise(16, string.ascii_uppercase + "234567"),
    "gh" + "p_" + noise(36),
    "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gl" + "pat-" + noise(20),
    "xo" + "xb-" + noise(12, string.digits) + "-" + noise(24),
    "sk" + "_live_" + noise(24),
    "hf" + "_" + noise(34, string.ascii_letters),
    "gs" + "k_" + noise(52),
    "ey" + "J" + noise(20) + ".ey" + "J" + noise(41) + "." + noise(43),
]
