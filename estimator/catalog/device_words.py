"""Takes a device's name apart: the words that name it, and what they say of its size, cores and engine."""

import re
from dataclasses import dataclass
from functools import lru_cache

from estimator.device import Device
from estimator.vocabulary.words import COUNT_WORDS

VENDOR_WORDS = {
    "nvidia": "nvidia",
    "geforce": "nvidia",
    "tesla": "nvidia",
    "amd": "amd",
    "radeon": "amd",
    "instinct": "amd",
    "intel": "intel",
    "apple": "apple",
    "qualcomm": "qualcomm",
    "huawei": "huawei",
    "mediatek": "mediatek",
}
ENGINE_WORDS = {"cpu": "cpu", "gpu": "gpu", "igpu": "gpu", "npu": "npu", "htp": "npu", "ane": "npu"}
FILLER_WORDS = frozenset(
    {*VENDOR_WORDS, "cpu", "gpu", "npu", "graphics", "generation", "processor", "series", "5g", "corporation"}
)
SPELLINGS = {"notebook": "laptop", "mobile": "laptop", "plus": "+", "sd": "snapdragon"}
_IN_ENGLISH = {"骁龙": "snapdragon", "天玑": "dimensity", "树莓派": "raspberry pi", "小米": "xiaomi"}
_IN_ENGLISH |= {"一加": "oneplus", "갤럭시": "galaxy", "울트라": "ultra"}
# fmt: off
# Directly after a name, these make it the name of another part.
VARIANT_WORDS = frozenset({
    "ti", "super", "xt", "xtx", "gre", "pro", "max", "ultra", "+", "mini", "lite", "gen", "elite", "extreme", "fe",
    "se", "edge", "fold", "flip", "neo", "turbo", "ada", "blackwell", "sff", "nvl", "duo", "exynos", "snapdragon",
    "dimensity", "nx", "nano",
})
# Makers of graphics cards, and their product lines. None changes the chip.
BOARD_WORDS = frozenset({
    "asus", "msi", "gigabyte", "evga", "zotac", "pny", "palit", "gainward", "galax", "inno3d", "colorful",
    "sapphire", "powercolor", "xfx", "asrock", "sparkle", "gunnir", "maxsun", "acer", "aorus", "rog", "strix", "tuf",
    "proart", "astral", "prime", "suprim", "ventus", "trio", "gaming", "windforce", "eagle", "ftw3", "xc3", "trinity",
    "nitro", "pulse", "hellhound", "red", "devil", "merc", "taichi", "founders", "edition", "limited", "oc", "lhr",
    "fe", "turbo", "x",
})
# What drivers and people add.
HARMLESS_WORDS = frozenset({
    "desktop", "workstation", "card", "cards", "gpus", "igpu", "htp", "ane", "chip", "soc", "apu", "silicon", "modded",
    "vram", "ram", "memory", "unified", "pcie", "sxm", "sxm2", "sxm4", "sxm5", "oam", "hbm2", "hbm3", "hbm3e", "gddr6",
    "gddr6x", "gddr7", "with", "w", "and", "design", "laptop", "radv", "cuda", "rocm", "vulkan", "metal", "sycl",
    "developer", "kit",
})
# fmt: on

_WORD = re.compile(r"[^\W_]+|\+")
_TRADEMARK = re.compile(r"\((?:r|tm)\)|[®™]")
_MEMORY_SIZE = re.compile(r"(?<![a-z0-9.])(?:(\d{1,4}) ?gi?b|(?!5g)o?(\d{1,2})g)\b")
_OF_THE_SYSTEM = re.compile(r" ?(?:of )?(?:ram|dram|system|(?:lp)?ddr)")
_GPU_CORES = re.compile(r"\b(\d{1,3})[- ]?(?:(?:cores?|c)\b(?: gpu)?|gpu(?: cores)?\b)")
_SAID_GPU_CORES = re.compile(r"\b(\d{1,3})[- ]?(?:(?:cores?|c) gpu|gpu cores)\b")
_MAX_Q = re.compile(r"\bmax[- ]?q\b")
_APPLE_PRODUCT = re.compile(
    r"\b(?:mac ?book|i?mac|ipad|mbp|mba)(?: ?(?:pro|air|mini|studio))?\b"
    r"|\b1[1-6](?:\"|”|[- ]?inch\b|in\b|(?= m\d))|\b202\d\b"
)
# What a driver, an operating system or a shop adds to the name.
_ADDITION = re.compile(
    r"\s@.*|\bmodel b\b.*|\brev [\d.]+|\b1\dth gen\b|\bfor galaxy\b|:(?:sramecc|xnack).*|\b(?:\d{1,3}|six|eight)"
    r"[- ]?(?:cores?|c)(?: processor| cpu|/\d+t)\b|\b(?:cuda|rocm|vulkan|sycl|mtl|gpuopencl)\d*(?= \()"
    r"|(?<=\bsm-[a-z]\d{3})\w{1,2}(?:/ds)?\b|(?<=\bsm\d{4})-[a-z]{2}\b"  # a Galaxy's region, a speed bin
    r"|(?<=\d{4}) 0(?= @|$)"  # the first Xeon E5s print a version of 0
    r"|\b(?:(?:ad|g[abp]|tu)\d{3}\w{0,3}|navi \d\d) (?=\[)|\bsd(?=8)"  # lspci's chip code; SD8Gen3
)
_COUNT = re.compile(
    r"(?:^|(?<=^nvidia )|(?<=^amd ))([1-9]\d?) ?[x×*] ?(?=[a-z]|\d{3})"
    r"|^([2-9]) (?=nvidia|amd|intel|geforce|tesla|radeon|[rg]tx|rx|[a-z]{1,2}\d|\d{4})"
    rf"|^({'|'.join(COUNT_WORDS)})[- ](?!core|channel|.{{0,80}}\boc\b)"  # ASUS sells one card as a Dual OC
    # After the name only where that ends as a card's does: an Oppo Find X8 is one phone.
    r"|(?:(?:(?<=\d)|(?<=ti|xt|tx|gb|\ds|\dx|er)|(?<=sxm|nvl|ada|gpu)) \(?[x×*] ?|(?<=\d0)[x×*])"
    r"([1-9]\d?)\)?(?=$| \(?\d{1,4} ?g)",
    re.IGNORECASE,
)


