"""Seeded ONNX graphs, on which evia must agree with ONNX's reference evaluator or refuse.

A graph's value at z is read through `evia.solve`: under a prior that is all but a point at z, an observation is
`unexplained` just if it is far from that value.
"""

import re
import warnings
import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import evia
from conftest import ROOT

GRAPHS = 24
FLOATS = ["float32", "float32", "float64", "float16"]
SIGNED = [*FLOATS, "int64", "int64", "int32"]
NUMBERS = [*SIGNED, "int8", "int16", "uint8", "uint16", "uint32", "uint64"]
ANY = [*NUMBERS, "bool", "bool"]


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass
class Value:
    name: str
    array: np.ndarray

    @property
    def shape(self):
        return self.array.shape

    @property
    def dtype(self):
        return self.array.dtype


class Graph:
    """A graph under construction. Each node is evaluated as it is added, so that the next can fit its shape."""

    def __init__(self, seed, opset, is_folded):
        self.random, self.nodes, self.weights = np.random.default_rng(seed), [], []
        self.opset = self.pick([it for it in (7, 9, 11, 12, 13, 14, 17, 18, 20, 22, 24) if it >= opset])
        self.is_folded = is_folded
        self.batch = self.pick([1, 1, 1, "free", "free", 2, 3])
        self.rows = 1 if self.batch == "free" else self.batch
        self.z = Value("z", self.numbers((self.rows, 4), self.pick(["float32", "float32", "float64"])))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def maybe(self, **attributes):
        """Some of these attributes, so that the others have their defaults."""
        return {name: value for name, value in attributes.items() if self.pick([True, True, False])}

    def lengths(self, count, low=1, high=4):
        return self.random.integers(low, high + 1, count).tolist()

    def axis(self, axis, rank):
        return int(axis) - rank * (self.opset >= 11 and self.pick([0, 1]))

    def numbers(self, shape, dtype):
        """Small numbers that are not 0. Floats are eighths, so that sums are exact and comparisons meet ties."""
        kind, sizes = np.dtype(dtype).kind, self.random.integers(1, 10, shape)
        signed = sizes * self.random.choice([-1, 1], shape)
        return np.asarray({"b": signed > 0, "u": sizes, "i": signed, "f": signed / 8}[kind], dtype)

    def constant(self, array, dtype=None):
        """An initialiser or a node, stored as raw bytes or in its type's own field."""
        array, name = np.asarray(array, dtype), f"w{len(self.weights)}_{len(self.nodes)}"
        tensor = numpy_helper.from_array(array, name)
        if self.pick([True, False]):
            tensor = helper.make_tensor(name, code(array.dtype), array.shape, array.ravel())
        if self.pick([True, True, False]):
            self.weights.append(tensor)
        elif self.opset >= 12 and array.ndim < 2 and array.size and array.dtype in ("float32", "int64"):
            key = f"value_{'float' if array.dtype == 'float32' else 'int'}{'s' * array.ndim}"
            self.nodes.append(helper.make_node("Constant", [], [name], **{key: array.tolist()}))
        else:
            self.nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        return Value(name, array)

    def weight(self, shape, dtype):
        return self.constant(self.numbers(shape, dtype))

    def integers(self, values):
        return self.constant(values, "int64")

    def add(self, operation, *inputs, **attributes):
        node = helper.make_node(
            operation, [it.name if it else "" for it in inputs], [f"v{len(self.nodes)}"], **attributes
        )
        self.nodes.append(node)
        feeds = {it.name: it.array for it in inputs if it}
        ports = [[helper.make_empty_tensor_value_info(it) for it in names] for names in (feeds, node.output)]
        evaluator = ReferenceEvaluator(helper.make_graph([node], "node", *ports), opsets={"": self.opset})
        return Value(node.output[0], np.asarray(evaluator.run(None, feeds)[0]))

    def reshape(self, value, shape):
        return self.add("Reshape", value, self.integers(shape))

    def variable(self, shape):
        """A function of the latents with this shape for each example, perhaps from a convolution's output."""
        size, dtype = int(np.prod(shape)), self.z.dtype
        value = self.add("MatMul", self.z, self.weight((4, size), dtype))
        if len(shape) > 1 and self.pick([True, False]):
            value = self.reshape(value, [0, shape[0], -1])
            value = self.add("Conv", value, self.weight((shape[0], shape[0], 1), dtype))
        if self.pick([True, False, False]):
            value = self.add("LeakyRelu", value, alpha=0.5)
        return self.reshape(value, [self.pick([0, -1, self.rows]), *shape])

    def subject(self, dtypes=FLOATS, least_rank=0):
        """What the operation under test works on: a constant of one of these types, or a variable."""
        if self.is_folded:
            return self.weight(self.lengths(self.random.integers(least_rank, 4)), self.pick(dtypes))
        value = self.variable(self.lengths(self.random.integers(max(least_rank - 1, 0), 4)))
        return self.add("Greater", value, self.weight((), value.dtype)) if self.pick(dtypes) == "bool" else value

    def partner(self, other, dtype=None, may_widen=True):
        """A constant or a variable that broadcasts with `other`."""
        dtype = np.dtype(dtype or other.dtype)
        shape = [self.pick([it, it, 1] if it > 1 or not may_widen else [1, 1, 2]) for it in other.shape]
        if self.is_folded or dtype not in (self.z.dtype, "bool") or self.pick([True, False]):
            shape = shape[self.random.integers(len(shape) + 1) :]
            return self.weight(
                self.pick([[], [], [], [1], [2]] if may_widen and len(shape) == other.array.ndim else [[]]) + shape,
                dtype,
            )
        value = self.variable(shape[1:])
        return self.add("Less", value, self.weight((), value.dtype)) if dtype == "bool" else value

    def finish(self, value):
        """The model, whose output depends on `value` and on the latents."""
        value = self.add("Cast", value, to=code(self.z.dtype))
        if self.is_folded:
            value = self.add("Add", self.variable([1]), self.reshape(value, [-1]))
        elif self.pick([True, False]):
            value = self.add(
                self.pick(["Add", "Mul"]),
                value,
                self.partner(value, may_widen=False) if value.shape[:1] == (self.rows,) else value,
            )
        if not self.is_folded and value.shape and self.pick([True, False, False]):
            value = self.add("MatMul", value, self.weight((value.shape[-1], 3), value.dtype))
        port = partial(helper.make_tensor_value_info, elem_type=code(self.z.dtype))
        ports = [port("z", shape=[self.batch, 4])], [port(value.name, shape=None)]
        graph = helper.make_graph(self.nodes, "graph", *ports, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])


