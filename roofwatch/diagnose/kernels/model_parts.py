"""Says which of a model's operators each row of a profile is, by its name and shape."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from estimator import Model
from estimator.layers import Attention, Matrix, Mixture, Mlp
from ingest.parsers.kernels.vocabulary import words
from roofwatch.diagnose.kernels.ggml_work import GGML_FORMATS
from roofwatch.diagnose.kernels.operators import ProfiledOperator
from roofwatch.diagnose.kernels.work import shapes_of

ATTENTION, NORM, LM_HEAD = "Attention", "RMSNorm", "LM head"
ANY_MATMUL = "Matrix multiplications"  # where no shape says which
VOCABULARY_PADDING = 1.02

_MATMUL = (
    r"\bmul mat\b|gem[mv]|\b(?:add)?mm\b|matmul|linear|fully connected|"
    r"\bcijk\b|nvjet|marlin|split ?kreduce|quantize"
)
# The first that fits wins: `rope_norm` is no norm, and `mul_mat_vec_q_moe` no plain matmul.
_BY_NAME = {
    "Experts": r"\bmul mat id\b|\bmoe\b|\bmm ids\b|grouped mm",
    ATTENTION: r"attention|\battn\b|flash|sdpa|fmha|soft ?max|\bbmm\b|batch matrix",
    ANY_MATMUL: _MATMUL,
    NORM: r"rms ?norm|layer ?norm|^norm\b|\bpow\b|\bmean(?:ops)?\b|rsqrt|\bsquare\b",
    "RoPE": r"\brope\b|rotary",
    "Activation": r"silu|gelu|\b(?:swi|ge)?glu\b|sigmoid|unary gated",
}
# ggml names a matrix multiplication's result, and so do the kernels that prepare it.
_BY_TENSOR = {
    **dict.fromkeys(("Qcur", "Kcur", "Vcur", "wqkv"), "QKV projection"),
    **dict.fromkeys(("attn_out", "kqv_wo"), "Output projection"),
    **dict.fromkeys(("kq", "kqv"), ATTENTION),
    **dict.fromkeys(("ffn_down", "ffn_out"), "MLP down"),
    **dict.fromkeys(("ffn_moe_gate", "ffn_moe_up", "ffn_moe_down"), "Experts"),
    **{"ffn_gate": "MLP gate", "ffn_up": "MLP up", "result_output": LM_HEAD},
}
_PATTERNS = {part: re.compile(pattern) for part, pattern in _BY_NAME.items()}


class MatmulShape(NamedTuple):
    batch: int
    tokens: int
    outputs: int
    inputs: int


class ModelParts:
    def __init__(self, model: Model) -> None:
        self.model = model
        # By inputs and outputs: the operator of each such product in one pass, apart and as runtimes fuse them.
        self._apart: dict[tuple[int, int], list[str]] = defaultdict(list)
        self._fused: dict[tuple[int, int], list[str]] = defaultdict(list)
        for kind in model.layer_kinds:
            apart, fused = kind.matrices(model.hidden), []
            if isinstance(kind, Attention) and not kind.kv_rank:
                apart, fused = [*_q_k_and_v(apart[0], kind), *apart[1:]], apart[:1]
            elif isinstance(kind, Mlp) and kind.gated:
                fused = [matrix._replace(outputs=2 * kind.width) for matrix in apart[:2]]
            elif isinstance(kind, Mixture):
                fused = kind.expert_matrices(model.hidden)  # eager PyTorch runs each expert by itself
            for matrices, by_shape in ((apart, self._apart), (fused, self._fused)):
                for matrix in matrices:
                    by_shape[matrix.inputs, matrix.outputs] += [matrix.operator] * kind.count

    def calls_in_a_pass(self, operator: ProfiledOperator, product: MatmulShape) -> int:
        """How many matrices of this shape the layers have. Zero where its calls do not count passes."""
        shape = (product.inputs, product.outputs)
        may_be_an_expert = shape in self._fused and operator.point.kernel.format not in GGML_FORMATS
        return (
            0
            if may_be_an_expert or self._names_of(product) == [ATTENTION]
            else len(self._apart.get(shape, ()))
        )

    def shares_of(self, operator: ProfiledOperator) -> dict[str, float]:
        """It is empty if it is none of them. Matrices of one shape, as Q's and the output's, share a row evenly."""
        name = " ".join(words(operator.name))
        part = next((part for part, pattern in _PATTERNS.items() if pattern.search(name)), None)
        if part in (ANY_MATMUL, ATTENTION) and (product := product_of(operator)):
            names = self._names_of(product)
            return {name: count / len(names) for name, count in Counter(names).items()}
        if part == ANY_MATMUL or "transpose" in name:
            part = _BY_TENSOR.get(str(operator.point.params.get("tensor")), part)
        part = part or self._unfused(operator, name.removeprefix("aten "))
        return {part: 1} if part else {}

    def _names_of(self, product: MatmulShape) -> list[str]:
        model, shape = self.model, (product.inputs, product.outputs)
        has_a_heads_size = any(kind.head_dim in shape for kind in model.attention)
        if has_a_heads_size and product.batch > 1:
            return [ATTENTION]
        if (
            product.inputs == model.hidden
            and model.vocab <= product.outputs <= VOCABULARY_PADDING * model.vocab
        ):
            return [LM_HEAD]
        return self._apart.get(shape) or self._fused.get(shape) or [ATTENTION] * has_a_heads_size

    def _unfused(self, operator: ProfiledOperator, name: str) -> str | None:
        """Eager PyTorch builds these from plain multiplies and adds, which only their last size tells apart."""
        shapes = shapes_of(operator.point)
        if name in ("add", "multi add add") and not shapes:
            return "Residual adds" if operator.name.isupper() else None
        if not shapes or name not in ("mul", "add", "neg", "cat"):
            return None
        model, width = self.model, shapes[0][-1]
        if len(shapes[0]) == 4:
            rotated = (model.head_dim // 2,) if name == "cat" else (model.head_dim, model.head_dim // 2)
            return "RoPE" if width in rotated else None
        if width == model.hidden and name != "cat":
            return NORM if name == "mul" else "Residual adds"
        mlp_widths = {kind.width for kind in model.layer_kinds if isinstance(kind, Mlp | Mixture)}
        return "Activation" if name == "mul" and width in mlp_widths else None


def _q_k_and_v(fused: Matrix, kind: Attention) -> list[Matrix]:
    queries, (keys, values) = kind.heads * kind.head_dim, kind.cached_values
    widths = (queries, keys, values)[: 1 if kind.shares_cache else 2 if kind.keys_as_values else 3]
    return [fused._replace(outputs=width) for width in widths]


def product_of(operator: ProfiledOperator) -> MatmulShape | None:
    if operator.work:
        return MatmulShape(*operator.work.shape) if operator.work.operator == "matmul" else None
    # A ggml row whose weight type is unknown has no countable work, but still its shape.
    sizes = [size for key in "nmk" if isinstance(size := operator.point.params.get(key), int)]
    return MatmulShape(1, *sizes) if len(sizes) == 3 and "n_used" not in operator.point.params else None
