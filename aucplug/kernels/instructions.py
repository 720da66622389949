"""What kernels need of the processor that Numba has no words for. LLVM fits both to any CPU."""

from typing import Any

from aucplug.kernels.jit import instruction

LANES = 16


@instruction
def count_below(_: Any, values: Any, start: Any, score: Any) -> Any:
    """`(values[start : start + LANES] < score).sum()` in one comparison; `start` is uint64."""
    from llvmlite.ir import IntType, VectorType

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        floats, first_lane = VectorType(given[2].type, LANES), VectorType(IntType(32), LANES)(None)
        place = builder.gep(context.make_array(values)(context, builder, given[0]).data, [given[1]])
        loaded = builder.load(builder.bitcast(place, floats.as_pointer()), align=1)
        one = builder.insert_element(floats(None), given[2], IntType(32)(0))
        below = builder.fcmp_ordered("<", loaded, builder.shuffle_vector(one, one, first_lane))
        return builder.zext(builder.ctpop(builder.bitcast(below, IntType(LANES))), IntType(64))

    return start(values, start, score), emit


@instruction
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Start to fetch `values[index]` into the cache. The index may lie past the end."""
    from llvmlite.ir import FunctionType, IntType, VoidType
    from numba import void

    def emit(context: Any, builder: Any, _: Any, given: Any) -> None:
        place = builder.gep(context.make_array(values)(context, builder, given[0]).data, [given[1]])
        place, flag = builder.bitcast(place, IntType(8).as_pointer()), IntType(32)
        kind = FunctionType(VoidType(), [place.type, flag, flag, flag])
        call = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(call, [place, flag(0), flag(3), flag(1)])  # to read, to keep, as data

    return void(values, index), emit
