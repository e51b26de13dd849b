"""Sums a PyTorch Chrome trace by operator as it streams past. The summary is stored in place of the trace.

{"pytorch_trace": {"device": "NVIDIA A100", "on_device": true, "wall_us": 910.5, "busy_us": 402.0}}
{"operator": "aten::mm", "params": {"shapes": "[[8, 64], [64, 32]]", "dtype": "fp16"}, "calls": 2, "us": 9.5}
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import IO, Any, NamedTuple

import ijson
import webencodings

from ingest.errors import UnusableInput
from ingest.parsers.kernels.profiles.kernel_names import short_name

MOST_ROWS = 1_500  # beyond these the cheapest lose their shapes: a long decode has new ones at every step
MOST_INPUTS = 6
PIECE_BYTES = 1 << 13  # few events live at once, which spares the garbage collector
DEEPEST_CALL = 64
LONGEST_DEVICE_LIST = 1 << 18

_OPENING = re.compile(r'\s*+\{\s*+"')
_DEVICES_KEY = re.compile(r'"deviceProperties"\s{0,20}+:\s{0,20}+(?=\[)')
_OWN_KEY = re.compile(r'(?<!\\)"(?:traceEvents|deviceProperties)"\s*+:\s*+\[')
# The second spelling of each is that of torch before 1.12.
_OPERATOR_CATEGORIES = ("cpu_op", "operator")
_DEVICE_CATEGORIES = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
_TYPES_NARROWEST_FIRST = {
    **dict.fromkeys(("c10::Float8_e4m3fn", "c10::Float8_e4m3fnuz", "c10::Float8_e5m2"), "fp8"),
    "signed char": "int8",
    "c10::Half": "fp16",
    "c10::BFloat16": "bf16",
    "float": "fp32",
    "double": "fp64",
    **dict.fromkeys(("bool", "unsigned char", "int", "long int"), "integer"),
}

_Thread = tuple[str, str]


class _Operator(NamedTuple):
    name: str
    shapes: str | None = None
    dtype: str | None = None
    causal: str | None = None


class _Call(NamedTuple):
    start_us: float
    end_us: float
    operator: _Operator


class _Launch(NamedTuple):
    start_us: float
    correlation: int  # which its kernel has too


def is_trace(opening: str) -> bool:
    return bool(_OPENING.match(opening) and _OWN_KEY.search(opening))


def summarise(stream: IO[bytes]) -> str:
    trace = _Trace()
    try:
        trace.read(stream)
    except (ijson.JSONError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = (
            str(error).partition("\n")[0] if isinstance(error, ijson.JSONError) else "an event is malformed"
        )
        raise UnusableInput(
            f"This Chrome trace is cut off or damaged ({cause}), so its times would not add up. Export it again."
        ) from error
    rows = list(trace.device_rows() if trace.kernels else trace.host_rows())
    if not rows:
        raise UnusableInput(
            "This Chrome trace holds no PyTorch operator or kernel. Export it with torch.profiler."
        )
    lines = [{"pytorch_trace": trace.facts()}, *_summed(rows)]
    return "".join(json.dumps(line) + "\n" for line in lines)


def _from_devices_key(kept: str, piece: str) -> str:
    """The text from the devices' key on, wherever that comes. Parsing the trace for them would double the time."""
    if _DEVICES_KEY.match(kept):
        return kept + piece if len(kept) < LONGEST_DEVICE_LIST else kept
    text = kept[-100:] + piece  # a piece can end inside the key
    return text[key.start() :] if (key := _DEVICES_KEY.search(text)) else text