def unary(graph, name, dtypes=FLOATS, **attributes):
    return graph.add(name, graph.subject(dtypes), **graph.maybe(**attributes))


def activation(graph, name, attributes=()):
    value = graph.subject()
    value = graph.add("Mul", value, graph.constant(graph.pick([1, 4, 30]), value.dtype))
    return graph.add(name, value, **graph.maybe(**{it: graph.pick([0.25, 1.0, 1.5, -0.5]) for it in attributes}))


def on_positives(graph, name):
    """An operation that is not finite for all inputs, behind the `Where` that makes it so."""
    value = graph.subject()
    power = graph.constant(graph.pick([0.5, 1.5, -0.5]), value.dtype)
    result = graph.add(name, value, *[power] * (name == "Pow"))
    return graph.add("Where", graph.add("Greater", value, graph.constant(0, value.dtype)), result, value)


def binary(graph, name, dtypes=NUMBERS, **attributes):
    value = graph.subject(dtypes)
    return graph.add(name, *graph.pick([list, reversed])([value, graph.partner(value)]), **attributes)


def power(graph, name):
    if graph.pick([True, False, False]):
        return on_positives(graph, name)
    value = graph.subject(SIGNED)
    if value.dtype.kind == "f" and graph.pick([True, False]):
        return graph.add(name, graph.add("Sigmoid", value), graph.partner(value))
    exponents = graph.random.integers(0, 4, graph.pick([(), (1, 1, 1, 1, 1), value.shape[-1:]]))
    return graph.add(name, value, graph.constant(exponents, graph.pick([value.dtype, "int64", "float32"])))


