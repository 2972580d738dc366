"""Has the driver compile PTX."""

from warplens import ptx, sass, toolkit
from warplens.host.gpu.driver import WORD, Driver, word_of
from warplens.host.probing.target import Unprobeable

_MOST_REGISTERS, _ERROR_LOG, _ERROR_LOG_BYTES = 0, 5, 6  # of CUjit_option
_LINE_INFO = 13
_PTX_INPUT = 1
_LOG_BYTES = 4096


def compile_module(driver: Driver, text: str, most_registers: int = 255) -> int:
    """A toolkit is often newer than the driver, which can still compile nearly all of its PTX."""
    module, log = bytearray(WORD), bytearray(_LOG_BYTES)
    options = _MOST_REGISTERS, _ERROR_LOG, _ERROR_LOG_BYTES
    keys = b"".join(option.to_bytes(4, "little") for option in options)
    values = most_registers, log, len(log)
    status = driver.attempt("cuModuleLoadDataEx", module, text, len(options), keys, values)
    if not status:
        return word_of(module)
    said = log.partition(b"\0")[0].decode(errors="replace")
    if older := toolkit.with_supported_version(text, said):
        return compile_module(driver, older, most_registers)
    cause = next(iter(said.strip().splitlines()), "") or driver.name_of(status)
    raise Unprobeable(f"the driver cannot compile it with probes in it: {cause}")


def machine_code_of(driver: Driver, module: ptx.Module) -> sass.Cubin:
    """Only the driver's linker gives back what it has compiled."""
    driver.call(
        "cuLinkCreate_v2", 1, _LINE_INFO.to_bytes(4, "little"), [1], state := bytearray(WORD)
    )
    linker, text = word_of(state), module.text.encode(errors="surrogateescape") + b"\0"
    try:
        driver.call("cuLinkAddData_v2", linker, _PTX_INPUT, text, len(text), module.name, 0, 0, 0)
        driver.call("cuLinkComplete", linker, start := bytearray(WORD), size := bytearray(WORD))
        code = driver.channel.load(word_of(start), word_of(size))
    finally:
        driver.attempt("cuLinkDestroy", linker)
    return sass.Cubin(code, "what the driver made of its PTX")
