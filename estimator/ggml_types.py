"""ggml's tensor types."""

# By name: the number in ggml's `enum ggml_type`, and the bits of a value, with its block's scales.
_TYPES = {
    "f32": (0, 32),
    "f16": (1, 16),
    "q4_0": (2, 4.5),
    "q4_1": (3, 5),
    "q5_0": (6, 5.5),
    "q5_1": (7, 6),
    "q8_0": (8, 8.5),
    "q8_1": (9, 9),
    "q2_k": (10, 2.625),
    "q3_k": (11, 3.4375),
    "q4_k": (12, 4.5),
    "q5_k": (13, 5.5),
    "q6_k": (14, 6.5625),
    "iq2_xxs": (16, 2.0625),
    "iq2_xs": (17, 2.3125),
    "iq3_xxs": (18, 3.0625),
    "iq1_s": (19, 1.5625),
    "iq4_nl": (20, 4.5),
    "iq3_s": (21, 3.4375),
    "iq2_s": (22, 2.5625),
    "iq4_xs": (23, 4.25),
    "iq1_m": (29, 1.75),
    "bf16": (30, 16),
    "tq1_0": (34, 1.6875),
    "tq2_0": (35, 2.0625),
    "mxfp4": (39, 4.25),
    "nvfp4": (40, 4.5),
    "q1_0": (41, 1.125),
    "q2_0": (42, 2.25),
    "f8_e4m3": (43, 8),
}
BITS_BY_NAME: dict[str, float] = {name: bits for name, (_, bits) in _TYPES.items()}
BITS_BY_NUMBER: dict[int, float] = dict(_TYPES.values())