def remainder(graph, name):
    graph.is_folded = True
    fmod = graph.pick([0, 1])
    return binary(graph, name, NUMBERS if fmod else NUMBERS[len(FLOATS) :], fmod=fmod)


def extreme(graph, name):
    value = graph.subject(NUMBERS)
    return graph.add(name, value, *[graph.partner(value, may_widen=False) for _ in range(graph.pick([0, 1, 1, 2]))])


def where(graph, name):
    value = graph.subject(ANY)
    branches = [graph.pick([value, graph.partner(value, may_widen=False)]) for _ in range(2)]
    condition = graph.partner(value, "bool")
    result = graph.add(name, condition, *branches)
    return (
        graph.add("Where", graph.add("Not", condition), result, value)
        if graph.pick([0, 1])
        else graph.add("Where", condition, result, value)
    )


def prelu(graph, name):
    value = graph.subject()
    return graph.add(name, value, graph.partner(value, may_widen=False))


def clip(graph, name):
    if graph.opset < 11:
        return unary(graph, name, min=-0.25, max=graph.pick([0.5, -0.5]))
    value = graph.subject(SIGNED if graph.opset >= 12 else FLOATS)
    return graph.add(name, value, *[graph.pick([graph.weight((), value.dtype)] * 2 + [None]) for _ in range(2)])


def cast(graph, name):
    """Casts, and a division whose result depends on the type between them."""
    value, dtype = graph.subject([*SIGNED, "bool"]), graph.pick([*SIGNED, "bool", "int8"])
    if not graph.is_folded:
        dtype = graph.pick([dtype, "bool", "float32", "float64"])
    if value.dtype.kind == "f":
        value = graph.add("Mul", value, graph.constant(7.3, value.dtype))
    value = (
        graph.add(name, value, to=code(dtype)) if name == "Cast" else graph.add(name, value, graph.weight((2,), dtype))
    )
    return value if dtype == "bool" else graph.add("Div", value, graph.constant(2, dtype))


def shape_of(graph, name):
    """Arithmetic on the lengths of a variable, which then scales it."""
    graph.is_folded, value = False, graph.variable(graph.lengths(graph.pick([1, 2, 3]), high=5))
    bounds = (
        graph.maybe(start=graph.pick([0, 1, -1, -2]), end=graph.pick([9, value.array.ndim]))
        if graph.opset >= 15
        else {}
    )
    lengths = graph.add("Cast", graph.add(name, value, **bounds), to=code(graph.pick(["int32", "float32"])))
    ratio = graph.add(
        "Div", *[graph.add("Gather", lengths, graph.integers(it)) for it in graph.pick([(0, -1), (-1, 0)])]
    )
    return graph.add("Mul", value, graph.add("Cast", ratio, to=code(value.dtype)))


def filled(graph, name):
    value = graph.subject(SIGNED)
    fill = {"value": numpy_helper.from_array(graph.numbers((1,), value.dtype))}
    return graph.add(
        "Add",
        value,
        graph.add(name, graph.add("Shape", value), **graph.maybe(**fill) if value.dtype == "float32" else fill),
    )


def dropout(graph, name):
    if graph.opset < 12:
        return unary(graph, name, ratio=0.3)
    return graph.add(
        name, graph.subject(), *[graph.constant(0.3, "float32"), graph.constant(False)][: graph.pick([0, 1, 2])]
    )


