"""What a plan takes for granted."""

from collections.abc import Iterator

from estimator.batching import MEMORY_SHARE
from estimator.hardware import DESKTOP_CPU
from estimator.memory import SHARED_MEMORY_SHARE
from estimator.serving.splits import FREE_VRAM_GIB, LEAST_LOSSY_GAIN, LOSSY_CACHE, long_turn, usable_ram_gb
from roofwatch.planning.options import Options
from roofwatch.wording import counted, figure


def assumptions(found: Options, too_slow: int) -> Iterator[str]:
    demand, request = found.demand, found.demand.request
    yield (
        f"All users are active at once. A turn adds a prompt of {request.prompt_tokens:,.0f} tokens and a reply of "
        f"{request.generated_tokens:,.0f} to a context that is already cached; the first token is that prompt's."
    )
    yield from _split_assumptions(found)
    which = "most devices that the runtime can use" if demand.uses_all else "fewest devices that suffice"
    if not (found.model and found.device):
        if demand.most_devices > 1:
            yield f"Each option has the {which}, up to {demand.most_devices}."
        if not demand.quant:
            yield "Each has the most precise common quantisation that fits, down to 4 bits. A split has the narrowest."
    if found.is_by_class:
        yield (
            "Less memory, and then less bandwidth, counts as less hardware. The tables show the least device of each "
            "size. Old, small and laptops' cards, phones and CPUs are shown only if there are no others. "
            "Only consumer cards are tried with RAM."
        )
    if found.order == "current":
        yield "Current models, which come first, are those of the catalog's last two years."
    yield (
        f"With llama.cpp, {FREE_VRAM_GIB} GiB of a card stays free, as with its `--fit`. "
        f"Servers like vLLM take {MEMORY_SHARE:.0%} of a GPU's memory. Of memory that is shared with the system, "
        f"{SHARED_MEMORY_SHARE:.0%} is counted: of the size that you give, or else the largest that is sold."
    )
    yield "The most users are those whose caches fit" + (
        ", and who each get the minimum speed." if demand.min_tps else ", however slowly."
    )
    noun = "model" if not found.model else "format" if found.device else "device"
    if too_slow:
        yield f"Left out as too slow: {counted(too_slow, noun)}."
    if found.left_out and noun != "format":
        why = (
            "whose memory size is not known, or that cannot run the format or so many users"
            if found.model
            else "made for a shorter context, or in a format that it cannot run"
        )
        yield f"Left out: {counted(found.left_out, noun)} {why}."
    yield from found.model.assumptions if found.model else ()


def _split_assumptions(found: Options) -> Iterator[str]:
    demand = found.demand
    if any(found.chose_cache(one.deployment) for one in found.options):
        yield (
            f"The KV cache is f16 unless the flags say {LOSSY_CACHE}. That loses a little precision, so it is "
            f"chosen only where f16 does not fit, or decode gains {LEAST_LOSSY_GAIN - 1:.0%}."
        )
    else:
        yield f"The KV cache is {demand.cache_type or 'f16'}."
    if not found.counts_ram:
        yield "No part of the model runs on the host."
        return
    ram_gb = demand.ram_gb or 0
    usual = f"an ordinary desktop's, at {DESKTOP_CPU.bandwidth_gb_s:g} GB/s, as you gave no type"
    yield (
        f"What one card cannot hold goes to RAM: at most {figure(usable_ram_gb(ram_gb))} GB of {ram_gb:g} GiB, as the "
        f"system needs the rest. The RAM is {demand.host_memory or usual}. A split holds only the users asked for."
    )
    if not demand.micro_batch:
        yield f"A split's micro-batch suits a prompt of {long_turn(demand.request).prompt_tokens:,.0f} tokens."
    if any(one.deployment.cpu_layers for one in found.options):
        yield "`-ngl` counts the output layer first, as builds since 2026 do."
