"""Constructed machines, programs and models."""

import os
import sys

import numpy as np

from ingest.machines import COMMAND, END, MACHINE, SAW, SUCCEEDED, Command, Gpu, Machine

DESKTOP = Machine(
    name="desktop",
    cpu="AMD Ryzen 9 7950X 16-Core Processor",
    instructions=("AVX2", "AVX512"),
    cores=16,
    logical_cpus=32,
    usable_cpus=32,
    memory_gb=67,
)
RTX_4090 = Gpu(name="NVIDIA GeForce RTX 4090", vendor="NVIDIA", memory_gb=25.76)
WITH_A_CARD = DESKTOP.model_copy(update={"gpus": (RTX_4090,)})


def recorded(output, *seen, machine=DESKTOP, model="Llama-3-8B", **command):
    """Gives a log as `roofwatch run` writes it."""
    given = {"model": model, "quant": "Q4_K_M"} | command.pop("given", {}) if model else {}
    started = Command.model_validate({"at": "2026-05-01T12:00:00Z", "seconds": 30, "given": given} | command)
    lines = [MACHINE + machine.model_dump_json(), COMMAND + started.model_dump_json(), output]
    return "\n".join([*lines, *(SAW + one for one in seen), END + SUCCEEDED, ""])


def install(folder, monkeypatch, name, script):
    """Puts a shell script on the PATH."""
    path = folder / "bin" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return path


def python_script(code):
    return f"#!{sys.executable} -SE\n{code}"


def write_gguf(path, layers=4, width=384, wide=1024, experts=0, has_weights=True):
    """Writes a Llama with random weights, whose tokens are bytes. Without weights it is only a header."""
    import gguf

    tokens = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("Random")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(wide)
    writer.add_head_count(width // 64)
    writer.add_layer_norm_rms_eps(1e-5)
    if experts:
        writer.add_expert_count(experts)
        writer.add_expert_used_count(2)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3, *[6] * 256])
    stack, suffix = ((experts,), "_exps") if experts else ((), "")
    layer = {f"attn_{name}": (width, width) for name in ("q", "k", "v", "output")}
    layer |= {f"ffn_{name}{suffix}": (*stack, wide, width) for name in ("gate", "up")}
    layer |= {f"ffn_down{suffix}": (*stack, width, wide), "attn_norm": (width,), "ffn_norm": (width,)}
    shapes = {"token_embd": (len(tokens), width), "output_norm": (width,)}
    shapes |= {f"blk.{number}.{name}": shape for number in range(layers) for name, shape in layer.items()}
    draw = np.random.default_rng(0)
    for name, shape in shapes.items():
        if not has_weights:
            writer.add_tensor_info(f"{name}.weight", shape, np.dtype(np.float16), 2 * int(np.prod(shape)))
        elif shape[1:]:
            writer.add_tensor(f"{name}.weight", draw.normal(0, 0.02, shape).astype(np.float16))
        else:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    (writer.write_tensors_to_file if has_weights else writer.write_ti_data_to_file)()
    writer.close()
    return path