def flatten(graph, name):
    value = graph.subject(ANY, 1)
    rank = value.array.ndim
    return graph.add(name, value, **graph.maybe(axis=graph.pick([rank, graph.axis(graph.random.integers(rank), rank)])))


def reshape(graph, name):
    value = graph.subject(ANY, 1)
    lengths = graph.random.permutation(value.shape).tolist()
    lengths = graph.pick([lengths, [-1, *lengths[1:]], [0, -1], [1, *lengths, 1], [-1]])
    return graph.add(
        name,
        value,
        graph.integers(lengths),
        **graph.maybe(allowzero=int(0 not in lengths)) if graph.opset >= 14 else {},
    )


def with_axes(graph, name):
    value = graph.subject(ANY)
    if name == "Squeeze":
        shape = [*value.shape[:1], 1, *value.shape[1:], 1]
        value, axes = graph.reshape(value, shape), [at for at, it in enumerate(shape) if it == 1][graph.pick([0, 1]) :]
        if graph.pick([True, False, False]):
            return graph.add(name, value)
        rank = len(shape)
    else:
        rank = value.array.ndim + 2
        axes = sorted(graph.random.permutation(rank)[:2].tolist())
    if graph.opset < 13:
        return graph.add(name, value, axes=axes)
    return graph.add(name, value, graph.integers([graph.axis(it, rank) for it in graph.random.permutation(axes)]))


def transpose(graph, name):
    value = graph.subject(ANY, 1)
    return graph.add(name, value, **graph.maybe(perm=graph.random.permutation(value.array.ndim).tolist()))


def expand(graph, name):
    value = graph.subject(ANY)
    lengths = [graph.pick([1, it if it > 1 else 3]) for it in value.shape]
    return graph.add(name, value, graph.integers(graph.pick([lengths, lengths[1:], [2, *lengths]])))


def gather(graph, name):
    value = graph.subject(ANY, 1)
    axis = graph.random.integers(value.array.ndim)
    indices = graph.random.integers(
        -value.shape[axis] * (graph.opset >= 11), value.shape[axis], graph.lengths(graph.pick([0, 1, 2]))
    )
    return graph.add(
        name, value, graph.constant(indices, graph.pick(["int32", "int64"])), axis=graph.axis(axis, value.array.ndim)
    )


def sliced(graph, name):
    value = graph.subject(ANY, 1)
    rank, end = value.array.ndim, np.iinfo(np.int64).max
    axes = graph.random.permutation(rank)[: graph.pick([1, 2])].tolist()
    choices = [(0, end, 1), (-2, 9, 1), (1, 3, 1), (0, -1, 1), (-9, 2, 1)]
    choices += [(0, 9, 2), (-1, -end - 1, -1), (end, -9, -2), (2, 0, -1)] * (graph.opset >= 10)
    fitting = [[it for it in choices if range(value.shape[axis])[slice(*it)]] for axis in axes]
    starts, ends, steps = zip(*map(graph.pick, fitting), strict=True)
    if graph.opset < 10:
        return graph.add(name, value, starts=starts, ends=ends, axes=axes)
    lists = [starts, ends, [graph.axis(it, rank) for it in axes], steps]
    needed = 4 if set(steps) != {1} else 2 if axes == list(range(len(axes))) else 3
    return graph.add(name, value, *map(graph.integers, lists[: graph.pick([needed, 4])]))


def concat(graph, name):
    value = graph.subject(SIGNED, 1)
    axis, parts = graph.random.integers(value.array.ndim), [value]
    for length in graph.lengths(graph.pick([0, 1, 2]), low=0):
        shape = [length if at == axis else it for at, it in enumerate(value.shape)]
        is_constant = graph.is_folded or axis == 0 or length == 0 or graph.pick([True, False])
        parts.insert(graph.pick([0, 1]), graph.weight(shape, value.dtype) if is_constant else graph.variable(shape[1:]))
    return graph.add(name, *parts, axis=graph.axis(axis, value.array.ndim))


