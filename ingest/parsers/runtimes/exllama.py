"""TabbyAPI's line for each request, and ExLlamaV2's own speed tests.

Metrics (ID: 1f): 200 tokens generated in 6.0 seconds (Queue: 0.0 s, Process: 0 cached tokens and 900 new tokens at ...
 ** Position   128 + 128 tokens:  150.0000 t/s
"""

from ingest.parsers.runtimes.labelled import PATH, LabelledParser


class TabbyMetrics(LabelledParser):
    format, runtime = "tabbyapi", "exllama"
    markers = ("Metrics (ID", "tokens generated in", "(Queue:", "Loading model: ")
    lines = (
        r": {generated_tokens} tokens generated in {} seconds \((?:{blended_tps} T/s|Queue: {} s, Process: "
        "(?:{depth} cached tokens and {prompt_tokens} new tokens at )?{prefill_tps} T/s, Generate: {decode_tps} T/s)",
        "Draft: {accepted} / {draft} tokens accepted",
    )
    header = (f"Loading model: {PATH}",)
    owed = r"tokens generated in {} seconds \((?:Queue|[0-9]|$)"
    skipped = "tokens generated in|Queue: {} s"


class ExLlamaTests(LabelledParser):
    format = runtime = "exllama"
    markers = ("Response generated in", "** Length ", "** Position ", " -- Model: ")
    lines = (
        "Response generated in {} seconds, {generated_tokens} tokens, {blended_tps} tokens/second",
        r"\*\* Length {prompt_tokens} tokens: {prefill_tps} t/s",
        r"\*\* Position {depth} \+ {generated_tokens} tokens: {decode_tps} t/s",
    )
    order = "separate"
    program = f"-- Model: {PATH}"
