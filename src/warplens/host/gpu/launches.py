"""The calls that launch one kernel."""

import struct

from warplens.host.gpu import substitution
from warplens.host.gpu.calls import Call, watches
from warplens.host.gpu.kernels import Shape

_CONFIGURATION = struct.Struct("<7I4xQ")  # the start of CUlaunchConfig


@watches("cuLaunch(Cooperative)?Kernel")
def launch_kernel(call: Call) -> None:
    sizes = [word & 0xFFFFFFFF for word in call.arguments[1:8]]
    _launch(call, 0, *sizes, stream=call.arguments[8])


@watches("cuLaunchKernelEx")
def launch_configured(call: Call) -> None:
    if address := call.arguments[0]:
        *sizes, stream = _CONFIGURATION.unpack(
            call.driver.channel.load(address, _CONFIGURATION.size)
        )
        _launch(call, 1, *sizes, stream=stream)


@watches("cuLaunch(CooperativeKernelMultiDevice|Grid|GridAsync)?")
def launch_in_an_old_way(call: Call) -> None:
    if call.forward() and call.process.logbook.probes:
        call.process.logbook.journal.warn(
            f"kernels that {call.family} launches run without probes, as CUDA has deprecated it. "
            "Use cuLaunchKernel or cuLaunchCooperativeKernel."
        )


def _launch(call: Call, place: int, *sizes: int, stream: int) -> None:
    """`place` is that of the function among the arguments."""
    x, y, z, width, height, depth, shared_bytes = sizes
    shape = Shape(call.arguments[place], (x, y, z), (width, height, depth), shared_bytes)
    stream = call.stream(stream)
    if shape.function and (context := call.process.context_of(call.driver, stream)):
        substitution.launch(
            call, context, stream, [shape], lambda copies: call.forward({place: copies[0] or 0})
        )