def dense(graph, name):
    graph.is_folded, (inputs, outputs) = False, graph.lengths(2)
    if name == "MatMul":
        value = graph.variable([*graph.lengths(graph.pick([0, 1, 2])), inputs])
        return graph.add(
            name,
            value,
            graph.weight(graph.pick([(inputs, outputs)] * 6 + [(inputs,), (1, inputs, outputs)]), value.dtype),
        )
    value, attributes = (
        graph.variable([inputs]),
        graph.maybe(alpha=0.5, beta=-2.0, transB=1, transA=int(graph.pick(range(8)) == 0)),
    )
    shape = [value.shape[1 - attributes.get("transA", 0)], outputs][:: -1 if "transB" in attributes else 1]
    bias = graph.weight(graph.pick([(), (1,), (outputs,), (1, outputs)]), value.dtype)
    return graph.add(
        name, value, graph.weight(shape, value.dtype), *[bias] * (graph.opset < 11 or graph.pick([0, 1])), **attributes
    )


def convolution(graph, name):
    graph.is_folded, axes, groups = False, graph.pick([1, 2]), graph.pick([1, 1, 2])
    (inputs, outputs), taps, pads = graph.lengths(2, high=2), graph.lengths(axes, high=3), graph.lengths(axes, 0, 2)
    attributes = graph.maybe(
        strides=graph.lengths(axes, high=3), dilations=graph.lengths(axes, high=2), kernel_shape=taps
    )
    attributes |= graph.pick(
        [{"pads": pads * 2}] * 4
        + [{}, {"pads": pads + pads[::-1]}, {"auto_pad": graph.pick(["VALID", "SAME_UPPER", "SAME_LOWER"])}]
    )
    shape = [groups * outputs, inputs]
    if name == "ConvTranspose":
        # The reference is right only for groups of one channel each, with no bias.
        inputs, outputs = (inputs, outputs) if groups == 1 else (1, 1)
        shape = [groups * inputs, outputs]
        attributes |= graph.maybe(
            output_padding=[graph.pick(range(it)) for it in attributes.get("strides", [1] * axes)]
        )
    value = graph.variable([groups * inputs, *graph.lengths(axes, 5, 6)])
    weights = [graph.weight(shape + taps, value.dtype), graph.weight((groups * outputs,), value.dtype)]
    has_bias = graph.pick([True, False]) and (name == "Conv" or groups == 1)
    return graph.add(name, value, *weights[: 1 + has_bias], group=groups, **attributes)


def normalisation(graph, name):
    graph.is_folded, value = False, graph.variable(graph.lengths(graph.pick([1, 2, 3])))
    gain, bias, mean, variance = (graph.weight(value.shape[1:2], value.dtype) for _ in range(4))
    return graph.add(name, value, gain, bias, mean, graph.add("Abs", variance), **graph.maybe(epsilon=0.25))


