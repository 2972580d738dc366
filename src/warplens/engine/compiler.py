"""From LLVM IR to machine code that runs wherever it is put."""

import functools
import io

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection
from llvmlite import binding

_PC_RELATIVE = {ENUM_RELOC_TYPE_x64[name] for name in ("R_X86_64_PC32", "R_X86_64_PLT32")}


def compile_function(ir: str) -> bytes:
    """The code of a module's one function, followed by its constants."""
    module = binding.parse_assembly(ir)
    module.verify()
    return _link(ELFFile(io.BytesIO(_machine().emit_object(module))))


@functools.cache
def _machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    # Only AVX code follows a handler, so none needs to clear the vector registers.
    features = f"{binding.get_host_cpu_features().flatten()},-vzeroupper"
    return binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(), features=features, reloc="pic", codemodel="small"
    )


def _link(elf: ELFFile) -> bytes:
    sections = list(elf.iter_sections())
    image, starts = bytearray(), {}
    for index, section in sorted(enumerate(sections), key=lambda pair: pair[1].name != ".text"):
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
            image += bytes(-len(image) % section["sh_addralign"])
            starts[index] = len(image)
            image += section.data()

    (symbols,) = (section for section in sections if isinstance(section, SymbolTableSection))
    for table in (section for section in sections if isinstance(section, RelocationSection)):
        for relocation in table.iter_relocations():
            symbol = symbols.get_symbol(relocation["r_info_sym"])
            if symbol["st_shndx"] not in starts or relocation["r_info_type"] not in _PC_RELATIVE:
                raise RuntimeError(f"a handler needs the outside symbol {symbol.name}")
            place = starts[table["sh_info"]] + relocation["r_offset"]
            target = starts[symbol["st_shndx"]] + symbol["st_value"] + relocation["r_addend"]
            image[place : place + 4] = (target - place).to_bytes(4, "little", signed=True)
    return bytes(image)
