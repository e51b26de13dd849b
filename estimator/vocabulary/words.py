"""Words that the names of models and devices are made of, in a sentence and in the catalog alike."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

MODEL_FAMILY = (
    r"(?:tiny|code|open_?)?llama|qwen|qwq|gemma|m(?:i[sx]|inis|agis)tral|(?:dev|code)stral|phi|deepseek|glm"
    r"|gpt[-_ ]?oss|granite|smollm|olmo|falcon|nemotron|kimi|minimax|lfm|command-?r|yi|vicuna|starcoder|stories"
    r"|exaone|ernie|hunyuan|seed-oss|internlm|minicpm|solar|mimo|bitnet"
)
MODEL_EXTENSION = re.compile(
    r"(?:-\d{5}-of-\d{5})?\.(?:gguf|pte|bin|safetensors|pth|pt|llamafile)$", re.IGNORECASE
)
COUNT_WORDS = {"two": 2, "dual": 2, "three": 3, "triple": 3, "four": 4, "quad": 4, "six": 6, "eight": 8}

# Chinese, Japanese, Korean and Thai put no space before a name or a particle, so each character is a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = r"[0-9]+|[^\W\d_]+(?:['\u2019][a-z]{1,2}\b)?|[^\s_*`'\u2019-]"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FULL_WIDTH |= dict.fromkeys((*range(0x2000, 0x200B), 0x202F, 0x3000), ord(" "))
# These need no space after them, so they stay signs of their own: a comma, and the ends of a sentence.
_FULL_WIDTH |= {0xFF0C: ord("、")} | dict.fromkeys((0xFF01, 0xFF1B, 0xFF1F), ord("。"))


class Word(NamedTuple):
    text: str  # in lower case, without apostrophes
    start: int
    end: int


def narrowed(text: str) -> str:
    """Spells full-width letters, digits and signs in ASCII, each in its place."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def is_unspaced(character: str) -> bool:
    return any(_UNSPACED[at] <= character <= _UNSPACED[at + 2] for at in range(0, len(_UNSPACED), 3))


@lru_cache(maxsize=256)
def words_in(text: str) -> list[Word]:
    """Gives runs of letters, runs of digits and single signs. Hyphens and Markdown's marks only part them."""
    words = []
    for found in re.finditer(_WORD, text):
        word, start = found[0], found.start()
        if word.isascii():
            words.append(Word(word.lower().replace("'", ""), start, found.end()))
            continue
        for is_single, characters in groupby(word, is_unspaced):
            for part in characters if is_single else ["".join(characters)]:
                words.append(Word(part.lower().replace("\u2019", ""), start, start + len(part)))
                start += len(part)
    return words