class _Trace:
    def __init__(self) -> None:
        self.devices: list[dict[str, Any]] = []
        self.calls: dict[_Thread, list[_Call]] = defaultdict(list)
        self.launches: dict[_Thread, list[_Launch]] = defaultdict(list)
        self.kernels: dict[str, list[tuple[_Call, int]]] = defaultdict(list)  # by device
        self.operators: dict[_Operator, _Operator] = {}  # one object for all calls of each

    def read(self, stream: IO[bytes]) -> None:
        events = ijson.sendable_list()
        of_events = ijson.items_coro(events, "traceEvents.item")
        pieces, _ = webencodings.iter_decode(iter(partial(stream.read, PIECE_BYTES), b""), "utf-8")
        from_key = ""
        for piece in pieces:
            from_key = _from_devices_key(from_key, piece)
            of_events.send(piece.encode())
            for event in events:
                if event.get("ph") == "X":
                    self._take(event)
            events.clear()
        of_events.close()
        if key := _DEVICES_KEY.match(from_key):
            self.devices, _ = json.JSONDecoder().raw_decode(from_key, key.end())

    def _take(self, event: dict[str, Any]) -> None:
        category, args = event.get("cat", "").lower(), event.get("args") or {}
        start_us = float(event["ts"])
        end_us = start_us + max(float(event.get("dur", 0)), 0)
        thread = (str(event.get("pid")), str(event.get("tid")))
        if category in _OPERATOR_CATEGORIES:
            self.calls[thread].append(_Call(start_us, end_us, self._shared(_operator(event["name"], args))))
        elif category in _DEVICE_CATEGORIES:
            kernel = _Call(start_us, end_us, self._shared(_kernel(event["name"])))
            self.kernels[str(args.get("device", thread[0]))].append(
                (kernel, int(args.get("correlation", -1)))
            )
        elif (
            category.endswith(("runtime", "driver"))
            and "correlation" in args
            and "Graph" not in event["name"]
        ):
            # A replayed graph's kernels keep their own names.
            self.launches[thread].append(_Launch(start_us, int(args["correlation"])))

    def _shared(self, operator: _Operator) -> _Operator:
        return self.operators.setdefault(operator, operator)

    def host_rows(self) -> Iterator[tuple[_Call, float]]:
        """An outermost aten operator has all its time. Any other call has what its children leave."""
        for calls in self.calls.values():
            for call, stack in _stacks(calls, []):
                is_inner = any(outer.operator.name.startswith("aten::") for outer in stack)
                if isinstance(call, _Call) and not is_inner:
                    yield call, call.end_us - call.start_us
                    if stack:
                        yield stack[-1], call.start_us - call.end_us

    def device_rows(self) -> Iterator[tuple[_Call, float]]:
        """A kernel goes to the innermost operator around its launch. Attention keeps all that it launches."""
        owners: dict[int, _Call] = {}
        for thread, launches in self.launches.items():
            for launch, stack in _stacks(self.calls.get(thread, []), launches):
                if isinstance(launch, _Launch) and stack:
                    attention = (call for call in stack if "scaled_dot_product" in call.operator.name)
                    owners[launch.correlation] = next(attention, stack[-1])
        for kernels in self.kernels.values():
            for kernel, correlation in kernels:
                yield owners.get(correlation, kernel), kernel.end_us - kernel.start_us

    def facts(self) -> dict[str, Any]:
        """Gives those of the busiest device, from its first kernel to its last."""
        if not self.kernels:
            return {"on_device": False}
        (busy_us, wall_us), index = max(
            (_busy_and_wall_us(each), index) for index, each in self.kernels.items()
        )
        names = (
            each.get("name")
            for each in self.devices
            if isinstance(each, dict) and str(each.get("id")) == index
        )
        name = next(names, None)
        times = {"wall_us": round(wall_us, 3), "busy_us": round(busy_us, 3)}
        return {"device": name if isinstance(name, str) else None, "on_device": True, **times}


def _operator(name: str, args: dict[str, Any]) -> _Operator:
    dimensions = (args.get("Input Dims") or args.get("Input dims") or [])[:MOST_INPUTS]
    while dimensions and not dimensions[-1]:
        dimensions.pop()
    types = args.get("Input type") or ()
    # An empty shape is a scalar's, whose type says nothing of the arithmetic.
    tensor_types = {kind for kind, shape in zip(types, dimensions, strict=False) if shape}
    switches = args.get("Concrete Inputs", ()) if "scaled_dot_product" in name else ()
    return _Operator(
        name[:200],
        str(dimensions)[:400] if dimensions else None,
        next((dtype for kind, dtype in _TYPES_NARROWEST_FIRST.items() if kind in tensor_types), None),
        next((switch for switch in switches if switch in ("True", "False")), None),
    )


@lru_cache(maxsize=1024)
def _kernel(name: str) -> _Operator:
    return _Operator(short_name(name))


def _stacks(calls: list[_Call], launches: list[_Launch]) -> Iterator[tuple[_Call | _Launch, list[_Call]]]:
    """Gives each call and launch of one thread, with the calls that are open around it, the outermost first."""
    stack: list[_Call] = []
    events: list[_Call | _Launch] = [*sorted(calls, key=lambda call: -call.end_us), *launches]
    for event in sorted(events, key=lambda event: event.start_us):
        while stack and stack[-1].end_us <= event.start_us:
            stack.pop()
        yield event, stack
        if isinstance(event, _Call) and len(stack) < DEEPEST_CALL:
            stack.append(event)


def _busy_and_wall_us(kernels: list[tuple[_Call, int]]) -> tuple[float, float]:
    """Streams overlap, so busy time is that in which any kernel ran."""
    spans = sorted(kernel[:2] for kernel, _ in kernels)
    busy_us, until_us = 0.0, spans[0][0]
    for start_us, end_us in spans:
        busy_us += max(end_us - max(start_us, until_us), 0)
        until_us = max(until_us, end_us)
    return busy_us, until_us - spans[0][0]


def _summed(rows: list[tuple[_Call, float]]) -> Iterator[dict[str, Any]]:
    """The costliest first."""
    times_us: dict[_Operator, float] = defaultdict(float)
    for call, duration_us in rows:
        times_us[call.operator] += duration_us
    calls = Counter(call.operator for call in {id(call): call for call, _ in rows}.values())
    for operator in sorted(times_us, key=lambda operator: -times_us[operator])[MOST_ROWS:]:
        if (shapeless := _Operator(operator.name)) != operator:
            times_us[shapeless] += times_us.pop(operator)
            calls[shapeless] += calls.pop(operator)
    for operator, time_us in sorted(times_us.items(), key=lambda row: -row[1]):
        params = {key: value for key, value in operator._asdict().items() if value and key != "name"}
        yield {"operator": operator.name, "params": params, "calls": calls[operator], "us": round(time_us, 3)}
