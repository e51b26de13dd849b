"""Words that the names of models and devices are made of, in a sentence and in the catalog alike."""

import re

MODEL_FAMILY = (
    r"(?:tiny|code|open_?)?llama|qwen|qwq|gemma|m(?:i[sx]|inis|agis)tral|(?:dev|code)stral|phi|deepseek|glm"
    r"|gpt[-_ ]?oss|granite|smollm|olmo|falcon|nemotron|kimi|minimax|lfm|command-?r|yi|vicuna|starcoder|stories"
    r"|exaone|ernie|hunyuan|seed-oss|internlm|minicpm|solar|mimo|bitnet"
)
MODEL_EXTENSION = re.compile(
    r"(?:-\d{5}-of-\d{5})?\.(?:gguf|pte|bin|safetensors|pth|pt|llamafile)$", re.IGNORECASE
)
COUNT_WORDS = {"two": 2, "dual": 2, "three": 3, "triple": 3, "four": 4, "quad": 4, "six": 6, "eight": 8}