def in_english(name: str, parting: str = " ") -> str:
    for word, english in () if name.isascii() else _IN_ENGLISH.items():
        name = name.replace(word, f" {english} ".replace(" ", parting))
    return name


def words_of(name: str) -> list[str]:
    name = in_english(name)
    words = _WORD.findall(_TRADEMARK.sub(" ", name.lower()) if "(" in name else name.lower())
    return [SPELLINGS.get(word, word) for word in words if word not in FILLER_WORDS]


def device_key(name: str) -> str:
    return "".join(words_of(name))


def unsized_key(name: str) -> str:
    """What the variants of a card share, whatever their memory, and whether or not they are for laptops."""
    return device_key(_MEMORY_SIZE.sub(" ", name.lower())).removesuffix("laptop")


def count_in(name: str) -> int | None:
    """Reads the count, as in `2x RTX 3090`, `dual P40` and `MI50 x4`."""
    found = _COUNT.search(" ".join(name.lower().split()))
    count = found and next(filter(None, found.groups()))
    return (COUNT_WORDS.get(count) or int(count)) if count else None


def without_count(name: str) -> str:
    return _COUNT.sub("", " ".join(name.split()))


@dataclass(frozen=True)
class TypedDevice:
    words: list[str]  # without sizes, counts and what drivers add
    first_bracketed: int  # the index in `words` from which they stand in brackets
    vendors: set[str]
    engines: set[str]
    memory_gb: float | None
    ram_gb: float | None  # said to be the system's
    gpu_cores: int | None
    said_gpu_cores: int | None  # where the name says that they are the GPU's
    laptop_suffixes: tuple[str, ...]  # how the key of the laptop part may end, if one is meant

    def size_of(self, device: Device) -> float | None:
        """The system's memory is not a card's."""
        return (self.ram_gb or self.memory_gb) if device.shares_memory else self.memory_gb


@lru_cache(maxsize=1024)
def take_apart(name: str) -> TypedDevice:
    text = " ".join(_TRADEMARK.sub(" ", in_english(name).lower()).split()).replace("one plus", "oneplus")
    text = _ADDITION.sub(" ", _COUNT.sub("", text))
    if _APPLE_PRODUCT.search(text) and re.search(r"mac|ipad|mb[pa]", text):
        text = _APPLE_PRODUCT.sub(" apple ", text)
    cores, said_cores = _GPU_CORES.findall(text), _SAID_GPU_CORES.search(text)
    sizes_gb: dict[bool, float] = {}  # the first that is the system's, and the first that is not
    for size in _MEMORY_SIZE.finditer(text):
        sizes_gb.setdefault(bool(_OF_THE_SYSTEM.match(text, size.end())), float(size[1] or size[2]))
    every_word = _WORD.findall(text)
    is_max_q = bool(_MAX_Q.search(text))
    text = _MAX_Q.sub(" ", _GPU_CORES.sub(" ", _MEMORY_SIZE.sub(" ", text)))
    words = words_of(text)
    return TypedDevice(
        words=words,
        first_bracketed=len(words_of(text.partition("(")[0])),
        vendors={VENDOR_WORDS[word] for word in every_word if word in VENDOR_WORDS},
        engines={ENGINE_WORDS[word] for word in every_word if word in ENGINE_WORDS},
        memory_gb=sizes_gb.get(False),
        ram_gb=sizes_gb.get(True),
        gpu_cores=int(cores[-1]) if cores else None,  # in 14C/32C the CPU comes first
        said_gpu_cores=int(said_cores[1]) if said_cores else None,
        laptop_suffixes=("maxq", "laptop") if is_max_q else ("laptop",) if "laptop" in words else (),
    )