# For each operation: how to add it to a graph, and the first opset to try.
OPERATIONS = {
    **dict.fromkeys(["Relu", "Sigmoid", "Softplus", "Tanh"], (activation, 7)),
    **dict.fromkeys(["Cos", "Exp", "Sin"], (unary, 7)),
    **dict.fromkeys(["Elu", "LeakyRelu"], (partial(activation, attributes=["alpha"]), 7)),
    "Selu": (partial(activation, attributes=["alpha", "gamma"]), 7),
    "HardSigmoid": (partial(activation, attributes=["alpha", "beta"]), 7),
    "Swish": (partial(activation, attributes=["alpha"]), 24),
    "Erf": (activation, 9),
    "HardSwish": (activation, 14),
    "Mish": (activation, 18),
    "Gelu": (partial(unary, approximate="tanh"), 20),
    "PRelu": (prelu, 7),
    "Clip": (clip, 7),
    **dict.fromkeys(["Abs", "Neg"], (partial(unary, dtypes=SIGNED), 7)),
    **dict.fromkeys(["Log", "Reciprocal", "Sqrt"], (on_positives, 9)),
    **dict.fromkeys(["Add", "Div", "Mul", "Sub"], (binary, 7)),
    "Pow": (power, 12),
    "Mod": (remainder, 11),
    **dict.fromkeys(["Max", "Min"], (extreme, 12)),
    **dict.fromkeys(["Greater", "Less"], (binary, 9)),
    **dict.fromkeys(["GreaterOrEqual", "LessOrEqual"], (binary, 12)),
    "Equal": (partial(binary, dtypes=ANY), 11),
    **dict.fromkeys(["And", "Or", "Xor"], (partial(binary, dtypes=["bool"]), 7)),
    "Not": (partial(unary, dtypes=["bool"]), 7),
    "Where": (where, 9),
    "Cast": (cast, 7),
    "CastLike": (cast, 15),
    **dict.fromkeys(["Constant", "Identity"], (lambda graph, _: unary(graph, "Identity", ANY), 9)),
    "ConstantOfShape": (filled, 9),
    "Shape": (shape_of, 11),
    "Dropout": (dropout, 7),
    "Flatten": (flatten, 9),
    "Reshape": (reshape, 7),
    **dict.fromkeys(["Squeeze", "Unsqueeze"], (with_axes, 7)),
    "Transpose": (transpose, 7),
    "Expand": (expand, 9),
    "Gather": (gather, 7),
    "Slice": (sliced, 7),
    "Concat": (concat, 7),
    **dict.fromkeys(["Gemm", "MatMul"], (dense, 7)),
    **dict.fromkeys(["Conv", "ConvTranspose"], (convolution, 7)),
    # Before opset 14, the reference mixes in the batch's own statistics.
    "BatchNormalization": (normalisation, 14),
}


def unexplained(path, z, observations, tolerance):
    prior, settings = {"mean": z.tolist(), "sd": 1e-12}, {"chains": 32, "burn_in": 1, "sampler_steps": 1}
    return evia.solve(observations, path, tolerance, prior, 1, settings=settings, threads=1, verbose=False).unexplained


def agrees(name, number, path):
    """Whether evia takes this graph. If it does, its value must be the reference's."""
    build, opset = OPERATIONS[name]
    graph = Graph([zlib.crc32(name.encode()), number], opset, is_folded=number % 2 == 1)
    result = build(graph, name)
    model = graph.finish(result)
    onnx.save(model, path)
    output = ReferenceEvaluator(model).run(None, {"z": graph.z.array})[0].astype(float).ravel()
    example = number % graph.rows
    expected = np.array_split(output, graph.rows)[example]
    # Half precision rounds at each of the reference's own steps.
    digits = 2e-3 if result.dtype == "float16" else 2e-6
    tolerance = np.nan_to_num(digits * (1 + np.abs(expected) + np.abs(expected).max(initial=0) / 10), nan=1, posinf=1)
    wrong = expected + 100 * tolerance * (np.arange(len(expected)) == number % max(len(expected), 1))
    try:
        found = unexplained(path, graph.z.array[example], [expected, wrong], tolerance)
    except evia.DataError as error:
        is_clear = re.search(r'its operation "\w+" cannot be used|does not depend on its input', str(error))
        assert is_clear or not np.isfinite(output).all(), f"graph {number}: {error}"
        return False
    assert found == [1], f"graph {number}: {onnx.printer.to_text(model)}"
    return True


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_agrees_with_the_reference_or_is_refused(name, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        taken = [agrees(name, number, tmp_path / "graph.onnx") for number in range(GRAPHS)]
    assert sum(taken[0::2]) >= GRAPHS / 4 and sum(taken[1::2]) >= GRAPHS / 4


def test_every_documented_operation_is_compared():
    page = (ROOT / "docs/inverse-problems.md").read_text()
    table = page.split("| ONNX operations |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(OPERATIONS)
